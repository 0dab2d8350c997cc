package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Delivery is one lease on one job.
type Delivery struct {
	Job         *store.Job
	Queue, Kind string
	Policy      store.Policy
	Context     context.Context // ends when the job is cancelled, lost, interrupted or settled

	consumer *Consumer
	sub      *subscription
	size     int
	suspect  bool // only the writer changes it, with Engine.mu held

	// Guarded by Engine.mu until the stage is settled, and then the writer's.
	stage      stage
	admitted   bool        // it has one of its queue's slots
	joined     atomic.Bool // it was acked in a transaction that may not have committed
	prev, next *Delivery
	cancel     context.CancelCauseFunc
	stopped    error // why it must not start
	result     []byte
	outcome    rules.Outcome
	verdict    store.State
	err        error
	waiter     *waiter    // if someone waits for the commit
	startedAt  *time.Time // of a suspect
	lockedAt   store.Time // when its lease was first found locked
}

type stage uint8

const (
	claimed stage = iota // committed, and perhaps waiting for a sync
	offered              // waiting for Next
	started
	settled
)

// charge counts the delivery against its consumer's prefetch, or with -1 gives that back.
func (d *Delivery) charge(n int) {
	c := d.consumer
	c.held, c.bytes, c.suspects = c.held+n, c.bytes+n*d.size, c.suspects+n*btoi(d.suspect)
	d.sub.held, d.sub.bytes = d.sub.held+n, d.sub.bytes+n*d.size
}

func (c *Consumer) track(d *Delivery) {
	if d.prev = c.newest; d.prev != nil {
		d.prev.next = d
	} else {
		c.oldest = d
	}
	c.newest = d
	c.untaken++
}

func (c *Consumer) untrack(d *Delivery) {
	if d.prev != nil {
		d.prev.next = d.next
	} else {
		c.oldest = d.next
	}
	if d.next != nil {
		d.next.prev = d.prev
	} else {
		c.newest = d.prev
	}
	if d.prev, d.next = nil, nil; c.oldest == nil && c.closing {
		c.announce()
	}
}

// offer makes a claimed delivery available to Next. e.mu is held.
func (c *Consumer) offer(d *Delivery) {
	d.stage = offered
	switch {
	case c.detached || c.stopping.Load() && !c.config.NoAck:
		d.end(rules.Outcome{Event: rules.Returned})
	case d.sub.Slots > 0 && d.sub.admitted >= d.sub.Slots:
		d.sub.overflow = append(d.sub.overflow, d)
	default:
		d.admitted = true
		d.sub.admitted++
		c.runnable <- d
	}
}

// vacate gives one of the queue's slots to the next delivery that waits for one.
func (s *subscription) vacate() {
	if s.admitted--; len(s.overflow) > 0 && !s.consumer.stopping.Load() {
		next := s.overflow[0]
		s.overflow[0], s.overflow = nil, s.overflow[1:]
		s.consumer.offer(next)
	}
}

// Next waits for a job. After Stop it returns ErrConsumerDone, or the error that stopped the consumer.
func (c *Consumer) Next(ctx context.Context) (*Delivery, error) {
	e := c.engine
	for {
		d, err := c.receive(ctx)
		e.mu.Lock()
		if c.config.Slots == 0 {
			c.waiters--
		}
		if d != nil {
			d, err = c.begin(ctx, d)
		} else if err == nil {
			err = c.err
		}
		e.mu.Unlock()
		if d != nil || err != nil {
			return d, err
		}
	}
}

func (c *Consumer) receive(ctx context.Context) (*Delivery, error) {
	if e := c.engine; c.config.Slots == 0 {
		e.mu.Lock()
		if c.waiters++; c.starved {
			c.starved = false
			e.kick()
		}
		e.mu.Unlock()
	}
	if ctx.Done() == nil {
		return <-c.runnable, nil
	}
	if ctx.Err() != nil {
		return nil, ended(ctx)
	}
	select {
	case d := <-c.runnable:
		return d, nil
	default:
	}
	select {
	case d := <-c.runnable:
		return d, nil
	case <-ctx.Done():
		return nil, ended(ctx)
	}
}

// begin starts a delivery, or returns nil if it must not start. e.mu is held.
func (c *Consumer) begin(ctx context.Context, d *Delivery) (*Delivery, error) {
	var err error
	if !c.config.NoAck && !c.leaseIsGood() { // this process was frozen, and its jobs may have been taken
		c.engine.kick()
		err = c.await(ctx, func() bool { return c.leaseIsGood() || c.stopping.Load() })
	}
	if d.stage == settled {
		return nil, err
	}
	if err != nil || d.stopped != nil {
		d.end(rules.Outcome{Event: rules.Returned})
		c.engine.startWriter()
		return nil, err
	}
	if c.untaken--; d.suspect {
		now := time.Now()
		d.startedAt = &now
	}
	if d.stage = started; c.config.NoAck {
		d.Context = c.config.Base
		d.end(rules.Outcome{Event: rules.Succeeded})
		c.engine.startWriter()
	} else {
		d.Context, d.cancel = context.WithCancelCause(c.config.Base)
	}
	return d, nil
}

func (c *Consumer) leaseIsGood() bool { return age(c.beatAt, time.Now()) < c.config.Lease }

// age asks both clocks, since the monotonic one may stop while the machine sleeps.
func age(then, now time.Time) time.Duration { return max(now.Sub(then), now.Round(0).Sub(then)) }

// interrupt ends a started job's context, or keeps one from starting. e.mu is held.
func (d *Delivery) interrupt(cause error) {
	if d.stage == started {
		d.cancel(cause)
	} else if d.stage < started && !d.consumer.config.NoAck {
		d.stopped = cause
	}
}

// end queues the delivery for the writer. e.mu is held.
func (d *Delivery) end(outcome rules.Outcome) {
	if d.stage < started {
		d.consumer.untaken--
	}
	d.stage, d.outcome = settled, outcome
	d.consumer.engine.settling = append(d.consumer.engine.settling, d)
	if d.admitted {
		d.admitted = false
		d.sub.vacate()
	}
}

// finish reports the committed outcome. e.mu is held.
func (d *Delivery) finish(syncErr error) {
	d.err = cmp.Or(d.err, syncErr)
	if settled := d.consumer.config.Settled; settled != nil {
		settled(d, d.verdict, d.err)
	}
	d.tell(d.err)
	if d.cancel != nil {
		d.cancel(ErrSettled)
	}
}

// Outcome is how the delivery ended. It is valid in ConsumerConfig.Settled.
func (d *Delivery) Outcome() rules.Outcome { return d.outcome }

// AckedIn reports whether AckIn was called, in which case that transaction may decide the verdict.
func (d *Delivery) AckedIn() bool { return d.joined.Load() }

// Settle ends the delivery without waiting for the commit, which is retried until it succeeds.
func (d *Delivery) Settle(outcome rules.Outcome) {
	e := d.consumer.engine
	e.mu.Lock()
	if d.stage == started {
		d.end(outcome)
	}
	if d.consumer.untaken > 0 { // the caller has other work to get on with
		e.startWriter()
		e.mu.Unlock()
		return
	}
	e.unlockAndLead(context.Background())
}

// Abandon is Settle for a handler that has not returned. Its slot stays taken until returned is called.
func (d *Delivery) Abandon(outcome rules.Outcome) (returned func()) {
	c, e := d.consumer, d.consumer.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if d.stage != started {
		return func() {}
	}
	c.stuck.Add(1)
	d.sub.stuck.Add(1)
	d.admitted = false
	d.end(outcome)
	e.startWriter()
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		c.stuck.Add(-1)
		d.sub.stuck.Add(-1)
		d.sub.vacate()
		e.kick()
	}
}

// SettleAndWait ends the delivery, and with earlier every older one that has
// started, in one commit. If ctx ends first the commit still follows.
func (d *Delivery) SettleAndWait(ctx context.Context, outcome rules.Outcome, earlier bool) error {
	c, e := d.consumer, d.consumer.engine
	e.mu.Lock()
	if d.stage != started {
		err := cmp.Or(d.stopped, ErrSettled)
		if d.outcome.Event == rules.Interrupted {
			err = ErrConsumerDone
		}
		e.mu.Unlock()
		return err
	}
	if e.closed {
		e.mu.Unlock()
		return store.ErrClosed
	}
	w := &waiter{done: make(chan struct{})}
	for older := c.oldest; earlier && older != d; older = older.next {
		if older.stage == started {
			w.await(older, outcome)
		}
	}
	w.await(d, outcome)
	if w.joined { // the caller's own transaction may hold the database's one write lock
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, lockLimit, errLockedOut)
		defer cancel()
	}
	e.unlockAndLead(ctx)

	if ctx.Done() == nil { // as usual, and cheaper than a select
		<-w.done
		return w.err
	}
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	select {
	case <-w.done:
		return w.err
	default:
		return fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, ended(ctx))
	}
}

// waiter is a call of SettleAndWait. It is guarded by Engine.mu until done is closed.
type waiter struct {
	pending int
	joined  bool // one of its deliveries was acked in a transaction
	err     error
	done    chan struct{}
}

func (w *waiter) await(d *Delivery, outcome rules.Outcome) {
	w.pending++
	w.joined, d.waiter = w.joined || d.joined.Load(), w
	d.end(outcome)
}

// tell answers whoever waits for the delivery, once. e.mu is held.
func (d *Delivery) tell(err error) {
	w := d.waiter
	if d.waiter = nil; w == nil {
		return
	}
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("job %d: %w", d.Job.ID, err)
	}
	if w.pending--; w.pending == 0 {
		close(w.done)
	}
}
