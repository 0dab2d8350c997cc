package jobs_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestWhyNamesWhatHoldsAJob(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		f.configure(jobs.KeyConcurrency(1))
		id := f.add("", jobs.OrderKey("o"), jobs.LimitKey("l"))
		f.wantWhy(id, `no live worker takes kind "chore" from queue "chore"`)
		running := f.claim(id)
		f.wantWhy(id, "held by worker %d (process %d", f.get(id).Worker, os.Getpid())
		f.wantWhy(f.add("", jobs.OrderKey("o")), `behind job %d, which has the same key, "o"`, id)
		f.wantWhy(f.add("", jobs.LimitKey("l")), `key "l" is at its concurrency limit of 1`)
		f.wantWhy(f.add("", jobs.After(id)), "waiting for job %d, which is running", id)
		f.wantWhy(f.add("", jobs.At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))), "due later, at 9999-01-01T00:00:00Z (in 29")

		ready := f.add("")
		f.wantWhy(ready, "waiting for a worker to have room; the queue has 1 ready and 1 running")
		f.configure(jobs.Concurrency(1))
		f.ok(f.PauseQueue(f.ctx, "chore"))
		f.wantWhy(ready, `queue "chore" is paused; queue "chore" is at its concurrency limit of 1`)

		running.ack()
		if why := f.why(id); why != "" {
			t.Fatalf("a finished job is explained by %q", why)
		}
		_, err := f.Why(f.ctx, 1<<40)
		f.fails(err, jobs.ErrNotFound)
	})
}

func TestWhyTellsARetryFromADelay(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		job := f.claim(f.add(""))
		job.then(job.Nack(f.ctx, errors.New("no luck"), worker.Delay(90*time.Second)))
		f.wantWhy(job.ID, "waiting to retry after attempt 1, due later, at 2000-01-01T00:01:30Z (in 1m30s)")
		f.wantWhy(f.add("", jobs.In(72*time.Hour)), "due later, at 2000-01-04T00:00:00Z (in 3 days)")
	})
}
