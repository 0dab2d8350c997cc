package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/jobs"
)

// verb is something to do to jobs: those with the ids given, or all that match a filter.
type verb struct {
	Name, Label string
	effect      string
	states      []jobs.State // those that the pages offer it for
	each        func(*jobs.Client, context.Context, ...int64) error
	all         func(*jobs.Client, context.Context, jobs.Filter, ...jobs.BulkOption) (jobs.Report, error)
}

var (
	retry = verb{"retry", "Retry", "Dead and cancelled jobs join the back of their queue with fresh attempts. Scheduled ones become due now.",
		engine.Retry.AppliesTo(), (*jobs.Client).Retry, (*jobs.Client).RetryAll}
	cancel = verb{"cancel", "Cancel", "Running jobs are told to stop, and jobs that depend on these are cancelled too. A cancelled job can be retried.",
		engine.Cancel.AppliesTo(), (*jobs.Client).Cancel, (*jobs.Client).CancelAll}
	remove = verb{"delete", "Delete", "This cannot be undone. Running jobs stay, and jobs that wait for a deleted one are cancelled.",
		engine.Delete.AppliesTo(), (*jobs.Client).Delete, (*jobs.Client).DeleteAll}

	verbs = []verb{retry, cancel, remove}
)

// verbsOf returns the verbs that apply to any of the states.
func verbsOf(states ...jobs.State) []verb {
	return slices.DeleteFunc(slices.Clone(verbs), func(b verb) bool {
		return !slices.ContainsFunc(states, func(state jobs.State) bool { return slices.Contains(b.states, state) })
	})
}

// verbsFor returns the verbs to offer for all that match a filter.
func verbsFor(f jobs.Filter, counts jobs.Counts) []verb {
	switch {
	case f.Group != 0:
		return verbsOf(jobs.Dead)
	case len(f.States) > 0:
		return verbsOf(f.States...)
	case f.Queue == "" && f.Kind == "" && f.Text == "":
		return nil
	}
	return verbsOf(slices.DeleteFunc(jobs.States(), func(state jobs.State) bool { return counts[state] == 0 })...)
}

// selection reads the jobs that a verb is for: ids, or if there are none, a filter.
func (v *visit) selection() (ids []int64, f jobs.Filter, err error) {
	if len(v.params["id"]) > jobsPerPage {
		return nil, f, invalid("at most %d jobs can be chosen by id; use a filter for more", jobsPerPage)
	}
	for _, id := range v.params["id"] {
		ids = append(ids, v.parseNumber("id", id))
	}
	if f, err = v.filter(); err != nil || len(ids) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(ids))), f, err
	}
	switch {
	case f.Text != "" && v.Redacts():
		err = invalid("this dashboard hides some text, so it cannot act on all that a search matches; tick the jobs instead")
	case f.Queue == "" && f.Kind == "" && f.Text == "" && f.Group == 0 && len(f.States) == 0:
		err = invalid("no job is chosen; tick some, or filter by queue, kind, state or text")
	}
	return nil, f, err
}

func (b verb) run(v *visit) (outcome, error) {
	ids, f, err := v.selection()
	f.Limit = v.integer("count")
	spread := v.duration("spread")
	switch err = cmp.Or(err, v.bad); {
	case err != nil:
		return outcome{}, err
	case len(ids) > 0:
		return b.runEach(v, ids)
	case f.Limit <= 0:
		return outcome{}, invalid("the count of jobs has not been confirmed")
	}
	// It goes on if a proxy gives up waiting, so that it is not left half done.
	report, err := b.all(v.client, context.WithoutCancel(v.ctx), f, jobs.Spread(spread))
	return outcome{next: "jobs", changed: report.Changed, left: report.Refused}, err
}

func (b verb) runEach(v *visit, ids []int64) (outcome, error) {
	done := outcome{next: "jobs"}
	var refusal error
	for _, id := range ids {
		switch err := b.each(v.client, v.ctx, id); {
		case err == nil:
			done.changed++
		case errors.Is(err, jobs.ErrConflict) || errors.Is(err, jobs.ErrNotFound):
			done.left, refusal = done.left+1, err
		default:
			return done, err
		}
	}
	if done.changed > 0 {
		return done, nil
	}
	if v.Redacts() && errors.Is(refusal, jobs.ErrConflict) { // it may quote a key
		refusal = fmt.Errorf("%w: the job is in the wrong state for that, or its unique key is taken", jobs.ErrConflict)
	}
	return done, refusal
}
