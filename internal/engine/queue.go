package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Setting is a change to one of a queue's settings.
type Setting struct {
	Name, Value string // the value as text, to tell whether code has declared it before
	Apply       func(*store.QueueSettings)
}

// NoQueue is the error for a queue that does not exist.
func NoQueue(name string) error { return fmt.Errorf("queue %q: %w", name, ErrNotFound) }

// Configure creates a queue if need be, and changes the given settings. Code
// declares its settings at every start, so fromCode applies only those whose
// value differs from what code declared last: an operator's change then stays.
func (e *Engine) Configure(ctx context.Context, name string, settings []Setting, fromCode bool) error {
	var raised bool
	err := e.declare(ctx, name, func(t *txn) error {
		q, stored := t.storedQueue(name)
		before, declared := q.QueueSettings, map[string]string{}
		maps.Copy(declared, q.Declared)
		for _, s := range settings {
			if fromCode {
				declared[s.Name] = s.Value
			}
		}
		for _, s := range settings {
			if last, ok := q.Declared[s.Name]; !fromCode || !ok || last != declared[s.Name] {
				s.Apply(&q.QueueSettings)
			}
		}
		if err := rules.CheckQueue(q.QueueSettings); err != nil {
			return err
		}
		if stored && q.QueueSettings == before && maps.Equal(declared, q.Declared) {
			return nil
		}
		if q.Declared = declared; q.Rate != before.Rate || q.RatePeriod != before.RatePeriod {
			q.PacedTo = min(q.PacedTo, t.Now())
		}
		t.saveQueue(q)
		raised = before.KeyConcurrency > 0 && (q.KeyConcurrency == 0 || q.KeyConcurrency > before.KeyConcurrency)
		return nil
	})
	if err != nil || !raised {
		return err
	}
	return e.reopenLimits(ctx, name)
}

// declare is change for a declaration about a queue, which it first drops if that is abandoned.
// A process that has just started may have to watch the queue's consumers for a moment to know.
func (e *Engine) declare(ctx context.Context, queue string, apply func(*txn) error) error {
	errInDoubt := errors.New("in doubt")
	for patience := time.Now().Add(doubtLimit); ; {
		err := e.change(ctx, func(t *txn) error {
			if time.Now().Before(patience) && t.mayBeAbandoned(queue) {
				return errInDoubt
			}
			t.dropIfAbandoned(queue)
			return apply(t)
		})
		if !errors.Is(err, errInDoubt) {
			return err
		}
		if err := pause(ctx, pulseInterval/2); err != nil {
			return err
		}
	}
}

// doubtLimit keeps consumers whose connections come and go from holding up a declaration for ever.
const doubtLimit = 5 * time.Second

func (t *txn) mayBeAbandoned(name string) bool {
	doubter, ok := t.engine.store.(store.Doubter)
	return ok && t.queue(name).AutoDelete && slices.ContainsFunc(t.takers(name), func(c taker) bool {
		return c.Process != t.engine.process && doubter.InDoubt(c.Process)
	})
}

// dropIfAbandoned deletes an auto-delete queue whose consumers died with nobody
// watching. Left to the next pulse, that would undo what a restarted program declares.
func (t *txn) dropIfAbandoned(name string) {
	if !t.queue(name).AutoDelete {
		return
	}
	for _, c := range t.takers(name) {
		if c.Process != t.engine.process && t.engine.store.Gone(c.Process) {
			t.unregister(c.ID, rules.Lost)
			t.forgetIfUnused(c.Process)
		}
	}
}

func (t *txn) saveQueue(q store.Queue) {
	if t.err == nil {
		t.check(t.SaveQueue(q))
	}
	t.reviseAndForget()
}

// Pause stops claims from a queue, or starts them again.
func (e *Engine) Pause(ctx context.Context, name string, paused bool) error {
	return e.change(ctx, func(t *txn) error {
		q, stored := t.storedQueue(name)
		if !stored {
			return NoQueue(name)
		}
		q.Paused = paused
		t.saveQueue(q)
		return nil
	})
}

// DeleteQueue removes a queue with its settings, bindings and jobs. If it is
// interrupted, any process's upkeep finishes it.
func (e *Engine) DeleteQueue(ctx context.Context, name string) error {
	err := e.change(ctx, func(t *txn) error {
		if !t.queue(name).stored {
			return NoQueue(name)
		}
		t.doom(name)
		return nil
	})
	if err != nil {
		return err
	}
	for start := time.Now(); ; {
		if err := e.finishDeleting(ctx, name); !errors.Is(err, errBeingAcked) || time.Since(start) > lockLimit {
			return err
		}
		if err := pause(ctx, pulseInterval); err != nil {
			return err
		}
	}
}

var errBeingAcked = fmt.Errorf("%w: an open transaction has called AckIn on one of the queue's jobs; any worker finishes the deletion once it ends", store.ErrBusy)

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ended(ctx)
	}
}

// doom drops a queue's settings and bindings, and marks the jobs that it has now for deletion.
func (t *txn) doom(name string) {
	for exchange, bindings := range t.bindingsOf(name) {
		for _, b := range bindings {
			t.check(t.Unbind(exchange, b))
		}
	}
	t.flush()
	last, err := t.LastID()
	t.check(err)
	t.durable = true
	t.saveQueue(store.Queue{Name: name, DeleteBelow: last + 1})
}

// finishDeleting deletes a doomed queue's jobs in small transactions. The queue
// stays if it still has consumers, or has been given jobs, settings or bindings since.
func (e *Engine) finishDeleting(ctx context.Context, name string) error {
	errFinished := errors.New("finished")
	for {
		err := e.change(ctx, func(t *txn) error {
			q, _ := t.storedQueue(name)
			if q.DeleteBelow == 0 {
				return errFinished
			}
			lanes, err := t.Lanes([]string{name})
			t.check(err)
			ids, err := t.Find(store.Query{Lanes: append([]store.Lane{}, lanes...), States: store.States(), Below: q.DeleteBelow, Limit: batchSize})
			if t.check(err); len(ids) > 0 {
				jobs := t.lockRunning(t.load(ids))
				if len(jobs) == 0 {
					return errBeingAcked
				}
				t.remove(jobs)
				return nil
			}
			q.DeleteBelow = 0
			if t.counts(name).Total() > 0 || len(t.takers(name)) > 0 || q.QueueSettings != (store.QueueSettings{}) || len(t.bindingsOf(name)) > 0 {
				t.saveQueue(q)
			} else {
				t.check(t.DeleteQueue(name))
				t.reviseAndForget()
			}
			return nil
		})
		if errors.Is(err, errFinished) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
