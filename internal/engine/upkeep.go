package engine

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/warren-queue/warren/store"
)

// pulseInterval is how often a process with consumers looks for what no ring told it of.
const pulseInterval = 250 * time.Millisecond

// upkeep does whatever has fallen due. It needs no leader, since every step
// reads and writes in one transaction.
func (t *txn) upkeep() {
	e := t.engine
	start := time.Now()
	sincePulse := start.Sub(e.lastPulse)
	pulse := sincePulse >= e.pulseEvery
	if e.resolvedAt != t.Revision() {
		t.resolve()
		t.recheck, t.rescan = true, true
		e.pulseEvery = pulseInterval
		for _, c := range t.registered() {
			e.pulseEvery = min(e.pulseEvery, c.Lease/4)
		}
	} else if pulse || t.rescan {
		t.rescanStock()
	}
	if pulse || t.rescan {
		var err error
		e.nextDue, e.nextTick, err = t.NextDue()
		t.check(err)
	}
	for _, c := range t.consumers {
		if beat := age(c.beatAt, start) >= c.config.Lease/4; beat || t.recheck {
			t.renew(c, beat, start)
		}
	}
	if pulse {
		t.reap(sincePulse)
		t.effects = append(t.effects, func() { e.lastPulse = start })
	}
	if pulse || e.postponed {
		t.resumeEndings()
	}
	if e.nextDue <= t.Now() {
		t.promoteDue()
	}
	if e.nextTick <= t.Now() {
		t.tick()
	}
}

// promoteDue moves on the scheduled jobs whose time has come.
func (t *txn) promoteDue() {
	t.flush()
	ids, err := t.Due(t.Now(), batchSize)
	if t.check(err); len(ids) > 0 {
		t.needAlone()
	}
	for _, job := range t.load(ids) {
		t.advance(job, 0)
	}
	t.flush()
	t.engine.nextDue, _, err = t.NextDue()
	t.check(err)
}

// expect notes that a job has been scheduled.
func (t *txn) expect(at store.Time) {
	if t.joined {
		return
	}
	t.engine.nextDue = min(t.engine.nextDue, at)
	t.ring = t.ring || at.Sub(t.Now()) < pulseInterval
}

func (t *txn) wakeAfter(wait time.Duration) {
	if wait = max(wait, 1); t.wakeIn == 0 || wait < t.wakeIn {
		t.wakeIn = wait
	}
}

// setAlarm arranges the next transaction that no caller asks for. e.mu is held.
func (e *Engine) setAlarm(t *txn) {
	if e.keepers == 0 || e.resting {
		return
	}
	now := time.Now()
	t.wakeAfter(e.pulseEvery - now.Sub(e.lastPulse))
	t.wakeAfter(min(e.nextDue, e.nextTick).Sub(t.Now()))
	if at := now.Add(t.wakeIn); !e.alarmAt.After(now) || at.Before(e.alarmAt.Add(-100*time.Microsecond)) {
		e.alarmAt = at
		e.alarm.Reset(t.wakeIn)
	}
}

// presence is what runs while a process has consumers or calls Maintain.
type presence struct {
	mu       sync.Mutex
	users    int
	listener io.Closer
	stop     context.CancelFunc
	sweeper  sync.WaitGroup
	closed   bool
}

// keep starts the upkeep, if it is not running, until a matching unkeep.
func (e *Engine) keep() (err error) {
	p := &e.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return store.ErrClosed
	}
	if p.users == 0 {
		if p.listener, err = e.store.Listen(e.process, e.onRing); err != nil {
			return err
		}
		var ctx context.Context
		ctx, p.stop = context.WithCancel(context.Background())
		p.sweeper.Go(func() { e.sweep(ctx) })
	}
	p.users++
	e.mu.Lock()
	defer e.mu.Unlock()
	e.keepers, e.rescan = p.users, true
	e.kick()
	return nil
}

func (e *Engine) unkeep() error {
	p := &e.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users--
	e.mu.Lock()
	e.keepers = p.users
	e.mu.Unlock()
	if p.users > 0 {
		return nil
	}
	return p.halt()
}

func (p *presence) halt() error {
	listener := p.listener
	if p.listener = nil; listener == nil {
		return nil
	}
	p.stop()
	p.sweeper.Wait()
	return listener.Close()
}

func (p *presence) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return p.halt()
}

// Maintain does the upkeep that consumers do, without consuming, until ctx ends.
func (e *Engine) Maintain(ctx context.Context) (err error) {
	e.trouble.maintainers.Add(1)
	defer e.trouble.maintainers.Add(-1)
	if err := e.keep(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-e.stopped:
		err = store.ErrClosed
	}
	return errors.Join(err, e.unkeep())
}
