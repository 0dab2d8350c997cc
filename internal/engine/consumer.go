package engine

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// ConsumerConfig describes a consumer. Every field that has a default is set already.
type ConsumerConfig struct {
	Name          string
	Subscriptions []Subscription
	Prefetch      int
	MaxBytes      int
	// Slots is how many deliveries the caller works on at once. Zero means that
	// it is unknown, and only a waiting call of Next counts as a free slot.
	Slots  int
	Lease  time.Duration
	NoAck  bool
	Base   context.Context // the parent of each delivery's context
	Logger *slog.Logger
	// Settled, if set, is told the outcome of each delivery. It must not block or call the engine.
	Settled func(d *Delivery, verdict store.State, err error)
}

// Subscription is what a consumer takes from one queue.
type Subscription struct {
	Queue string
	// Kinds has the policy of each kind that is taken. The kind "" stands for all others.
	Kinds           map[string]store.Policy
	Prefetch, Slots int
}

// Consumer holds leases on jobs and hands them out. Both the worker pool and manual consuming use it.
type Consumer struct {
	engine        *Engine
	config        ConsumerConfig
	subscriptions []*subscription
	runnable      chan *Delivery // has room for every delivery held
	stuck         atomic.Int64   // handlers that still run after their delivery was settled
	stopping      atomic.Bool
	revivals      atomic.Int64

	// Belongs to the writer.
	id                    int64
	held, bytes, suspects int
	turn                  int
	servedAt              uint64

	// Guarded by Engine.mu.
	oldest, newest    *Delivery // the deliveries held, as a list
	waiters           int       // calls of Next that are blocked
	untaken           int       // deliveries held that Next has not returned
	starved           bool      // a job is waiting for a call of Next
	beatAt            time.Time // the last heartbeat; only the writer changes it
	changed           chan struct{}
	err               error
	closing, detached bool
}

type subscription struct {
	Subscription
	consumer *Consumer
	stuck    atomic.Int64

	// Belongs to the writer.
	queue *queue
	lanes []*stock // none while the queue is paused or this consumer stands by
	held  int
	bytes int

	// Guarded by Engine.mu.
	admitted int         // deliveries that are runnable or running
	overflow []*Delivery // those that wait for one of this queue's slots
}

func (s *subscription) takes(kind string) bool {
	_, named := s.Kinds[kind]
	_, all := s.Kinds[""]
	return named || all
}

func (s *subscription) policy(kind string) store.Policy {
	if policy, named := s.Kinds[kind]; named {
		return policy
	}
	return s.Kinds[""]
}

func (c *Consumer) room() int {
	if c.stopping.Load() || c.bytes >= c.config.MaxBytes {
		return 0
	}
	return c.config.Prefetch - c.held - int(c.stuck.Load())
}

func (s *subscription) room() int {
	if c := s.consumer; len(c.subscriptions) > 1 && s.bytes > c.config.MaxBytes/2 {
		return 0 // so that a hung queue of large jobs stops no other
	}
	return s.Prefetch - s.held - int(s.stuck.Load())
}

func (s *subscription) hasSlot() bool { return s.Slots == 0 || s.held+int(s.stuck.Load()) < s.Slots }

func (c *Consumer) hasSlot() bool {
	busy := c.held + int(c.stuck.Load())
	for i := 0; i < len(c.subscriptions) && busy >= c.config.Slots; i++ {
		s := c.subscriptions[i]
		busy -= max(0, s.held+int(s.stuck.Load())-s.Slots) // these wait for a slot of their own queue
	}
	return busy < c.config.Slots
}

// canStart reports whether one more job would start at once.
func (s *subscription) canStart(t *txn) bool {
	c := s.consumer
	if c.config.Slots > 0 {
		return s.hasSlot() && c.hasSlot()
	}
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	free := c.waiters - c.untaken
	for _, d := range t.claimed {
		free -= btoi(d.consumer == c)
	}
	c.starved = c.starved || free <= 0
	return free > 0
}

// Consume registers a consumer. From then on the engine keeps it supplied.
func (e *Engine) Consume(ctx context.Context, config ConsumerConfig) (*Consumer, error) {
	c := &Consumer{engine: e, config: config, runnable: make(chan *Delivery, config.Prefetch), changed: make(chan struct{})}
	for _, s := range config.Subscriptions {
		c.subscriptions = append(c.subscriptions, &subscription{Subscription: s, consumer: c})
	}
	if err := e.keep(); err != nil {
		return nil, err
	}
	err := e.change(ctx, func(t *txn) error {
		if e.closing.Load() {
			return store.ErrClosed
		}
		t.register(c)
		t.effects = append(t.effects, func() {
			if !c.closing {
				e.consumers = append(slices.Clip(e.consumers), c)
			}
		})
		return nil
	})
	if err != nil {
		e.mu.Lock()
		c.closing = true
		e.mu.Unlock()
		return nil, errors.Join(err, c.detach())
	}
	if e.closing.Load() {
		ctx, cancel := context.WithTimeout(ctx, closePatience)
		defer cancel()
		_ = c.Close(ctx) // another process removes it otherwise, when its lease ends
		return nil, store.ErrClosed
	}
	return c, nil
}

func (t *txn) register(c *Consumer) {
	host, _ := os.Hostname() // only for display
	record := store.Consumer{
		Process: t.engine.process, Name: c.config.Name, Host: host, PID: os.Getpid(), Started: t.Now(),
		Lease: c.config.Lease, Concurrency: c.config.Slots, Prefetch: c.config.Prefetch,
	}
	for _, sub := range c.subscriptions {
		t.ensureQueue(sub.Queue)
		s := store.Subscription{Queue: sub.Queue}
		for kind := range sub.Kinds {
			if !sub.takes("") {
				s.Kinds = append(s.Kinds, kind)
			}
		}
		slices.Sort(s.Kinds)
		record.Subscriptions = append(record.Subscriptions, s)
	}
	if t.reviseAndForget(); t.err != nil {
		return
	}
	id, err := t.AddConsumer(record)
	t.check(err)
	at := time.Now()
	t.effects = append(t.effects, func() {
		c.id = id
		c.confirm(at)
	})
}

// confirm notes a heartbeat that was written at or after at. e.mu is held.
func (c *Consumer) confirm(at time.Time) {
	c.beatAt = at
	c.announce()
}

func (c *Consumer) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// await waits until done reports true. e.mu is held, and released while waiting.
func (c *Consumer) await(ctx context.Context, done func() bool) error {
	for !done() {
		changed := c.changed
		c.engine.mu.Unlock()
		select {
		case <-changed:
			c.engine.mu.Lock()
		case <-ctx.Done():
			c.engine.mu.Lock()
			return ended(ctx)
		}
	}
	return nil
}

// Stop ends claiming, and gives back the jobs that have not started.
func (c *Consumer) Stop() { c.fail(ErrConsumerDone) }

func (c *Consumer) fail(err error) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.failLocked(err)
}

func (c *Consumer) failLocked(err error) {
	if c.stopping.Swap(true) {
		return
	}
	c.err = err
	c.announce()
	if c.config.NoAck { // its jobs are done already, so Next may still hand them out
		return
	}
	close(c.runnable)
	for d := c.oldest; d != nil; d = d.next {
		if d.stage == offered {
			d.end(rules.Outcome{Event: rules.Returned})
		}
	}
	c.engine.startWriter()
}

// Interrupt ends the context of every job that has started.
func (c *Consumer) Interrupt() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	for d := c.oldest; d != nil; d = d.next {
		d.interrupt(ErrShutdown)
	}
}

// Close gives back every job that is held, with its attempt refunded, and leaves the database.
// If ctx ends first, the remaining jobs come back when the lease ends.
func (c *Consumer) Close(ctx context.Context) error {
	e := c.engine
	c.Stop()
	c.Interrupt()
	e.mu.Lock()
	if c.closing {
		e.mu.Unlock()
		return nil
	}
	c.closing = true
	for d := c.oldest; d != nil; d = d.next {
		if d.stage == started {
			d.end(rules.Outcome{Event: rules.Interrupted})
		}
	}
	e.startWriter()
	err := c.await(ctx, func() bool { return c.oldest == nil || c.config.NoAck || errors.Is(c.err, store.ErrNewerFormat) })
	e.mu.Unlock()

	if err == nil {
		err = c.leave(ctx)
	}
	return errors.Join(err, c.detach())
}

// leave removes the consumer from the database, with the auto-delete queues that it was the last to use.
func (c *Consumer) leave(ctx context.Context) error {
	e := c.engine
	var doomed []string
	err := e.change(ctx, func(t *txn) error {
		doomed = t.unregister(c.id, rules.Returned)
		t.effects = append(t.effects, c.leaveLocked)
		return nil
	})
	if err != nil {
		return err
	}
	for _, name := range doomed {
		_ = e.finishDeleting(ctx, name) // whoever does the upkeep next finishes it otherwise
	}
	return nil
}

func (c *Consumer) leaveLocked() {
	c.engine.consumers = slices.DeleteFunc(slices.Clone(c.engine.consumers), func(other *Consumer) bool { return other == c })
}

func (c *Consumer) detach() error {
	c.engine.mu.Lock()
	c.leaveLocked()
	if c.config.NoAck {
		close(c.runnable)
		c.detached = true
	}
	c.engine.mu.Unlock()
	return c.engine.unkeep()
}

// Idle reports whether nothing that the consumer could run is ready, running or waiting to retry.
func (c *Consumer) Idle(ctx context.Context) (idle bool, err error) {
	c.engine.mu.Lock()
	idle = c.oldest == nil
	c.engine.mu.Unlock()
	if !idle {
		return false, nil
	}
	err = c.engine.store.Read(ctx, func(r store.Reader) error {
		due, err := r.Due(r.Now(), 1)
		postponed, postponedErr := r.GatesUnder(endedPrefix)
		idle, err = len(due)+len(postponed) == 0, errors.Join(err, postponedErr)
		for _, sub := range c.subscriptions {
			if idle && err == nil {
				idle, err = sub.idle(r)
			}
		}
		return err
	})
	return idle && err == nil, err
}

func (s *subscription) idle(r store.Reader) (bool, error) {
	queues, err := r.Queues([]string{s.Queue})
	if err != nil || len(queues) == 0 || queues[0].Paused {
		return true, err
	}
	lanes, err := r.Lanes([]string{s.Queue})
	for _, l := range lanes {
		if !s.takes(l.Kind) {
			continue
		}
		if retrying, err := r.Retrying(l.ID); err != nil || retrying || l.Counts[store.Ready]+l.Counts[store.Running] > 0 {
			return false, err
		}
	}
	return true, err
}
