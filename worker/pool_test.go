package worker_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestHandlersErrorDecidesTheOutcome(t *testing.T) {
	eachStore(t, func(r *rig) {
		firstAttempt := map[string]func() error{
			"succeed": func() error { return nil },
			"fail":    func() error { return errBroken },
			"reject":  func() error { return fmt.Errorf("wrapped: %w", jobs.Reject(errBroken)) },
			"snooze":  func() error { return jobs.Snooze(ms) },
			"exit":    func() error { runtime.Goexit(); return nil },
		}
		r.work(worker.Config{Concurrency: 1}, func(_ context.Context, job *jobs.Job[string]) error {
			if job.Redelivered {
				return nil
			}
			return firstAttempt[job.Args]()
		})
		for payload, want := range map[string]struct {
			state   jobs.State
			attempt int
			errors  []string
		}{
			"succeed": {jobs.Done, 1, nil},
			"fail":    {jobs.Done, 2, []string{"broken"}},
			"reject":  {jobs.Dead, 1, []string{"wrapped: broken"}},
			"snooze":  {jobs.Done, 1, nil},
			"exit":    {jobs.Done, 2, []string{"the handler's goroutine exited without returning"}},
		} {
			equal(r, "the errors of "+payload, errorsOf(r.ends(r.enqueue(payload, jobs.Backoff(0)), want.state, want.attempt)), want.errors)
		}
	})
}

func TestRetriesBackOffUpToTheCapAndEndDeadWithEveryError(t *testing.T) {
	fakeTime(t, func(r *rig) {
		r.work(worker.Config{}, func(_ context.Context, job *jobs.Job[string]) error { return fmt.Errorf("attempt %d", job.Attempt) })
		id := r.enqueue("", jobs.Attempts(6), jobs.MaxBackoff(6*time.Second))
		r.pass(30 * time.Second)
		failures := r.is(id, jobs.Dead, 6).Failures
		for i, seconds := range [][2]float64{{1, 1.25}, {2, 2.5}, {4, 5}, {4.5, 6}, {4.5, 6}} {
			equal(r, "the error", failures[i].Error, fmt.Sprint("attempt ", i+1))
			if wait := failures[i+1].At.Sub(failures[i].At).Seconds(); wait < seconds[0] || wait > seconds[1]+0.001 {
				r.Errorf("retry %d came after %v s, want within %v", i+1, wait, seconds)
			}
		}
	})
}

func TestSnoozeWaitsAndSpendsNoAttempt(t *testing.T) {
	fakeTime(t, func(r *rig) {
		starts, begin := make(chan time.Duration, 4), time.Now()
		r.work(worker.Config{}, func(context.Context, *jobs.Job[string]) error {
			if starts <- time.Since(begin); len(starts) < 3 {
				return jobs.Snooze(5 * time.Second)
			}
			return nil
		})
		id := r.enqueue("", jobs.Attempts(1))
		r.pass(20 * time.Second)
		equal(r, "the starts", drained(starts), []time.Duration{0, 5 * time.Second, 10 * time.Second})
		equal(r, "the errors", errorsOf(r.is(id, jobs.Done, 1)), nil)
		equal(r, "the log", r.logs.String(), "")
	})
}

func TestPolicyComesFromJobThenQueueThenKindThenDefault(t *testing.T) {
	eachStore(t, func(r *rig) {
		policies := make(chan jobs.Policy, 1)
		w := r.worker(worker.Config{})
		kind := jobs.Define[string]("task", jobs.Attempts(2), jobs.Backoff(2*time.Minute), jobs.Timeout(2*time.Hour))
		worker.Handle(w, kind, func(_ context.Context, job *jobs.Job[string]) error { policies <- job.Policy; return nil })
		r.run(w)
		r.enqueue("")
		equal(r, "the kind's policy", receive(r, policies), jobs.Policy{Attempts: 2, Backoff: 2 * time.Minute, MaxBackoff: time.Hour, Timeout: 2 * time.Hour})
		r.declare(jobs.DefaultAttempts(3), jobs.DefaultBackoff(3*time.Minute), jobs.DefaultMaxBackoff(3*time.Hour), jobs.DefaultTimeout(3*time.Hour))
		r.enqueue("", jobs.Attempts(4))
		equal(r, "the policy", receive(r, policies), jobs.Policy{Attempts: 4, Backoff: 3 * time.Minute, MaxBackoff: 3 * time.Hour, Timeout: 3 * time.Hour})
	})
}

func explode() { panic("boom") }

func TestPanicFailsTheAttemptWithItsStack(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.work(worker.Config{Concurrency: 1}, func(_ context.Context, job *jobs.Job[string]) error {
			if job.Attempt == 1 {
				explode()
			}
			return nil
		})
		r.mentions(r.ends(r.enqueue("", jobs.Backoff(0)), jobs.Done, 2).LastError(), "panic: boom", "worker_test.explode", "pool_test.go:")
	})
}

func TestTimeoutCountsFromTheStartAndFailsTheAttempt(t *testing.T) {
	fakeTime(t, func(r *rig) {
		ids := r.fill(2, jobs.Timeout(3*time.Second), jobs.Backoff(time.Hour))
		ran := make(chan time.Duration, 2)
		r.work(worker.Config{Concurrency: 1, Prefetch: 2}, func(ctx context.Context, _ *jobs.Job[string]) error {
			start := time.Now()
			<-ctx.Done()
			ran <- time.Since(start)
			return ctx.Err()
		})
		r.pass(10 * time.Second)
		equal(r, "the runs", drained(ran), []time.Duration{3 * time.Second, 3 * time.Second})
		r.mentions(r.is(ids[1], jobs.Scheduled, 1).LastError(), "timed out after 3s")
	})
}

func TestHandlerThatIgnoresItsTimeoutFailsIsReportedAndKeepsItsSlot(t *testing.T) {
	fakeTime(t, func(r *rig) {
		release := make(chan struct{})
		defer close(release)
		stop := r.work(worker.Config{Concurrency: 1}, func(_ context.Context, job *jobs.Job[string]) error {
			if job.Args == "stuck" {
				<-release
			}
			return nil
		})
		stuck := []jobs.Option{jobs.Timeout(time.Second), jobs.Attempts(1)}
		first, next := r.enqueue("stuck", stuck...), r.enqueue("")
		r.pass(5 * time.Second)
		r.mentions(r.is(first, jobs.Dead, 1).LastError(), "timed out", "did not return")
		r.mentions(r.logs.String(), "level=ERROR", "stuck", fmt.Sprint("job=", first))
		r.is(next, jobs.Ready, 0)

		release <- struct{}{}
		r.pass(time.Second)
		r.is(first, jobs.Dead, 1) // its late success counts for nothing
		r.is(next, jobs.Done, 1)

		last := r.enqueue("stuck", stuck...)
		r.pass(0)
		start := time.Now()
		stop()
		if took := time.Since(start); took > 5*time.Second {
			r.Errorf("the shutdown took %v", took)
		}
		r.is(last, jobs.Dead, 1)
	})
}

func TestCancelFromAnotherProcessEndsTheContextAndIsNeverRetried(t *testing.T) {
	eachStore(t, func(r *rig) {
		causes := make(chan error, 4)
		stop := r.work(worker.Config{Concurrency: 1, Prefetch: 2}, func(ctx context.Context, _ *jobs.Job[string]) error {
			causes <- nil
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return errBroken
		})
		ids := r.fill(2, jobs.Backoff(0))
		r.ok(receive(r, causes))
		r.awaitCounts("task", jobs.Counts{jobs.Running: 2})
		r.puppetOf("idle", worker.ConsumeConfig{}).do(fmt.Sprintf("cancel [%d,%d]", ids[0], ids[1]))
		r.fails(receive(r, causes), jobs.ErrCancelled)
		r.awaitCounts("task", jobs.Counts{jobs.Cancelled: 2})
		stop()
		equal(r, "later starts", drained(causes), nil) // not of the prefetched job either
		equal(r, "the log", r.logs.String(), "")
	})
}

func TestJobsLongerThanTheLeaseRunOnce(t *testing.T) {
	slow := func(takes time.Duration, starts *atomic.Int64) taskHandler {
		return func(ctx context.Context, _ *jobs.Job[string]) error {
			starts.Add(1)
			time.Sleep(takes)
			return ctx.Err()
		}
	}
	check := func(r *rig, other *rig, config worker.Config, n int) {
		var starts atomic.Int64
		r.work(config, slow(3*time.Second, &starts))
		other.work(config, slow(3*time.Second, &starts))
		for _, id := range r.fill(n) {
			r.ends(id, jobs.Done, 1)
		}
		equal(r, "starts", starts.Load(), int64(n))
	}
	t.Parallel()
	t.Run("prefetched", func(t *testing.T) {
		fakeTime(t, func(r *rig) { check(r, r, worker.Config{Lease: time.Second, Concurrency: 1, Prefetch: 5}, 12) })
	})
	t.Run("watched by another writer", func(t *testing.T) {
		eachStore(t, func(r *rig) { check(r, r.elsewhere(), worker.Config{Lease: time.Second, Prefetch: 5}, 10) })
	})
}

func TestUnknownKindWaitsForAWorkerThatHasIt(t *testing.T) {
	eachStore(t, func(r *rig) {
		novel := jobs.Define[string]("novel", jobs.Queue("task"))
		receipt, err := novel.Enqueue(r.ctx, r.client, "")
		r.ok(err)
		r.work(worker.Config{}, succeed)
		r.ends(r.enqueue(""), jobs.Done, 1)
		equal(r, "the flag", r.is(receipt.ID, jobs.Ready, 0).Redelivered, false)
		equal(r, "the log", r.logs.String(), "")

		newer := r.elsewhere()
		w := newer.worker(worker.Config{})
		worker.Handle(w, novel, succeed)
		newer.run(w)
		r.ends(receipt.ID, jobs.Done, 1)
	})
}

// Fake time moves only while every goroutine waits, so a worker that spun would hang this test.
func TestUnknownKindCausesNoSpinning(t *testing.T) {
	fakeTime(t, func(r *rig) {
		_, err := jobs.Define[string]("novel", jobs.Queue("task")).Enqueue(r.ctx, r.client, "")
		r.ok(err)
		r.work(worker.Config{}, succeed)
		r.pass(10 * time.Second)
		r.counts("task", jobs.Counts{jobs.Ready: 1})
	})
}

func TestPayloadThatNoLongerDecodesFailsAlone(t *testing.T) {
	eachStore(t, func(r *rig) {
		receipts, err := task.EnqueueMany(r.ctx, r.client, []string{"1", `"two"`, "3"}, jobs.Attempts(2), jobs.Backoff(0))
		r.ok(err)
		var sum atomic.Int64
		w := r.worker(worker.Config{})
		worker.Handle(w, jobs.Define[int64]("task"), func(_ context.Context, job *jobs.Job[int64]) error { sum.Add(job.Args); return nil })
		r.run(w)
		r.awaitCounts("task", jobs.Counts{jobs.Done: 2, jobs.Dead: 1})
		equal(r, "the sum", sum.Load(), 4)
		r.mentions(r.is(receipts[1].ID, jobs.Dead, 2).LastError(), `decode the payload of a "task" job`)
		r.mentions(r.logs.String(), "decode the payload")
	})
}

func TestHandleQueueTakesTheKindsThatHaveNoHandler(t *testing.T) {
	eachStore(t, func(r *rig) {
		ran := make(chan string, 1)
		w := r.worker(worker.Config{})
		worker.Handle(w, task, func(context.Context, *jobs.Job[string]) error { ran <- "own"; return nil })
		worker.HandleQueue(w, "task", func(_ context.Context, job *jobs.Info) error { ran <- "any " + job.Kind; return nil })
		r.run(w)
		for kind, want := range map[string]string{"task": "own", "other": "any other"} {
			_, err := jobs.Define[string](kind).Enqueue(r.ctx, r.client, "", jobs.Queue("task"))
			r.ok(err)
			equal(r, "the handler", receive(r, ran), want)
		}
	})
}

func TestMiddlewareWrapsTheFirstOutermostAndMayChangeContextAndOutcome(t *testing.T) {
	eachStore(t, func(r *rig) {
		type trail struct{}
		layer := func(name string) worker.Middleware {
			return func(next worker.Handler) worker.Handler {
				return func(ctx context.Context, job *jobs.Info) error {
					return fmt.Errorf("%s: %w", name, next(context.WithValue(ctx, trail{}, fmt.Sprint(ctx.Value(trail{}), ">", name)), job))
				}
			}
		}
		r.ctx = context.WithValue(r.ctx, trail{}, "run")
		r.work(worker.Config{Middleware: []worker.Middleware{layer("outer"), layer("inner")}}, func(ctx context.Context, _ *jobs.Job[string]) error {
			return errors.Join(worker.Progress(ctx, 0.5, ""), jobs.Reject(fmt.Errorf("%v", ctx.Value(trail{}))))
		})
		equal(r, "the error", r.ends(r.enqueue(""), jobs.Dead, 1).LastError(), "outer: inner: run>outer>inner")
	})
}

func TestLogIsQuietUntilAJobFails(t *testing.T) {
	eachStore(t, func(r *rig) {
		stop := r.work(worker.Config{}, succeed)
		r.fill(50)
		r.awaitCounts("task", jobs.Counts{jobs.Done: 50})
		stop()
		equal(r, "the log", r.logs.String(), "")

		r.work(worker.Config{}, func(context.Context, *jobs.Job[string]) error { return errBroken })
		id := r.enqueue("a secret", jobs.Attempts(2), jobs.Backoff(0))
		r.ends(id, jobs.Dead, 2)
		lines := strings.Split(strings.TrimSpace(r.logs.String()), "\n")
		equal(r, "lines logged", len(lines), 2)
		r.mentions(lines[0], "level=WARN", "retried", fmt.Sprintf("job=%d queue=task kind=task attempt=1 error=broken", id))
		r.mentions(lines[1], "level=ERROR", "dead", "attempt=2")
		equal(r, "the payload is logged", strings.Contains(r.logs.String(), "secret"), false)
	})
}

func TestRunRefusesABadConfigOrHandlerAndStoresNothing(t *testing.T) {
	eachStore(t, func(r *rig) {
		declare := worker.Declare(jobs.MaxLength(1))
		for phrase, config := range map[string]worker.Config{
			"concurrency is -1":   {Concurrency: -1},
			"prefetch is -1":      {Prefetch: -1},
			"in bytes is -1":      {MaxBytes: -1},
			"grace period is -1s": {Grace: -time.Second},
			"at least 100ms":      {Lease: 30},
			"at most 65535":       {Concurrency: 1 << 30, Prefetch: 1 << 30},
			"worker name":         {Name: "\x00"},
			"middleware is nil":   {Middleware: []worker.Middleware{nil}},
			"returned nil":        {Middleware: []worker.Middleware{func(worker.Handler) worker.Handler { return nil }}},
		} {
			w := r.worker(config)
			worker.Handle(w, task, succeed, declare)
			r.fails(w.Run(r.ctx), jobs.ErrInvalid, phrase)
		}
		for phrase, add := range map[string]func(w *worker.Worker){
			"there are two":       func(w *worker.Worker) { worker.Handle(w, task, succeed) },
			"it is nil":           func(w *worker.Worker) { worker.Handle(w, task, nil, worker.Queue("b")) },
			"kind name is empty":  func(w *worker.Worker) { worker.Handle(w, jobs.Kind[string]{}, succeed, worker.Queue("b")) },
			"queue name is empty": func(w *worker.Worker) { worker.Handle(w, task, succeed, worker.Queue("")) },
			"attempts is 0":       func(w *worker.Worker) { worker.Handle(w, jobs.Define[string]("b", jobs.Attempts(0)), succeed) },
			"concurrency is -2":   func(w *worker.Worker) { worker.Handle(w, task, succeed, worker.Queue("b"), worker.Concurrency(-2)) },
		} {
			w := r.worker(worker.Config{})
			worker.Handle(w, task, succeed, declare)
			add(w)
			r.fails(w.Run(r.ctx), jobs.ErrInvalid, phrase)
		}
		r.fails(r.worker(worker.Config{}).Run(r.ctx), jobs.ErrInvalid, "no handlers")
		r.fails(worker.New(nil, worker.Config{}).Run(r.ctx), jobs.ErrInvalid, "client is nil")
		equal(r, "the queue exists", r.hasQueue("task"), false)
	})
}
