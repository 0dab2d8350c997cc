package jobstest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/jobs/jobstest"
	"github.com/warren-queue/warren/worker"
)

// standIn is a jobstest.TB that fails by panicking.
type standIn struct{ cleanups []func() }

type failure string

func (*standIn) Helper()                           {}
func (*standIn) Fatalf(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }
func (s *standIn) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }

func (s *standIn) TempDir() string {
	dir, err := os.MkdirTemp("", "jobstest")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *standIn) end() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

// fails checks that test fails with a message that has each phrase.
func fails(t *testing.T, test func(q *jobstest.Queue), phrases ...string) {
	t.Helper()
	inner := new(standIn)
	defer inner.end()
	defer func() {
		message, _ := recover().(failure)
		for _, phrase := range phrases {
			if !strings.Contains(string(message), phrase) {
				t.Errorf("the failure %q does not mention %q", message, phrase)
			}
		}
	}()
	test(jobstest.New(inner))
}

var task = jobs.Define[string]("task")

func enqueue(t *testing.T, q *jobstest.Queue, payload string, options ...jobs.Option) int64 {
	t.Helper()
	receipt, err := task.Enqueue(t.Context(), q.Client, payload, options...)
	ok(t, err)
	return receipt.ID
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serial(q *jobstest.Queue, handle func(context.Context, *jobs.Job[string]) error) *worker.Worker {
	w := worker.New(q.Client, worker.Config{Concurrency: 1, Logger: slog.New(slog.DiscardHandler)})
	worker.Handle(w, task, handle)
	return w
}

func succeed(context.Context, *jobs.Job[string]) error { return nil }
func fail(context.Context, *jobs.Job[string]) error    { return errors.New("no route to host") }

func TestRunSpendsTheAttemptsThatProductionWould(t *testing.T) {
	q := jobstest.New(t)
	enqueue(t, q, "")
	q.Run(serial(q, fail))
	job := jobstest.Jobs(q, task)[0]
	if took := job.FinishedAt.Sub(job.CreatedAt); job.State != jobs.Dead || len(job.Failures) != 20 || took < 6*time.Hour || took > 9*time.Hour {
		t.Errorf("the job is %v after %d failures and %v", job.State, len(job.Failures), took)
	}
}

func TestRunKeepsTheOrderOfTimeAndFollowsJobsThatHandlersEnqueue(t *testing.T) {
	q := jobstest.New(t)
	enqueue(t, q, "year", jobs.In(365*24*time.Hour))
	enqueue(t, q, "third hour", jobs.At(q.Now().Add(3*time.Hour)))
	enqueue(t, q, "second hour", jobs.In(2*time.Hour))
	var order []string
	q.Run(serial(q, func(ctx context.Context, job *jobs.Job[string]) (err error) {
		if order = append(order, job.Args); job.Args == "second hour" {
			_, err = task.Enqueue(ctx, q.Client, "fourth hour", jobs.In(2*time.Hour))
		}
		return err
	}))
	if want := []string{"second hour", "third hour", "fourth hour", "year"}; !slices.Equal(order, want) {
		t.Errorf("the order is %q, want %q", order, want)
	}
	q.ExpectCounts(jobs.Counts{jobs.Done: 4})
}

func TestRunSkipsTheWaitsOfARateLimitAndAppliesTimeToLive(t *testing.T) {
	q := jobstest.New(t)
	ok(t, q.Client.DeclareQueue(t.Context(), "task", jobs.Rate(1, time.Hour), jobs.TTL(150*time.Minute)))
	for range 5 {
		enqueue(t, q, "")
	}
	q.Run(serial(q, succeed))
	q.ExpectCounts(jobs.Counts{jobs.Done: 3, jobs.Dead: 2})
}

func TestRunLeavesWhatTheWorkerCannotRun(t *testing.T) {
	q := jobstest.New(t)
	foreign := enqueue(t, q, "", jobs.Queue("unserved"), jobs.In(time.Hour))
	enqueue(t, q, "", jobs.After(foreign))
	enqueue(t, q, "", jobs.Queue("paused"))
	enqueue(t, q, "")
	ok(t, q.Client.PauseQueue(t.Context(), "paused"))
	w := serial(q, succeed)
	worker.Handle(w, task, succeed, worker.Queue("paused"))
	q.Run(w)
	q.ExpectCounts(jobs.Counts{jobs.Done: 1, jobs.Ready: 1, jobs.Blocked: 1, jobs.Scheduled: 1})
}

func TestRunWaitsForAWideFanOutToBeReleased(t *testing.T) {
	q := jobstest.New(t)
	_, err := task.EnqueueMany(t.Context(), q.Client, make([]string, 2100), jobs.After(enqueue(t, q, "")), jobs.Queue("unserved"))
	ok(t, err)
	q.Run(serial(q, succeed))
	q.ExpectCounts(jobs.Counts{jobs.Done: 1, jobs.Ready: 2100})
}

func TestRunForFiresEachTickAndMovesTheClock(t *testing.T) {
	q := jobstest.New(t)
	ok(t, task.Schedule(t.Context(), q.Client, "daily", jobs.Cron{Spec: "@daily"}, ""))
	w := serial(q, succeed)
	q.RunFor(w, 7*24*time.Hour)
	q.ExpectCounts(jobs.Counts{jobs.Done: 7})
	if ahead := time.Until(q.Now()).Round(time.Hour); ahead != 7*24*time.Hour {
		t.Errorf("the clock is %v ahead", ahead)
	}
	q.Run(w) // a schedule alone does not keep it going
	q.ExpectCounts(jobs.Counts{jobs.Done: 7})
}

func TestRunForNoTimeMakesOneAttempt(t *testing.T) {
	q := jobstest.New(t)
	enqueue(t, q, "", jobs.Backoff(time.Hour))
	q.RunFor(serial(q, fail), 0)
	if job := jobstest.Jobs(q, task)[0]; job.State != jobs.Scheduled || job.Attempt != 1 {
		t.Errorf("the job is %v at attempt %d", job.State, job.Attempt)
	}
}

func TestHandlersCanUseTheApplicationsTransactions(t *testing.T) {
	q := jobstest.New(t)
	enqueue(t, q, "first", jobs.In(24*time.Hour))
	q.Run(serial(q, func(ctx context.Context, job *jobs.Job[string]) error {
		tx, err := q.SQL().BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if job.Args == "first" {
			_, err = task.Enqueue(ctx, q.Client, "second", jobs.InTx(tx), jobs.In(time.Hour))
		}
		return errors.Join(err, worker.AckIn(ctx, tx), tx.Commit())
	}))
	found := jobstest.Jobs(q, task)
	if gap := found[1].FinishedAt.Sub(found[0].FinishedAt).Round(time.Hour); gap != time.Hour {
		t.Errorf("the second job finished %v after the first", gap)
	}
}

func TestExpectEnqueuedComparesWhatAHandlerWouldReceive(t *testing.T) {
	type meeting struct {
		At    time.Time
		local int
	}
	q, kind, now := jobstest.New(t), jobs.Define[meeting]("meeting"), time.Now()
	_, err := kind.EnqueueMany(t.Context(), q.Client, []meeting{{now, 1}, {}})
	ok(t, err)
	jobstest.ExpectEnqueued(q, kind, meeting{}, meeting{now, 2})
	jobstest.ExpectEnqueued(q, task)
}

func TestFailuresSayWhatIsWrong(t *testing.T) {
	fails(t, func(q *jobstest.Queue) {
		enqueue(t, q, "a")
		enqueue(t, q, "b")
		jobstest.ExpectEnqueued(q, task, "a", "a")
	}, `"task"`, "missing: [a]", "unexpected: [b]")
	fails(t, func(q *jobstest.Queue) {
		enqueue(t, q, "", jobs.Attempts(1))
		q.Run(serial(q, fail))
		q.ExpectCounts(jobs.Counts{jobs.Done: 1})
	}, "got 1 dead, want 1 done", `job 1 (task) is dead after "no route to host"`)
	fails(t, func(q *jobstest.Queue) {
		enqueue(t, q, "not a number")
		jobstest.Jobs(q, jobs.Define[int]("task"))
	}, "decode")
	fails(t, func(q *jobstest.Queue) { q.Run(worker.New(q.Client, worker.Config{})) }, "no handlers")
	fails(t, func(q *jobstest.Queue) { q.RunFor(serial(q, succeed), -time.Second) }, "negative")
}

func TestRunGivesUpOnWorkThatHasNoEnd(t *testing.T) {
	fails(t, func(q *jobstest.Queue) {
		q.LimitSkips(50)
		enqueue(t, q, "")
		q.Run(serial(q, func(context.Context, *jobs.Job[string]) error { return jobs.Snooze(time.Minute) }))
	}, "50 skips", "RunFor")
}
