package jobs_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
)

func TestEachVerbChangesWhatItCanAndReportsTheRest(t *testing.T) {
	const gone = jobs.State(0)
	type outcomes = map[jobs.State]jobs.State
	for name, verb := range map[string]struct {
		apply   func(*jobs.Client, context.Context, ...int64) error
		changes outcomes
	}{
		"retry":  {(*jobs.Client).Retry, outcomes{jobs.Scheduled: jobs.Ready, jobs.Dead: jobs.Ready, jobs.Cancelled: jobs.Ready}},
		"cancel": {(*jobs.Client).Cancel, outcomes{jobs.Scheduled: jobs.Cancelled, jobs.Blocked: jobs.Cancelled, jobs.Ready: jobs.Cancelled, jobs.Running: jobs.Running}},
		"delete": {(*jobs.Client).Delete, outcomes{jobs.Scheduled: gone, jobs.Blocked: gone, jobs.Ready: gone, jobs.Done: gone, jobs.Dead: gone, jobs.Cancelled: gone}},
	} {
		t.Run(name, func(t *testing.T) {
			eachFixture(t, func(_ *testing.T, f *fixture) {
				for state, id := range f.addOneOfEach() {
					want, changes := verb.changes[state]
					err := verb.apply(f.Client, f.ctx, id, 1<<40, id)
					if f.fails(err, jobs.ErrNotFound); errors.Is(err, jobs.ErrConflict) == changes {
						f.t.Fatalf("a job that is %s gave %v", state, err)
					}
					switch {
					case !changes:
						f.wantState(state, id)
					case want == gone:
						f.wantGone(id)
					default:
						f.wantState(want, id)
					}
				}
			})
		})
	}
}

func TestRetriedJobJoinsTheBackWithFreshAttempts(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		id := f.add("retried", jobs.Attempts(1))
		f.claim(id).kill("no luck")
		f.add("newer")
		f.ok(f.Retry(f.ctx, id))
		wantSlice(t, "order", f.drainInTurn(), "newer", "retried")
		if job := f.get(id); job.Attempt != 1 || job.LastError() != "no luck" || job.FinishedAt.IsZero() {
			t.Fatalf("got %+v", job)
		}
	})
}

func TestCancelStopsAJobThatAnotherWriterRuns(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		id := f.add("")
		job := f.claim(id)
		f.ok(f.Cancel(f.ctx, id))
		f.wantWhy(id, "told to stop")
		<-job.Context().Done()
		f.fails(context.Cause(job.Context()), jobs.ErrCancelled)
		job.then(job.Nack(f.ctx, nil))
		f.wantState(jobs.Cancelled, id)
	})
}

func TestIDsAreNeverReused(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		old := f.add("")
		f.ok(f.Delete(f.ctx, old))
		f.restart(0)
		id := f.add("")
		f.fails(f.Cancel(f.ctx, old), jobs.ErrNotFound)
		f.wantState(jobs.Ready, id)
	})
}

func (f *fixture) changes(want int) func(jobs.Report, error) {
	return func(report jobs.Report, err error) {
		f.t.Helper()
		if f.ok(err); report.Changed != int64(want) || report.Refused != 0 {
			f.t.Fatalf("got %+v, want %d changed", report, want)
		}
	}
}

func TestBulkActionsFollowTheirFilter(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		ids, spared := f.addMany(1100), f.add("", jobs.Queue("other"))
		chores := jobs.Filter{Queue: "chore"}
		f.changes(1100)(f.CancelAll(f.ctx, chores, jobs.DryRun()))
		f.wantCount(jobs.Cancelled, 0)
		var progress []int64
		f.changes(1100)(f.CancelAll(f.ctx, chores, jobs.OnProgress(func(n int64) { progress = append(progress, n) })))
		wantSlice(t, "progress", progress, 500, 1000, 1100)
		f.changes(0)(f.RetryAll(f.ctx, chores)) // only dead jobs, unless it names a state
		f.changes(2)(f.RetryAll(f.ctx, jobs.Filter{States: []jobs.State{jobs.Cancelled}, Limit: 2}))
		f.changes(1)(f.DeleteAll(f.ctx, jobs.Filter{Queue: "chore", Limit: 1}))
		wantSlice(t, "ready", recordIDs(f.list(jobs.Filter{States: []jobs.State{jobs.Ready}})), ids[1], spared)
		f.changes(1099)(f.DeleteAll(f.ctx, chores))
		wantSlice(t, "left", recordIDs(f.list(jobs.Filter{})), spared)
	})
}

func TestBulkActionsRefuseWhatIsSurelyAMistake(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		id := f.add("")
		_, err := f.DeleteAll(f.ctx, jobs.Filter{})
		f.refused(err, "every job would be deleted")
		_, err = f.CancelAll(f.ctx, jobs.Filter{Limit: 5})
		f.refused(err, "every job would be cancelled")
		_, err = f.RetryAll(f.ctx, jobs.Filter{States: []jobs.State{jobs.Done}})
		f.refused(err, "can be retried")
		_, err = f.CancelAll(f.ctx, jobs.Filter{Queue: "chore"}, jobs.Spread(time.Hour))
		f.refused(err, "only retries")
		f.wantState(jobs.Ready, id)
	})
}

func TestBulkActionSparesTheJobsThatItReleases(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		f.addEach(1200, func(i int) jobs.Option { return jobs.OrderKey(strconv.Itoa(i % 600)) })
		f.changes(600)(f.DeleteAll(f.ctx, jobs.Filter{States: []jobs.State{jobs.Ready}}))
		f.wantCount(jobs.Ready, 600)
	})
}

func TestActingOnAWholeGraphCountsEveryJob(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		parent := f.add("")
		graph := append(f.addMany(600, jobs.After(parent)), parent)
		f.ok(f.Cancel(f.ctx, graph...))
		f.ok(f.Retry(f.ctx, graph...))
		f.changes(601)(f.PurgeQueue(f.ctx, "chore"))
	})
}

func TestRetriesCanBeSpreadOverTime(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		f.addMany(4)
		f.drain(func(context.Context, *jobs.Job[string]) error { return jobs.Reject(nil) })
		f.changes(4)(f.RetryAll(f.ctx, jobs.Filter{}, jobs.Spread(8*time.Second)))
		wantSlice(t, "starts", f.startsWithin(10*time.Second), 0, 2*time.Second, 4*time.Second, 6*time.Second)
	})
}

func TestRetentionCountsFromFinishing(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		after := func(d time.Duration) {
			f.restart(d)
			f.runFor(2*time.Second, f.Maintain)
		}
		done, dead, cancelled, waiting := f.add(""), f.add(""), f.add(""), f.add("")
		after(30 * 24 * time.Hour)
		f.claim(done).ack()
		f.claim(dead).kill("no luck")
		f.ok(f.Cancel(f.ctx, cancelled))
		after(24*time.Hour - time.Minute)
		f.wantState(jobs.Done, done)
		f.wantState(jobs.Cancelled, cancelled)
		after(time.Minute)
		f.wantGone(done, cancelled)
		after(1000 * 24 * time.Hour)
		f.wantState(jobs.Dead, dead)
		f.configure(jobs.DeadRetention(999 * 24 * time.Hour))
		after(0)
		f.wantGone(dead)
		f.wantState(jobs.Ready, waiting)
	})
}

func TestRetentionLooksPastAnOlderJobThatFinishedLater(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		f.configure(jobs.Retention(10 * time.Second))
		ids := f.addMany(3)
		f.ok(f.Cancel(f.ctx, ids[1:]...))
		time.Sleep(8 * time.Second)
		f.ok(f.Cancel(f.ctx, ids[0]))
		f.runFor(5*time.Second, f.Maintain)
		f.wantGone(ids[1:]...)
		f.wantState(jobs.Cancelled, ids[0])
	})
}
