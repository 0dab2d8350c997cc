package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// renew checks what a consumer holds against the database, and writes its heartbeat if beat.
func (t *txn) renew(c *Consumer, beat bool, at time.Time) {
	t.reconcile(c)
	c.acquit(at)
	switch {
	case !t.isRegistered(c.id):
		if !c.stopping.Load() {
			t.register(c) // it was taken for dead
			t.effects = append(t.effects, func() { c.revivals.Add(1) })
		}
	case beat:
		t.check(t.Beat(c.id))
		t.effects = append(t.effects, func() { c.confirm(at) })
	}
}

// Revivals is how often the consumer has registered again after it was taken
// for dead, by which time its auto-delete queues have gone with their bindings.
func (c *Consumer) Revivals() int64 { return c.revivals.Load() }

// acquit stops counting as a suspect a job that has run for a whole lease, so that a long or hung one holds up no other.
func (c *Consumer) acquit(now time.Time) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	for d := c.oldest; d != nil && c.suspects > 0; d = d.next {
		if d.suspect && d.stage == started && now.Sub(*d.startedAt) >= c.config.Lease {
			d.suspect = false
			c.suspects--
		}
	}
}

// reconcile stops the jobs that were cancelled or taken away, and gives back
// any lease that the consumer does not know of, as after a commit of unknown outcome.
func (t *txn) reconcile(c *Consumer) {
	t.flush()
	stored, err := t.LeasesOf(c.id)
	if t.check(err); t.err != nil {
		return
	}
	known := make(map[int64]bool, len(stored))
	e := t.engine
	e.mu.Lock()
	for d := c.oldest; d != nil; d = d.next {
		held, ok := leaseSet(stored).find(d.Job)
		switch {
		case ok:
			if known[held.ID] = true; held.Cancelled {
				d.interrupt(ErrCancelled)
			}
		case d.stage == started && c.config.Slots == 0: // a manual consumer may never settle it
			if !d.joined.Load() {
				d.stopped = ErrLeaseLost
				d.interrupt(ErrLeaseLost)
			}
			d.end(rules.Outcome{Event: rules.Returned})
		case !d.joined.Load():
			d.interrupt(ErrLeaseLost)
		}
	}
	e.mu.Unlock()

	var unknown []int64
	for _, held := range stored {
		if !known[held.ID] {
			unknown = append(unknown, held.ID)
		}
	}
	t.release(unknown, rules.Returned)
}

// silence is how long this process has watched a heartbeat stand still.
type silence struct {
	beat    store.Time
	watched time.Duration
}

// reap takes the jobs of consumers that are dead, or silent for a whole lease.
//
// Silence is counted only here, where this process is awake and can write, and
// only a little for each pulse. So sleep, a clock jump or a long lock, which
// silence everyone at once, cost nobody a job.
func (t *txn) reap(sincePulse time.Duration) {
	e := t.engine
	own := make(map[int64]bool, len(t.consumers))
	for _, c := range t.consumers {
		own[c.id] = true
	}
	others := slices.DeleteFunc(slices.Clone(t.registered()), func(r store.Consumer) bool { return own[r.ID] })
	if len(others) == 0 {
		return
	}
	beats, err := t.Beats()
	if t.check(err); t.err != nil {
		return
	}
	watching, gone := map[int64]*silence{}, map[string]bool{e.process: false}
	for _, other := range others {
		s := &silence{beat: beats[other.ID]}
		if before := e.silence[other.ID]; before != nil && before.beat == s.beat {
			s.watched = before.watched + min(sincePulse, 2*pulseInterval, other.Lease/3)
		}
		watching[other.ID] = s
		if _, asked := gone[other.Process]; !asked {
			gone[other.Process] = e.store.Gone(other.Process)
		}
		if gone[other.Process] || s.watched >= other.Lease {
			t.evict(other)
		}
	}
	// A transaction that is rolled back and run again must not count its time twice.
	t.effects = append(t.effects, func() { e.silence = watching })
}

// evict takes a consumer's jobs, and says so once it has them all.
func (t *txn) evict(c store.Consumer) {
	if t.unregister(c.ID, rules.Lost); t.isRegistered(c.ID) {
		return
	}
	e := t.engine
	t.effects = append(t.effects, func() {
		e.trouble.warn(e.consumers, "a worker died or stopped responding; any jobs that it held were released", "host", c.Host, "pid", c.PID)
	})
	t.forgetIfUnused(c.Process)
}

// forgetIfUnused drops the proof of a process's death, unless some of its consumers have yet to be evicted by it.
func (t *txn) forgetIfUnused(process string) {
	if !slices.ContainsFunc(t.registered(), func(r store.Consumer) bool { return r.Process == process }) {
		t.forget = append(t.forget, process)
	}
}

func (t *txn) isRegistered(id int64) bool {
	_, found := slices.BinarySearchFunc(t.registered(), id, func(r store.Consumer, id int64) int { return cmp.Compare(r.ID, id) })
	return found
}

// unregister ends a consumer's leases and removes it. It returns the
// auto-delete queues that it was the last consumer of.
func (t *txn) unregister(id int64, event rules.Event) (doomed []string) {
	t.needAlone()
	t.flush()
	leases, err := t.LeasesOf(id)
	t.check(err)
	ids := make([]int64, len(leases))
	for i, held := range leases {
		ids[i] = held.ID
	}
	if t.release(ids, event) < len(ids) || t.err != nil {
		t.revise() // an application's transaction has locked one; a later pulse tries again
		return nil
	}
	for _, c := range t.registered() {
		for _, s := range c.Subscriptions {
			if c.ID == id && t.queue(s.Queue).AutoDelete && len(t.takers(s.Queue)) == 1 {
				doomed = append(doomed, s.Queue)
			}
		}
	}
	for _, name := range doomed {
		t.doom(name)
	}
	t.check(t.DeleteConsumer(id))
	t.reviseAndForget()
	return doomed
}
