package jobs_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

var longestName = strings.Repeat("n", jobs.MaxName)

// wantEmpty checks that refused calls have left not even a queue behind.
func (f *fixture) wantEmpty() {
	f.t.Helper()
	queues, err := f.Stats(f.ctx)
	schedules, schedulesErr := f.Schedules(f.ctx)
	if f.ok(errors.Join(err, schedulesErr)); len(queues)+len(schedules)+f.count() > 0 {
		f.t.Fatalf("stored %d jobs, %v and %v", f.count(), queues, schedules)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		for cause, option := range map[string]jobs.Option{
			"an option is nil":                     nil,
			"queue name is empty":                  jobs.Queue(""),
			"queue name is 256 bytes":              jobs.Queue(longestName + "n"),
			"with no NUL":                          jobs.Queue("a\x00b"),
			"must be UTF-8":                        jobs.Queue("\xff"),
			"priority 32768":                       jobs.Priority(jobs.MaxPriority + 1),
			"priority -32768":                      jobs.Priority(-jobs.MaxPriority - 1),
			"delay is -1s":                         jobs.In(-time.Second),
			"delay is -2s":                         jobs.Debounce(-2 * time.Second),
			"year 10000":                           jobs.At(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)),
			"attempts is 0":                        jobs.Attempts(0),
			"backoff is -1ns":                      jobs.Backoff(-1),
			"longest backoff is -1ns":              jobs.MaxBackoff(-1),
			"timeout is -1ns":                      jobs.Timeout(-1),
			"header name is empty":                 jobs.Header("", "v"),
			"header name is 256 bytes":             jobs.Header(longestName+"n", "v"),
			"header value":                         jobs.Header("h", "\xff"),
			"headers is 65537 bytes":               jobs.Header("h", strings.Repeat("v", jobs.MaxHeaders)),
			"unique key is empty":                  jobs.Unique(""),
			"unique key is 256 bytes":              jobs.Unique(longestName + "n"),
			"order key is empty":                   jobs.OrderKey(""),
			"order key is 256 bytes":               jobs.OrderKey(longestName + "n"),
			"limit key is empty":                   jobs.LimitKey(""),
			"limit key is 256 bytes":               jobs.LimitKey(longestName + "n"),
			"250001 parents":                       jobs.After(make([]int64, jobs.MaxParents+1)...),
			"step that is not in this job's batch": jobs.AfterSteps(jobs.Step{}),
			"transaction is nil":                   jobs.InTx(nil),
		} {
			_, err := chore.Enqueue(f.ctx, f.Client, "", option)
			f.refused(err, cause)
			_, err = jobs.Define[string]("chore", option).Enqueue(f.ctx, f.Client, "")
			f.refused(err, cause)
			var batch jobs.Batch
			chore.Add(&batch, "good")
			chore.Add(&batch, "", option)
			_, err = f.EnqueueBatch(f.ctx, &batch)
			f.refused(err, cause)
		}
		f.wantEmpty()
	})
}

type link struct{ Next *link }

func chain(depth int) (first *link) {
	for range depth {
		first = &link{first}
	}
	return first
}

func TestBadArgumentsAreRefused(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		loop := &link{}
		loop.Next = loop
		for cause, args := range map[string]any{"nested more than 10000": chain(10_001), "unsupported type": make(chan int), "NaN": math.NaN(), "cycle": loop} {
			_, err := jobs.Define[any]("value").Enqueue(f.ctx, f.Client, args)
			f.refused(err, cause)
		}
		for cause, kind := range map[string]jobs.Kind[string]{"kind name is empty": {}, "kind name is 256 bytes": jobs.Define[string](longestName + "n")} {
			_, err := kind.Enqueue(f.ctx, f.Client, "")
			f.refused(err, cause)
		}
		_, err := jobs.Define[[]byte]("bytes").Enqueue(f.ctx, f.Client, make([]byte, jobs.MaxPayload+1))
		f.refused(err, "payload is 16777217 bytes, over the limit of 16777216")
		_, err = chore.EnqueueMany(f.ctx, f.Client, make([]string, 5), jobs.After(make([]int64, jobs.MaxParents)...))
		f.refused(err, "1250000 dependencies")
		var batch jobs.Batch
		chore.Add(&batch, "")
		_, err = f.EnqueueBatch(f.ctx, &batch, jobs.Priority(1))
		f.refused(err, "takes only InTx")
		f.wantEmpty()
	})
}

func TestInputAtEveryLimitIsAccepted(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		kind := jobs.Define[string](longestName, jobs.Unique(longestName), jobs.OrderKey(longestName), jobs.LimitKey(longestName),
			jobs.Header(longestName, strings.Repeat("v", jobs.MaxHeaders-jobs.MaxName)), jobs.Backoff(math.MaxInt64), jobs.Timeout(math.MaxInt64))
		largest := strings.Repeat("p", jobs.MaxPayload)
		if payload, received := roundTrip(f, kind, largest); payload != largest || received != largest {
			t.Fatalf("stored %d bytes and received %d", len(payload), len(received))
		}
		roundTrip(f, jobs.Define[*link]("deep"), chain(10_000))
		f.wantState(jobs.Scheduled, f.add("", jobs.In(math.MaxInt64), jobs.Attempts(math.MaxInt)))
	})
}

func TestOutputsAreLimited(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		id := f.add("")
		job := f.claim(id)
		ctx, over := job.Context(), make([]byte, jobs.MaxResult+1)
		f.refused(worker.SetResult(ctx, over), "result is 1048577 bytes")
		f.refused(worker.SaveCheckpoint(ctx, over), "checkpoint is 1048577 bytes")
		f.refused(worker.Progress(ctx, math.NaN(), ""), "from 0 to 1")
		f.ok(worker.SetResult(ctx, over[1:]))
		job.ack()
		if size := len(f.get(id).Result); size != jobs.MaxResult {
			t.Fatalf("stored %d bytes", size)
		}
	})
}

func TestBindingsAreLimited(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		patterns := make([]string, jobs.MaxBindings+1)
		for i := range patterns {
			patterns[i] = strconv.Itoa(i)
		}
		f.ok(f.DeclareExchange(f.ctx, "events", jobs.Direct))
		f.refused(f.Bind(f.ctx, "events", "chore", patterns...), "10000")
		f.wantEmpty()
	})
}

func TestBadSettingsAndFiltersAreRefused(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for cause, setting := range map[string]jobs.QueueSetting{
			"concurrency is -1": jobs.Concurrency(-1), "per key is -1": jobs.KeyConcurrency(-1), "rate is -1": jobs.Rate(-1, time.Second),
			"needs a period": jobs.Rate(1, 0), "retention is -1ns": jobs.Retention(-1), "sets nothing": {},
		} {
			f.refused(f.ConfigureQueue(f.ctx, "chore", setting), cause)
		}
		for cause, filter := range map[string]jobs.Filter{
			"unknown state": {States: []jobs.State{99}}, "limit is -1": {Limit: -1}, "after is -1": {After: -1},
			"queue name": {Queue: "\x00"}, "kind name": {Kind: "\xff"}, "search text is 256 bytes": {Text: longestName + "n"},
		} {
			_, err := f.Count(f.ctx, filter)
			f.refused(err, cause)
			_, err = f.Page(f.ctx, filter)
			f.refused(err, cause)
			for _, bulk := range []func(context.Context, jobs.Filter, ...jobs.BulkOption) (jobs.Report, error){f.RetryAll, f.CancelAll, f.DeleteAll} {
				_, err = bulk(f.ctx, filter)
				f.refused(err, cause)
			}
			var yielded []error
			for _, err := range f.List(f.ctx, filter) {
				yielded = append(yielded, err)
			}
			if f.refused(errors.Join(yielded...), cause); len(yielded) != 1 {
				t.Fatalf("List yielded %v", yielded)
			}
		}
		f.wantEmpty()
	})
}

func TestHostileErrorTextIsCleanedAndCut(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for text, want := range map[string]string{
			"a\x00b\xffc":              "a\uFFFDb\uFFFDc",
			strings.Repeat("é", 5<<20): strings.Repeat("é", jobs.MaxError/2-2) + "…",
		} {
			id := f.add("", jobs.Attempts(1))
			job := f.claim(id)
			job.then(job.Nack(f.ctx, errors.New(text)))
			if job := f.get(id); job.State != jobs.Dead || job.LastError() != want {
				t.Fatalf("the job is %s with %d bytes of error: %.40q", job.State, len(job.LastError()), job.LastError())
			}
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		const name = "'; DROP TABLE warren_jobs; -- <b>\x1b[2J%_\\ 队列"
		options := []jobs.Option{jobs.Queue(name), jobs.OrderKey(name), jobs.Header(name, name)}
		f.add("other", options...)
		id := f.add(name, options...)
		found := f.list(jobs.Filter{Queue: name, Text: name})
		if len(found) != 1 || found[0].ID != id || found[0].OrderKey != name || found[0].Headers[name] != name {
			t.Fatalf("found %v", found)
		}
		_, err := f.QueueStats(f.ctx, name+"?")
		if f.fails(err, jobs.ErrNotFound); strings.Contains(f.why(id)+err.Error(), "\x1b") {
			t.Fatalf("an escape got into %q or %q", f.why(id), err)
		}
	})
}
