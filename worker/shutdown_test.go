package worker_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func TestShutdownFinishesRunningJobsAndGivesBackPrefetchedOnesAtOnce(t *testing.T) {
	fakeTime(t, func(r *rig) {
		ids := r.fill(3)
		stop := r.work(worker.Config{Concurrency: 1, Prefetch: 3}, func(ctx context.Context, _ *jobs.Job[string]) error {
			time.Sleep(10 * time.Second)
			return ctx.Err()
		})
		r.counts("task", jobs.Counts{jobs.Running: 3})
		go stop()
		r.pass(0)
		r.counts("task", jobs.Counts{jobs.Running: 1, jobs.Ready: 2})
		equal(r, "the wait", timed(stop), 10*time.Second)
		r.is(ids[0], jobs.Done, 1)
		equal(r, "the flag", r.is(ids[1], jobs.Ready, 0).Redelivered, false)
		equal(r, "consumers", r.stats("task").Consumers, 0)
	})
}

func TestJobThatOutlastsTheGracePeriodIsReadyWithItsAttemptRefunded(t *testing.T) {
	eachStore(t, func(r *rig) {
		usual, once, prefetched := r.enqueue(""), r.enqueue("", jobs.Attempts(1)), r.enqueue("")
		waiting := r.enqueue("", jobs.Attempts(1))
		causes := make(chan error, 4)
		stop := r.work(worker.Config{Concurrency: 2, Prefetch: 4, Grace: ms}, func(ctx context.Context, _ *jobs.Job[string]) error {
			causes <- nil
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return errBroken
		})
		r.ok(receive(r, causes))
		r.ok(receive(r, causes))
		stop()
		equal(r, "the causes", drained(causes), []error{worker.ErrShutdown, worker.ErrShutdown})
		equal(r, "the errors", errorsOf(r.is(usual, jobs.Ready, 0)), nil)
		r.mentions(r.is(once, jobs.Dead, 1).LastError(), "interrupted", "only once")
		r.is(prefetched, jobs.Ready, 0)
		r.is(waiting, jobs.Ready, 0)
	})
}

func TestShutdownRefundsALastAttemptToo(t *testing.T) {
	fakeTime(t, func(r *rig) {
		id := r.enqueue("", jobs.Attempts(2))
		consumer := r.consume(worker.ConsumeConfig{Prefetch: 1})
		r.ok(r.next(consumer).Nack(r.ctx, nil))
		r.ok(consumer.Close())
		stop := r.work(worker.Config{}, hang(new(atomic.Int64)))
		r.is(id, jobs.Running, 2)
		equal(r, "the default grace period", timed(stop), 30*time.Second)
		r.is(id, jobs.Ready, 1)
	})
}

func TestShutdownIsBoundedWhenAHandlerIgnoresIt(t *testing.T) {
	fakeTime(t, func(r *rig) {
		id, release := r.enqueue(""), make(chan struct{})
		stop := r.work(worker.Config{Grace: time.Second}, func(context.Context, *jobs.Job[string]) error { <-release; return nil })
		equal(r, "the wait", timed(stop), 3*time.Second)
		r.mentions(r.logs.String(), "ignored the shutdown")
		close(release)
		r.pass(time.Second)
		r.is(id, jobs.Ready, 0)
	})
}

func TestHandlerMayGiveItsJobBackOnlyDuringAShutdown(t *testing.T) {
	fakeTime(t, func(r *rig) {
		stop := r.work(worker.Config{}, func(context.Context, *jobs.Job[string]) error {
			time.Sleep(time.Second)
			return worker.ErrShutdown
		})
		early := r.enqueue("", jobs.Backoff(time.Hour))
		r.pass(time.Second)
		late := r.enqueue("")
		r.pass(0)
		stop()
		r.is(early, jobs.Scheduled, 1)
		r.is(late, jobs.Ready, 0)
	})
}

func TestAbortSkipsTheGracePeriodAndTheWorkerCanRunAgain(t *testing.T) {
	fakeTime(t, func(r *rig) {
		id := r.enqueue("")
		var started atomic.Int64
		w := r.worker(worker.Config{})
		worker.Handle(w, task, hang(&started))
		for round := range int64(2) {
			stop := r.run(w)
			r.fails(w.Run(r.ctx), nil, "running already")
			equal(r, "starts", started.Load(), round+1)
			w.Abort()
			equal(r, "the wait", timed(stop), 0)
			r.is(id, jobs.Ready, 0)
		}
	})
}

func TestRunWithAnEndedContextDoesNothing(t *testing.T) {
	eachStore(t, func(r *rig) {
		id := r.enqueue("")
		ctx, cancel := context.WithCancel(r.ctx)
		cancel()
		w := r.worker(worker.Config{})
		worker.Handle(w, task, succeed)
		r.ok(w.Run(ctx))
		r.is(id, jobs.Ready, 0)
	})
}

func TestClosingTheDatabaseEndsRunAndGivesItsJobBack(t *testing.T) {
	eachStore(t, func(r *rig) {
		id, closing := r.enqueue(""), r.elsewhere()
		w, ended := closing.worker(worker.Config{}), make(chan error, 1)
		worker.Handle(w, task, hang(new(atomic.Int64)))
		go func() { ended <- w.Run(r.ctx) }()
		r.awaitCounts("task", jobs.Counts{jobs.Running: 1})
		r.ok(closing.client.Store().Close())
		r.fails(receive(r, ended), store.ErrClosed)
		r.is(id, jobs.Ready, 0)
	})
}

func TestDrainLeavesWhatIsDelayedPausedOrOfAnotherKind(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.fill(2)
		r.enqueue("", jobs.In(time.Hour))
		r.enqueue("", jobs.Queue("paused"))
		r.ok(r.client.PauseQueue(r.ctx, "paused"))
		_, err := jobs.Define[string]("other", jobs.Queue("task")).Enqueue(r.ctx, r.client, "")
		r.ok(err)
		w := r.worker(worker.Config{})
		worker.Handle(w, task, succeed)
		worker.Handle(w, task, succeed, worker.Queue("paused"))
		summary, err := w.Drain(r.ctx)
		r.ok(err)
		r.ok(r.ctx.Err())
		equal(r, "the summary", summary, worker.Summary{Done: 2})
		r.counts("task", jobs.Counts{jobs.Done: 2, jobs.Scheduled: 1, jobs.Ready: 1})
	})
}

// This test is not parallel, so the goroutines that it finds are its own.
func TestStoppingAndClosingLeaveNoGoroutine(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		before := goleak.IgnoreCurrent()
		r := newRig(t, address)
		r.fill(20, jobs.Timeout(time.Hour))
		consumer := r.consume(worker.ConsumeConfig{Prefetch: 2})
		r.next(consumer)
		stop := r.work(worker.Config{Grace: ms}, hang(new(atomic.Int64)))
		r.awaitCounts("task", jobs.Counts{jobs.Running: 18, jobs.Ready: 2})
		stop()
		r.ok(consumer.Close())
		r.ok(r.client.Store().Close())
		testdb.Eventually(t, "every goroutine has ended", func() bool {
			err := goleak.Find(before)
			if err != nil {
				t.Log(err)
			}
			return err == nil
		})
	})
}
