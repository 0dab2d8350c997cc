package jobs_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
)

func (f *fixture) wantDuplicate(of int64, payload string, options ...jobs.Option) {
	f.t.Helper()
	if receipt := f.receipt(payload, options...); !receipt.Duplicate || receipt.ID != of {
		f.t.Fatalf("got %+v, want a duplicate of job %d", receipt, of)
	}
}

func TestUniqueKeyIsTakenUntilItsJobEnds(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		key := jobs.Unique("k")
		for _, end := range []func(id int64){
			func(id int64) {
				job := f.claim(id)
				f.wantDuplicate(id, "while it runs", key)
				job.ack()
			},
			func(id int64) { f.claim(id).kill("no luck") },
			func(id int64) { f.ok(f.Cancel(f.ctx, id)) },
			func(id int64) { f.ok(f.Delete(f.ctx, id)) },
		} {
			id := f.add("original", key)
			f.restart(0)
			if f.wantDuplicate(id, "twin", key); string(f.get(id).Payload) != "original" {
				t.Fatal("a duplicate changed the job")
			}
			end(id)
		}
		f.add("", key)
	})
}

func TestKeysBelongToTheirQueue(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		for _, place := range [][2]string{{"a", "b/c"}, {"a/b", "c"}, {"b", "c"}} {
			f.wantState(jobs.Ready, f.add("", jobs.Queue(place[0]), jobs.Unique(place[1]), jobs.OrderKey(place[1])))
		}
	})
}

func TestRacingWritersMakeOneUniqueJob(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		receipts, errs := make([]jobs.Receipt, 32), make([]error, 32)
		var callers sync.WaitGroup
		for i := range receipts {
			callers.Go(func() { receipts[i], errs[i] = chore.Enqueue(f.ctx, f.either(i), "", jobs.Unique("k")) })
		}
		callers.Wait()
		f.ok(errors.Join(errs...))
		wantSlice(t, "ids", slices.Compact(receiptIDs(receipts)), recordIDs(f.list(jobs.Filter{}))...)
		if firsts := slices.DeleteFunc(receipts, func(r jobs.Receipt) bool { return r.Duplicate }); len(firsts) != 1 {
			t.Fatalf("%d callers were told that they came first", len(firsts))
		}
	})
}

func TestEnqueueingAListAgainAddsOnlyWhatIsMissing(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		enqueue := func(list ...string) []int64 {
			receipts, err := chore.EnqueueMany(f.ctx, f.Client, list, jobs.UniqueWhileKept())
			f.ok(err)
			return receiptIDs(receipts)
		}
		first := enqueue("done", "dead", "waiting")
		f.claim(first[0]).ack()
		f.claim(first[1]).kill("no luck")
		if again := enqueue("done", "dead", "waiting", "new", "new"); again[0] != first[0] || again[2] != first[2] || again[3] != again[4] {
			t.Fatalf("got jobs %v after %v", again, first)
		}
		wantSlice(t, "ran", f.drainInTurn(), "waiting", "dead", "new")
		f.add("done", jobs.UniqueByPayload())
		receipt, err := jobs.Define[string]("errand", jobs.Queue("chore")).Enqueue(f.ctx, f.Client, "done", jobs.UniqueByPayload())
		if f.ok(err); receipt.Duplicate {
			t.Fatal("another kind's payload counted as a duplicate")
		}
	})
}

func TestRetentionFreesOnlyTheKeyOfTheJobThatItRemoves(t *testing.T) {
	inFakeTime(t, func(_ *testing.T, f *fixture) {
		f.configure(jobs.Retention(time.Second))
		f.add("", jobs.Unique("kept"))
		f.add("", jobs.Unique("taken again"))
		f.drain(nil)
		newer := f.add("", jobs.Unique("taken again"))
		f.runFor(3*time.Second, f.Maintain)
		f.wantCount(jobs.Done, 0)
		f.add("", jobs.Unique("kept"), jobs.UniqueWhileKept())
		f.wantDuplicate(newer, "", jobs.Unique("taken again"))
	})
}

func TestRetryingAllRefusesOnlyJobsWithALiveTwin(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		var dead []int64
		for _, key := range []string{"free", "taken", "twice", "twice"} {
			dead = append(dead, f.add("", jobs.Unique(key)))
			f.claim(dead[len(dead)-1]).kill("no luck")
		}
		f.add("", jobs.Unique("taken"))
		report, err := f.RetryAll(f.ctx, jobs.Filter{})
		if f.ok(err); report.Changed != 2 || report.Refused != 2 || len(report.Reasons) != 2 {
			t.Fatalf("got %+v", report)
		}
		f.fails(report.Reasons[0], jobs.ErrConflict)
		f.wantState(jobs.Ready, dead[0], dead[2])
		f.wantState(jobs.Dead, dead[1], dead[3])
		f.wantDuplicate(dead[2], "", jobs.Unique("twice"))
	})
}

func TestDebounceReplacesAndPostpones(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		options := []jobs.Option{jobs.Unique("k"), jobs.Debounce(5 * time.Second)}
		id := f.add("old", options...)
		wantSlice(t, "early starts", f.startsWithin(4*time.Second))
		f.wantDuplicate(id, "new", append(options, jobs.Header("h", "new"))...)
		wantSlice(t, "starts", f.startsWithin(10*time.Second), 5*time.Second)
		if job := f.get(id); string(job.Payload) != "new" || job.Headers["h"] != "new" {
			t.Fatalf("ran %+v", job)
		}
	})
}

func TestDebouncedSuccessorWaitsForTheRunningJob(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		options := []jobs.Option{jobs.Unique("k"), jobs.Debounce(0)}
		running := f.claim(f.add("running", options...))
		successor := f.add("replaced", options...)
		f.wantDuplicate(successor, "latest", options...)
		f.wantState(jobs.Blocked, successor)
		f.wantWhy(successor, "behind job %d", running.ID)
		running.ack()
		wantSlice(t, "ran", f.drainInTurn(), "latest")
	})
}
