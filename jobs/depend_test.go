package jobs_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestChainAndDiamondRunInOrder(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		var batch jobs.Batch
		top := chore.Add(&batch, "top")
		left, right := chore.Add(&batch, "left", jobs.AfterSteps(top), jobs.Priority(1)), chore.Add(&batch, "right", jobs.AfterSteps(top), jobs.Priority(2))
		chore.Add(&batch, "bottom", jobs.AfterSteps(left, right, left), jobs.Priority(3))
		ids := f.addBatch(&batch)
		tail := f.add("tail", jobs.After(ids[3]), jobs.Priority(4))
		parents, dependents, err := f.Dependencies(f.ctx, ids[3], 0)
		f.ok(err)
		wantSlice(t, "parents", parents, ids[1], ids[2])
		wantSlice(t, "dependents", dependents, tail)
		f.restart(0)
		wantSlice(t, "ran", f.drainInTurn(), "top", "right", "left", "bottom", "tail")
		f.wantState(jobs.Ready, f.add("", jobs.After(tail)))
		_, _, err = f.Dependencies(f.ctx, 1<<40, 0)
		f.fails(err, jobs.ErrNotFound)
	})
}

func TestGraphThatCouldNeverFinishIsRefusedWhole(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		cancelled := f.add("")
		f.ok(f.Cancel(f.ctx, cancelled))
		for want, option := range map[error]jobs.Option{
			jobs.ErrConflict: jobs.After(cancelled),
			jobs.ErrNotFound: jobs.After(cancelled + 1), // perhaps the batch's own first id
			jobs.ErrInvalid:  jobs.AfterSteps(chore.Add(new(jobs.Batch), "")),
		} {
			var batch jobs.Batch
			chore.Add(&batch, "", jobs.Unique("k"))
			chore.Add(&batch, "", option)
			_, err := f.EnqueueBatch(f.ctx, &batch)
			f.fails(err, want)
		}
		f.wantCount(jobs.Ready, 0)
		f.wantState(jobs.Ready, f.add("", jobs.Unique("k"), jobs.After(cancelled), jobs.AnyOutcome()))
	})
}

func TestDeadParentHoldsItsDependentsUntilItIsRetried(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		slow, parent := f.add("slow", jobs.In(time.Hour)), f.add("parent")
		child := f.add("child", jobs.After(slow, parent))
		f.add("regardless", jobs.After(parent), jobs.AnyOutcome())
		f.claim(parent).kill("no luck")
		wantSlice(t, "ran", f.drainInTurn(), "regardless")
		f.wantWhy(child, "waiting for job %d (and for 1 more), which is dead: retry it", parent)
		f.ok(f.Retry(f.ctx, slow, parent))
		wantSlice(t, "ran", f.drainInTurn(), "slow", "parent", "child")
	})
}

func TestCancellingOrDeletingAParentCancelsItsDescendants(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		parent := f.add("parent")
		child := f.add("child", jobs.After(parent))
		grandchild := f.add("grandchild", jobs.After(child))
		f.ok(f.Cancel(f.ctx, parent))
		f.wantState(jobs.Cancelled, child, grandchild)
		wantSlice(t, "reason", []string{f.get(child).LastError()}, fmt.Sprintf("job %d, which it depends on, was cancelled", parent))

		f.ok(f.Retry(f.ctx, parent, child, grandchild))
		f.wantState(jobs.Blocked, child, grandchild)
		f.claim(parent).kill("no luck")
		f.ok(f.Delete(f.ctx, parent))
		f.wantState(jobs.Cancelled, child, grandchild)
		f.fails(f.Retry(f.ctx, child), jobs.ErrConflict)
	})
}

func TestDependentAddedWhileItsParentRuns(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		parent := f.claim(f.add(""))
		child, later := f.add("", jobs.After(parent.ID)), f.add("", jobs.After(parent.ID), jobs.In(time.Hour))
		parent.ack()
		f.wantState(jobs.Ready, child)
		f.wantState(jobs.Scheduled, later)
	})
}

func (f *fixture) parents(id int64) (parents []jobs.Parent[int]) {
	f.t.Helper()
	for parent, err := range jobs.Parents[int](f.ctx, f.Client, id) {
		f.ok(err)
		parents = append(parents, parent)
	}
	return parents
}

func TestFinalJobSeesHowEachParentEnded(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		ids := f.addMany(4)
		final := f.add("", jobs.After(ids...), jobs.AnyOutcome())
		f.ok(f.Cancel(f.ctx, ids[2]))
		f.ok(f.Delete(f.ctx, ids[3]))
		job := f.claim(ids[0])
		f.ok(worker.SetResult(job.Context(), 7))
		job.ack()
		f.claim(ids[1]).kill("no luck")
		f.wantState(jobs.Ready, final)
		wantSlice(t, "parents", f.parents(final), []jobs.Parent[int]{
			{ID: ids[0], State: jobs.Done, Result: 7}, {ID: ids[1], State: jobs.Dead}, {ID: ids[2], State: jobs.Cancelled}, {ID: ids[3]},
		}...)
	})
}

func TestRetentionKeepsWhatADependentStillNeeds(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		f.configure(jobs.Retention(time.Second))
		parent, unneeded := f.add(""), f.add("")
		child := f.add("", jobs.After(parent), jobs.In(time.Hour))
		f.drain(func(ctx context.Context, _ *jobs.Job[string]) error { return worker.SetResult(ctx, 7) })
		f.runFor(3*time.Second, f.Maintain)
		f.wantGone(unneeded)

		f.ok(f.Retry(f.ctx, child))
		f.claim(child).kill("it may yet be retried")
		f.runFor(3*time.Second, f.Maintain)
		wantSlice(t, "parents", f.parents(child), jobs.Parent[int]{ID: parent, State: jobs.Done, Result: 7})

		f.ok(f.Retry(f.ctx, child))
		f.drain(nil)
		f.runFor(3*time.Second, f.Maintain)
		f.wantGone(parent, child)
	})
}
