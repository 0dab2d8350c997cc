package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

// writer is what lasts from one transaction to the next.
type writer struct {
	catalog  *catalog
	aloneFor int   // how many more transactions to begin alone, since a recent one had to be
	syncedID int64 // jobs up to this id are known to be on disk; guarded by Engine.mu
	failures int   // consumers' transactions that have failed in a row

	scratch struct { // reused, since they last one transaction
		moves []store.Move
		jobs  []store.Job
		tally tally
	}

	stock      map[int64]*stock // the lanes that consumers here take from
	stocked    int              // how many of those seem to have ready jobs
	resolvedAt int64            // the revision that subscriptions were resolved at
	served     uint64           // counts deliveries, to find whose turn it is
	nextDue    store.Time
	nextTick   store.Time
	lastPulse  time.Time
	pulseEvery time.Duration
	silence    map[int64]*silence
	locked     lockedDeliveries
	alarmAt    time.Time
	postponed  bool // a recent transaction left dependents for the next
}

// kick asks for a transaction on behalf of the consumers. e.mu is held.
func (e *Engine) kick() {
	e.kicked = true
	e.startWriter()
}

func (e *Engine) startWriter() {
	if !e.writing && e.hasWork() {
		e.writing = true
		e.wakeWriter <- struct{}{}
	}
}

func (e *Engine) hasWork() bool {
	return len(e.requests) > 0 || !e.closed && !e.resting && (e.kicked || len(e.settling) > 0)
}

// unlockAndLead gets the waiting work written. A caller who is on its own does
// the writing itself, which saves two switches between threads, unless it has
// a deadline that a stalled disk or server could make it miss.
func (e *Engine) unlockAndLead(ctx context.Context) {
	if _, hasDeadline := ctx.Deadline(); hasDeadline || e.writing || e.crowded || e.syncing || !e.hasWork() {
		e.startWriter()
		e.mu.Unlock()
		return
	}
	e.writing = true
	e.mu.Unlock()
	e.write(ctx, true)
}

// write takes one turn in the writer's role. It reports whether the caller
// still has the role; a guest never does, having passed it on.
func (e *Engine) write(ctx context.Context, guest bool) (again bool) {
	alone := e.gather(guest)
	var t *txn
	tx, err := e.store.Begin(ctx, alone)
	if err == nil {
		t = e.newTxn(tx, e.catalog)
		clear(e.scratch.tally)
		t.moves, t.tally = e.scratch.moves, e.scratch.tally
		t.take()
		t.run()
		e.recycle(t)
	}

	e.mu.Lock()
	switch {
	case t == nil && ctx.Err() != nil: // only the guest gave up
		e.failWaiting(store.ErrBusy)
	case t == nil:
		e.beginFailed(err)
	case t.err != nil:
		e.rolledBack(t)
	default:
		e.committed(t)
	}
	again = e.hasWork()
	switch {
	case !again:
		e.writing = false
		e.quiet.Broadcast()
	case guest:
		e.wakeWriter <- struct{}{}
	}
	startSync := len(e.unsynced) > 0 && !e.syncing
	e.syncing = e.syncing || startSync
	e.mu.Unlock()

	e.trouble.log()
	if t != nil && t.err == nil {
		if t.ring {
			e.store.Ring()
		}
		for _, process := range t.forget {
			e.store.Forget(process)
		}
	}
	if startSync && (!guest || e.sync()) {
		e.wakeSyncer <- struct{}{}
	}
	return again && !guest
}

func (e *Engine) recycle(t *txn) {
	e.scratch.tally = t.tally
	clear(e.scratch.jobs)
	if e.scratch.jobs, e.scratch.moves = e.scratch.jobs[:0], nil; cap(t.moves) <= 8*batchSize {
		e.scratch.moves = t.moves[:0]
	}
}

// gather lets callers that are ready to run join the transaction, and reports whether it must be alone.
func (e *Engine) gather(guest bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for waiting, yields := -1, 0; !guest && yields < 4 && waiting < len(e.requests)+len(e.settling); yields++ {
		waiting = len(e.requests) + len(e.settling)
		e.mu.Unlock()
		runtime.Gosched()
		e.mu.Lock()
	}
	return e.aloneFor > 0 || slices.ContainsFunc(e.requests, func(r *request) bool { return r.alone })
}

// take moves the waiting work into the transaction. Until now it could be withdrawn.
func (t *txn) take() {
	e := t.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.requests) > 0 && e.requests[0].solo {
		t.requests, e.requests = e.requests[:1:1], e.requests[1:]
		return
	}
	t.requests, e.requests = e.requests, nil
	if t.serving = !e.resting && !e.closed; t.serving {
		t.settling, e.settling = e.settling, nil
		t.consumers, t.keeping, t.syncedID = e.consumers, e.keepers > 0, e.syncedID
		t.rescan, t.ring, t.recheck = e.rescan, e.ring, e.joinedAcks
		e.kicked, e.rescan, e.ring, e.joinedAcks = false, false, false, false
	}
	e.crowded = len(t.requests)+len(t.settling) > 1
}

// run is one transaction from start to end.
func (t *txn) run() {
	defer t.Rollback()
	t.emptyInbox()
	if t.keeping {
		t.upkeep()
	}
	t.settleDeliveries()
	for _, r := range t.requests {
		r.err = r.apply(t)
	}
	// After a revision the subscriptions are out of date, and the next transaction follows at once.
	if len(t.consumers) > 0 && !t.revised {
		t.holdArrivals()
		t.cascade()
		t.dispatch()
	}
	t.cascade()
	t.decideRing()
	if t.err == nil {
		t.err = t.Commit(t.durable)
	}
}

// committed makes the transaction's effects on memory. e.mu is held.
func (e *Engine) committed(t *txn) {
	e.catalog = t.catalog
	if e.aloneFor = max(0, e.aloneFor-1); t.neededAlone && !slices.ContainsFunc(t.requests, func(r *request) bool { return r.alone }) {
		e.aloneFor = aloneStreak
	}
	for _, d := range t.claimed {
		d.consumer.track(d)
	}
	for _, d := range t.settling {
		d.consumer.untrack(d)
	}
	for _, effect := range t.effects {
		effect()
	}
	e.tally.add(t.tally)
	if (len(e.tally) > 0 || t.wrote && !t.durable) && !e.stragglerSet {
		e.stragglerSet = true
		e.straggler.Reset(time.Second)
	}
	if t.serving {
		e.failures = 0
		e.trouble.clear()
		e.hungry = slices.ContainsFunc(t.consumers, func(c *Consumer) bool { return c.room() > 0 })
		e.kicked = e.kicked || e.keepers > 0 && (t.unfinished || t.restocked != 0)
		e.setAlarm(t)
	} else {
		e.kicked = e.kicked || e.keepers > 0
	}
	// Answers stay in order, so one that needs no sync still waits behind one that does.
	if t.durable || e.syncing || len(e.unsynced) > 0 {
		e.unsynced = append(e.unsynced, t)
	} else {
		e.answer(t, nil)
	}
}

// aloneStreak saves a rollback for each transaction of a steady load that needs to be alone.
const aloneStreak = 16

var errNotAlone = errors.New("this needs a transaction that overlaps no other")

// rolledBack puts the transaction's work back to be tried again, each request
// by itself so that a bad one fails alone. e.mu is held.
func (e *Engine) rolledBack(t *txn) {
	e.catalog, e.resolvedAt = nil, 0
	for _, d := range t.claimed {
		d.charge(-1)
	}
	for _, d := range t.settling {
		d.charge(+1)
	}
	e.settling = append(t.settling, e.settling...)
	e.rescan, e.ring, e.kicked = true, true, true

	if errors.Is(t.err, errNotAlone) {
		e.aloneFor = aloneStreak
		e.requests = append(t.requests, e.requests...)
		return
	}
	if len(t.requests) == 0 {
		e.rest(t.err)
		return
	}
	if t.requests[0].solo || errors.Is(t.err, store.ErrOutcomeUnknown) {
		for _, r := range t.requests {
			r.finish(t.err)
		}
		return
	}
	for _, r := range t.requests {
		r.solo = true
	}
	e.requests = append(t.requests, e.requests...)
}

// beginFailed handles a database that is locked or unusable. e.mu is held.
func (e *Engine) beginFailed(err error) {
	e.failWaiting(err)
	switch {
	case errors.Is(err, store.ErrBusy):
		e.trouble.stalled(e.consumers)
	case errors.Is(err, store.ErrNewerFormat):
		for _, c := range e.consumers {
			c.failLocked(err)
		}
		fallthrough
	default:
		e.rest(err)
	}
}

// rest keeps consumers' work back for a while after a failure, such as a full disk.
func (e *Engine) rest(err error) {
	e.failures++
	e.resting, e.silence, e.alarmAt = true, nil, time.Time{}
	e.alarm.Reset(min(10*time.Millisecond<<min(e.failures, 10), time.Second))
	if e.failures > 1 {
		e.trouble.failing(e.consumers, err)
	}
}

func (e *Engine) onAlarm() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.resting = false
	e.kick()
}

// onRing is called when another process may have made work.
func (e *Engine) onRing() {
	e.mu.Lock()
	e.rescan = true
	if e.hungry || e.joinedAcks {
		e.kick()
	}
	e.mu.Unlock()
}
