package jobs_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// wide is more dependents than one transaction follows.
const wide = 2500

func TestLargeFanIn(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		final := f.add("sum", jobs.After(f.addMany(wide)...))
		f.drain(func(ctx context.Context, job *jobs.Job[string]) error {
			if job.ID != final {
				return worker.SetResult(ctx, 2)
			}
			sum := 0
			for parent, err := range jobs.Parents[int](ctx, f.other, job.ID) {
				if sum += parent.Result; err != nil {
					return err
				}
			}
			return worker.SetResult(ctx, sum)
		})
		if sum, err := jobs.Result[int](f.ctx, f.Client, final); err != nil || sum != 2*wide {
			t.Fatalf("got %d, %v", sum, err)
		}
	})
}

func TestWideFanOutRuns(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		f.addMany(wide, jobs.After(f.add("first")))
		f.drain(nil)
		f.wantCount(jobs.Done, wide+1)
	})
}

func TestWideFanOutGoesOnAfterItsParentIsDeleted(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		parent := f.add("first")
		f.addMany(4*wide, jobs.After(parent), jobs.Queue("next"))
		f.claim(parent).ack()
		f.wantSound()
		f.ok(f.Delete(f.ctx, parent))
		f.restart(0)
		f.runFor(time.Second, f.Maintain)
		f.wantCount(jobs.Ready, 4*wide)
	})
}

func TestCancelReachesEveryDescendant(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		var batch jobs.Batch
		root := chore.Add(&batch, "root")
		for range wide {
			chore.Add(&batch, "child", jobs.AfterSteps(root))
		}
		link := chore.Add(&batch, "chain", jobs.AfterSteps(root))
		for range 600 {
			link = chore.Add(&batch, "chain", jobs.AfterSteps(link))
		}
		cleanup := chore.Add(&batch, "clean up", jobs.AfterSteps(link), jobs.AnyOutcome())
		receipts, err := f.EnqueueBatch(f.ctx, &batch)
		f.ok(err)
		f.ok(f.other.Cancel(f.ctx, receipts[root.Index()].ID))
		f.wantCount(jobs.Cancelled, len(receipts)-1)
		f.wantState(jobs.Ready, receipts[cleanup.Index()].ID)
	})
}

func TestRetentionRemovesAWideFanOut(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		f.configure(jobs.Retention(time.Second))
		parent := f.add("first")
		f.addMany(wide, jobs.After(parent))
		f.ok(f.Cancel(f.ctx, parent))
		f.runFor(10*time.Second, f.Maintain)
		f.wantCount(jobs.Cancelled, 0)
	})
}

func TestRaisingAKeyLimitReleasesALongLine(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		f.configure(jobs.KeyConcurrency(1))
		f.addEach(3*600, func(i int) jobs.Option { return jobs.LimitKey(strconv.Itoa(i % 600)) })
		f.addMany(1200, jobs.LimitKey("busy"))
		f.wantCount(jobs.Ready, 601)
		f.configure(jobs.KeyConcurrency(2))
		f.wantCount(jobs.Ready, 2*601)
		f.configure(jobs.KeyConcurrency(0))
		f.wantCount(jobs.Blocked, 0)
	})
}
