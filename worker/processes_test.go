package worker_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// neverEnds is a lease that outlasts the test, so that only a death can move its jobs.
const neverEnds = time.Hour

func (p *puppet) count() int {
	n, err := strconv.Atoi(p.do("count"))
	p.rig.ok(err)
	return n
}

func (r *rig) awaitCounts(queue string, want jobs.Counts) {
	r.Helper()
	testdb.Eventually(r, fmt.Sprint("the counts are ", want), func() bool { return r.stats(queue).Counts == want })
}

func TestCompetingProcessesGetEachJobOnce(t *testing.T) {
	eachStore(t, func(r *rig) {
		a, b := r.puppet(worker.ConsumeConfig{}), r.puppet(worker.ConsumeConfig{})
		r.fill(300)
		r.awaitCounts("task", jobs.Counts{jobs.Ready: 300 - 32, jobs.Running: 32})
		a.do("work")
		b.do("work")
		r.awaitCounts("task", jobs.Counts{jobs.Done: 300})
		equal(r, "deliveries", a.count()+b.count(), 300)
	})
}

func TestIdleProcessesShareATrickle(t *testing.T) {
	eachStore(t, func(r *rig) {
		const total = 60
		a, b := r.puppet(worker.ConsumeConfig{}), r.puppet(worker.ConsumeConfig{})
		a.do("work")
		b.do("work")
		for range total {
			r.ends(r.enqueue(""), jobs.Done, 1)
		}
		// An idle machine gives an even split. The margin is for one that starves a process.
		if first, second := a.count(), b.count(); min(first, second) < total/6 {
			r.Fatalf("the split is %d/%d", first, second)
		}
	})
}

// The test keeps the clock: it has each process ack at the moment when its job would end.
func TestFairDispatchAcrossProcesses(t *testing.T) {
	eachStore(t, func(r *rig) {
		for _, split := range fairSplits {
			puppets := [2]*puppet{r.puppet(worker.ConsumeConfig{Prefetch: 1}), r.puppet(worker.ConsumeConfig{Prefetch: 1})}
			r.fill(50)
			var got [2]int
			var busyUntil [2]time.Duration
			for range 50 {
				i := 0
				if busyUntil[1] < busyUntil[0] {
					i = 1
				}
				if got[i] > 0 {
					equal(r, "the ack's error", puppets[i].do("ack"), "")
				}
				puppets[i].do("next")
				got[i], busyUntil[i] = got[i]+1, busyUntil[i]+split.takes[i]
				if left := r.stats("task").Counts; left[jobs.Running] > 2 {
					r.Fatalf("two consumers with a prefetch of 1 hold %d jobs", left[jobs.Running])
				}
			}
			for _, p := range puppets {
				equal(r, "the ack's error", p.do("ack"), "")
				p.kill()
			}
			equal(r, "jobs left", r.stats("task").Counts.Waiting(), 0)
			split.check(r, got, max(busyUntil[0], busyUntil[1]))
		}
	})
}

func TestKilledConsumersJobsMoveInOrderAndFlagged(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(5)
		victim := r.puppet(worker.ConsumeConfig{Prefetch: 5, Lease: neverEnds})
		victim.do("next")
		heir := r.consume(worker.ConsumeConfig{})
		victim.kill()
		for _, id := range ids {
			d := r.next(heir)
			equal(r, "id, flag and attempt", []any{d.ID, d.Redelivered, d.Attempt}, []any{id, true, 2})
		}
		r.mentions(r.job(ids[0]).LastError(), "lease lost")
	})
}

func TestKilledNoAckConsumerLosesAtMostItsPrefetch(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(50)
		victim := r.puppet(worker.ConsumeConfig{Prefetch: 5, NoAck: true, Lease: neverEnds})
		for range 3 {
			victim.do("next")
		}
		r.awaitCounts("task", jobs.Counts{jobs.Done: 3 + 5, jobs.Ready: 42})
		victim.kill()
		heir := r.consume(worker.ConsumeConfig{NoAck: true})
		for _, id := range ids[3+5:] {
			equal(r, "the next job", r.next(heir).ID, id)
		}
	})
}

func TestStandbyTakesOverFromAKilledExclusiveConsumer(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.Exclusive(true))
		active := r.puppet(worker.ConsumeConfig{Prefetch: 1, Lease: neverEnds})
		standby := r.consume(worker.ConsumeConfig{})
		ids := r.fill(3)
		equal(r, "the active consumer's job", active.do("next"), fmt.Sprint(ids[0]))
		r.counts("task", jobs.Counts{jobs.Running: 1, jobs.Ready: 2})
		active.kill()
		for _, id := range ids {
			equal(r, "the standby's job", r.next(standby).ID, id)
		}
	})
}

func TestAutoDeleteQueueGoesWhenItsLastConsumerIsKilled(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.AutoDelete(true))
		ids := r.fill(3)
		victim := r.puppet(worker.ConsumeConfig{Prefetch: 1, Lease: neverEnds})
		r.consume(worker.ConsumeConfig{}, "another") // some process has to notice
		victim.kill()
		testdb.Eventually(r, "the queue is gone", func() bool { return !r.hasQueue("task") })
		_, err := r.client.Get(r.ctx, ids[2])
		r.fails(err, jobs.ErrNotFound)
	})
}

func TestRestartAfterAKillKeepsWhatItDeclaresOnAnAutoDeleteQueue(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.AutoDelete(true))
		stale := r.enqueue("stale")
		r.puppet(worker.ConsumeConfig{Lease: neverEnds}).kill()
		r.awaitDeath()

		r.work(worker.Config{}, succeed, worker.Bind("news", jobs.Fanout), worker.Declare(jobs.AutoDelete(true)))
		receipts, err := task.Publish(r.ctx, r.client, "news", "", "fresh")
		r.ok(err)
		r.ends(receipts[0].ID, jobs.Done, 1)
		equal(r, "auto-delete", r.stats("task").Settings.AutoDelete, true)
		_, err = r.client.Get(r.ctx, stale)
		r.fails(err, jobs.ErrNotFound)
	})
}

func TestJobsAndDeclarationsOutliveAKilledProcess(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.MaxLength(7), jobs.Transient(true))
		r.bind("news", jobs.Fanout, "task")
		id := r.enqueue("kept")
		r.puppet(worker.ConsumeConfig{}).kill()

		later := r.elsewhere()
		equal(r, "the job", later.next(later.consume(worker.ConsumeConfig{})).ID, id)
		equal(r, "the setting", later.stats("task").Settings.MaxLength, 7)
		equal(r, "the route", later.publish("news", ""), []string{"task"})
	})
}
