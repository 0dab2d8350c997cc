package jobs_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/warren-queue/warren/jobs"
)

func TestOrderHoldsOverTwoWorkersAndRetries(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		const keys, rounds = 40, 8
		var ids []int64
		for range 2 {
			ids = append(ids, f.addEach(keys*rounds/2, func(i int) jobs.Option { return jobs.OrderKey(strconv.Itoa(i % keys)) })...)
		}
		f.configure(jobs.DefaultBackoff(1))
		var mu sync.Mutex
		var events [keys][]int64 // an id for a start, and its negative for an end
		note := func(job *jobs.Job[string], event int64) {
			mu.Lock()
			defer mu.Unlock()
			key := slices.Index(ids, job.ID) % keys
			events[key] = append(events[key], event)
		}
		f.drainOnBoth(func(_ context.Context, job *jobs.Job[string]) error {
			note(job, job.ID)
			defer note(job, -job.ID)
			if job.ID%7 == 0 && job.Attempt == 1 {
				return errors.New("once")
			}
			return nil
		})
		var want [keys][]int64
		for i, id := range ids {
			if want[i%keys] = append(want[i%keys], id, -id); id%7 == 0 {
				want[i%keys] = append(want[i%keys], id, -id)
			}
		}
		for key := range keys {
			wantSlice(t, "events", events[key], want[key]...)
		}
	})
}

// drainOnBoth drains with a worker on each writer.
func (f *fixture) drainOnBoth(handler func(context.Context, *jobs.Job[string]) error) {
	f.t.Helper()
	var errs [2]error
	var workers sync.WaitGroup
	for i := range errs {
		workers.Go(func() { _, errs[i] = newWorker(f.either(i), handler).Drain(f.ctx) })
	}
	workers.Wait()
	f.ok(errors.Join(errs[:]...))
}

func TestOtherKeysRunMeanwhileAndDeathReleasesAKey(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		first, second := f.add("", jobs.OrderKey("a")), f.add("", jobs.OrderKey("a"), jobs.Priority(9))
		running := f.claim(first)
		f.claim(f.add("", jobs.OrderKey("b"))).ack()
		f.wantState(jobs.Blocked, second)
		running.kill("no luck")
		f.wantState(jobs.Ready, second)
	})
}

func TestLineClosesUpWhenJobsLeaveIt(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		key := jobs.OrderKey("k")
		ids := f.addEach(8, func(int) jobs.Option { return key })
		f.ok(f.Cancel(f.ctx, ids[2], ids[3], ids[7]))
		f.ok(f.Delete(f.ctx, ids[0], ids[5]))
		f.add("new", key)
		f.wantSound()
		wantSlice(t, "ran", f.drainInTurn(), "1", "4", "6", "new")
	})
}

func TestRetriedJobRunsAfterTheKeysHolderAndBeforeTheRest(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		ids := f.addEach(3, func(int) jobs.Option { return jobs.OrderKey("k") })
		f.claim(ids[0]).kill("no luck")
		f.ok(f.Retry(f.ctx, ids[0]))
		f.wantWhy(ids[0], "behind job %d", ids[1])
		wantSlice(t, "ran", f.drainInTurn(), "1", "0", "2")
	})
}

func TestRetriedParentIsNotStuckBehindItsOwnDependent(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		key := jobs.OrderKey("k")
		parent := f.add("parent", key)
		f.add("child", key, jobs.After(parent))
		f.claim(parent).kill("no luck")
		f.wantState(jobs.Blocked, f.add("last", key))
		f.ok(f.Retry(f.ctx, parent))
		wantSlice(t, "ran", f.drainInTurn(), "parent", "child", "last")
	})
}
