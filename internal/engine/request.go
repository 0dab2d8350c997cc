package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

// request is one caller's part of a transaction.
type request struct {
	// apply may run again after a rollback. It returns an error only to refuse,
	// before it has written anything; the rest of the transaction then goes on.
	apply func(*txn) error
	alone bool // it is known to need a transaction that overlaps no other

	solo        bool // it was in a transaction that failed, and now tries by itself
	hasDeadline bool
	lockedOut   time.Time
	err         error
	done        chan struct{}
}

func (r *request) finish(err error) {
	r.err = err
	close(r.done)
}

// lockLimit is how long a caller with no deadline waits for a lock that does not move.
const lockLimit = 20 * time.Second

var errLockedOut = fmt.Errorf("%w: waited %v. If this program has a write transaction open, pass it with jobs.InTx or commit it first; "+
	"otherwise another process is holding one, or is frozen inside one", store.ErrBusy, lockLimit)

// change makes a durable change that is rare enough to run alone.
func (e *Engine) change(ctx context.Context, apply func(*txn) error) error {
	return e.submit(ctx, &request{alone: true, apply: func(t *txn) error {
		t.needAlone()
		t.durable = true
		t.flush()
		return apply(t)
	}})
}

// submit returns when the request is committed, or certainly will not be. After
// ErrOutcomeUnknown apply may still be running, so read nothing that it writes.
func (e *Engine) submit(ctx context.Context, r *request) error {
	if ctx.Err() != nil {
		return ended(ctx)
	}
	r.done = make(chan struct{})
	_, r.hasDeadline = ctx.Deadline()
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return store.ErrClosed
	}
	e.requests = append(e.requests, r)
	e.unlockAndLead(ctx)

	select {
	case <-r.done:
		return r.err
	default:
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return e.abandon(ctx, r)
	}
}

// abandon withdraws a request, or waits to learn its outcome if it is too late for that.
func (e *Engine) abandon(ctx context.Context, r *request) error {
	for patience := time.After(closePatience); ; {
		e.mu.Lock()
		i := slices.Index(e.requests, r)
		if i >= 0 {
			e.requests = slices.Delete(e.requests, i, i+1)
		}
		lockedOut := i >= 0 && !r.lockedOut.IsZero()
		e.mu.Unlock()
		switch {
		case lockedOut:
			return fmt.Errorf("%w: %w (if this program has a write transaction open, pass it with jobs.InTx)", ended(ctx), store.ErrBusy)
		case i >= 0:
			return ended(ctx)
		}
		select {
		case <-r.done:
			return r.err
		case <-time.After(10 * time.Millisecond): // a rollback may have put it back
		case <-patience:
			return fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, ended(ctx))
		}
	}
}

// ended returns an error that matches both the context's error and its cause.
func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// failWaiting answers the requests that cannot get a transaction. e.mu is held.
func (e *Engine) failWaiting(err error) {
	busy := errors.Is(err, store.ErrBusy) && !e.closed
	e.requests = slices.DeleteFunc(e.requests, func(r *request) bool {
		switch {
		case !busy:
			r.finish(err)
		case r.lockedOut.IsZero():
			r.lockedOut = time.Now()
			return false
		case r.hasDeadline || time.Since(r.lockedOut) < lockLimit:
			return false
		default:
			r.finish(errLockedOut)
		}
		return true
	})
}

// join runs apply inside the application's transaction.
func (e *Engine) join(ctx context.Context, applicationTx any, apply func(*txn) error) error {
	tx, err := e.store.Join(ctx, applicationTx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	t := e.newTxn(tx, e.joinedCatalog.Swap(nil))
	t.joined = true
	refused := apply(t)
	t.cascade()
	if t.err != nil {
		return t.err
	}
	if refused != nil {
		return refused
	}
	if err := tx.Commit(true); err != nil {
		return err
	}
	e.joinedCatalog.Store(t.catalog)

	// There is no hook for the application's commit, but this turn waits for its lock.
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tally.add(t.tally)
	e.rescan, e.ring = true, true
	e.kick()
	return nil
}
