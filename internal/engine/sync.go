package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// sync takes one turn in the syncer's role: one sync for every transaction
// that waits, while the writer goes on. It reports whether more are waiting.
func (e *Engine) sync() (again bool) {
	e.mu.Lock()
	waiting := e.unsynced
	e.unsynced = nil
	e.mu.Unlock()

	var err error
	if slices.ContainsFunc(waiting, func(t *txn) bool { return t.durable }) {
		if err = e.store.Sync(); err != nil {
			err = fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, err)
		}
	}

	defer e.trouble.log()
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		e.trouble.failing(e.consumers, err)
	}
	for _, t := range waiting {
		if !t.durable {
			e.answer(t, nil)
		} else if e.answer(t, err); err == nil {
			e.syncedID = max(e.syncedID, t.syncedID)
		}
	}
	if e.syncing = len(e.unsynced) > 0; !e.syncing {
		e.quiet.Broadcast()
	}
	return e.syncing
}

// answer tells a committed transaction's callers and consumers. e.mu is held.
func (e *Engine) answer(t *txn, syncErr error) {
	for _, d := range t.claimed {
		if syncErr != nil && !d.consumer.config.NoAck {
			d.end(rules.Outcome{Event: rules.Returned})
			e.resting = true // claiming it again at once would only spin
			e.alarm.Reset(pulseInterval)
		} else {
			d.consumer.offer(d)
		}
	}
	for _, d := range t.settling {
		d.finish(syncErr)
	}
	for _, r := range t.requests {
		if r.err == nil {
			r.err = syncErr
		}
		r.finish(r.err)
	}
	if len(e.settling) > 0 {
		e.startWriter()
	}
}

// onStraggler puts on disk, about a second late, the commits that did not wait for it.
func (e *Engine) onStraggler() {
	e.mu.Lock()
	e.stragglerSet = false
	e.mu.Unlock()
	if e.change(context.Background(), saveHistory(false)) != nil {
		_ = e.store.Sync() // needs no lock; if it fails too, the next durable commit reports that
	}
}
