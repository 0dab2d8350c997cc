package jobstest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/warren-queue/warren/jobs"
)

// Job is a stored job with its arguments decoded.
type Job[T any] struct {
	*jobs.Record
	Args T
}

// Jobs returns the jobs of a kind, in every queue and state, oldest first.
func Jobs[T any](q *Queue, kind jobs.Kind[T]) []Job[T] {
	q.t.Helper()
	var found []Job[T]
	for record, err := range q.Client.List(context.Background(), jobs.Filter{Kind: kind.Name()}) {
		q.check(err)
		args, err := kind.Decode(record.Payload)
		q.check(err)
		found = append(found, Job[T]{record, args})
	}
	return found
}

// ExpectEnqueued fails the test unless the kind's jobs, run or not, have exactly
// these arguments, in any order. With none, it expects that there is no such job.
// It compares what a handler would receive, so a field that is not encoded does not count.
func ExpectEnqueued[T any](q *Queue, kind jobs.Kind[T], want ...T) {
	q.t.Helper()
	var unexpected, missing []T
	for _, job := range Jobs(q, kind) {
		unexpected = append(unexpected, job.Args)
	}
	for _, args := range want {
		payload, err := kind.Encode(args)
		q.check(err)
		received, err := kind.Decode(payload)
		q.check(err)
		if i := slices.IndexFunc(unexpected, func(got T) bool { return reflect.DeepEqual(got, received) }); i >= 0 {
			unexpected = slices.Delete(unexpected, i, i+1)
		} else {
			missing = append(missing, args)
		}
	}
	if len(missing)+len(unexpected) > 0 {
		q.t.Fatalf("the %q jobs are not as expected:\n   missing: %+v\nunexpected: %+v", kind.Name(), missing, unexpected)
	}
}

// ExpectCounts fails the test unless all queues together have these numbers of
// jobs, as in jobs.Counts{jobs.Done: 2}. Its message has the errors of the jobs that are not done.
func (q *Queue) ExpectCounts(want jobs.Counts) {
	q.t.Helper()
	queues, err := q.Client.Stats(context.Background())
	q.check(err)
	var got jobs.Counts
	for _, queue := range queues {
		got.Add(queue.Counts)
	}
	if got == want {
		return
	}
	var notDone strings.Builder
	states := slices.DeleteFunc(jobs.States(), func(state jobs.State) bool { return state == jobs.Done })
	for job, err := range q.Client.List(context.Background(), jobs.Filter{States: states, Limit: 10}) {
		q.check(err)
		fmt.Fprintf(&notDone, "\njob %d (%s) is %s", job.ID, job.Kind, job.State)
		if text := job.LastError(); text != "" {
			fmt.Fprintf(&notDone, " after %q", text)
		}
	}
	q.t.Fatalf("got %s, want %s%s", describe(got), describe(want), &notDone)
}

func describe(counts jobs.Counts) string {
	var parts []string
	for _, state := range jobs.States() {
		if counts[state] != 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	if parts == nil {
		return "no jobs"
	}
	return strings.Join(parts, " and ")
}
