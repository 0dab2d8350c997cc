package jobs_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestAnotherWriterWaitsForATypedResult(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		type total struct{ Cents int64 }
		id := f.add("", jobs.Backoff(0))
		defer f.background(newWorker(f.other, func(ctx context.Context, job *jobs.Job[string]) error {
			if job.Attempt == 1 {
				return errors.Join(worker.SetResult(ctx, total{1}), errors.New("a failed attempt has no result"))
			}
			return worker.SetResult(ctx, total{9007199254740993})
		}).Run)()
		if got, err := jobs.Result[total](f.ctx, f.Client, id); err != nil || got.Cents != 9007199254740993 {
			t.Fatalf("got %v, %v", got, err)
		}
		if _, err := jobs.Result[int](f.ctx, f.Client, id); err == nil || !strings.Contains(err.Error(), "decode the result") {
			t.Fatalf("the wrong type gave %v", err)
		}
	})
}

func TestResultSaysWhyThereIsNone(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		ids := f.addOneOfEach()
		for id, want := range map[int64]error{ids[jobs.Done]: nil, ids[jobs.Dead]: jobs.ErrDead, ids[jobs.Cancelled]: jobs.ErrCancelled, 1 << 40: jobs.ErrNotFound} {
			got, err := jobs.Result[int](f.ctx, f.Client, id)
			if f.fails(err, want); got != 0 || errors.Is(err, jobs.ErrDead) && !strings.Contains(err.Error(), "Declined") {
				t.Fatalf("got %d, %v", got, err)
			}
		}
		ctx, cancel := context.WithTimeout(f.ctx, 10*time.Millisecond)
		defer cancel()
		_, err := f.Wait(ctx, ids[jobs.Ready])
		f.fails(err, context.DeadlineExceeded)
	})
}

func TestProgressIsVisibleAndACheckpointReachesTheNextAttempt(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		id := f.add("")
		for attempt := range 3 {
			job := f.claim(id)
			if got, err := worker.Checkpoint[int](job.Context()); err != nil || got != 10*attempt {
				t.Fatalf("attempt %d received %d, %v", job.Attempt, got, err)
			}
			progress := jobs.Progress{Fraction: float64(attempt) / 4, Note: "copying"}
			f.ok(worker.Progress(job.Context(), progress.Fraction, progress.Note))
			if got := f.get(id).Progress; got == nil || *got != progress {
				t.Fatalf("progress is %v, want %v", got, progress)
			}
			f.ok(worker.SaveCheckpoint(job.Context(), 10*(attempt+1)))
			job.then(job.Nack(f.ctx, nil))
			f.restart(0)
		}
	})
}
