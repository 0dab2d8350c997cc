// Package engine applies Warren's rules to a store.
//
// Each open store has one Engine, and each Engine one writer. The writer merges
// whatever is waiting into one transaction (writer.go): upkeep, acks, callers'
// requests, and then claims for every consumer with room. Callers get their
// answers after the commit, and after a sync if they need one (sync.go).
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/store"
)

// Engine is the one writer of a process, with the consumers that it feeds.
type Engine struct {
	store   store.Store
	process string // this process's name in the database

	mu         sync.Mutex
	requests   []*request
	settling   []*Delivery // acks and nacks that are not yet committed
	kicked     bool        // consumers need a transaction even if nobody else does
	rescan     bool        // another process may have made work
	ring       bool        // a joined transaction may have made work for another process
	joinedAcks bool        // a joined transaction may have ended a manual consumer's delivery
	hungry     bool        // some consumer had room at the end of the last transaction
	writing    bool        // someone has the writer's role
	crowded    bool        // the last transaction had several callers
	unsynced   []*txn      // committed, and waiting for the disk
	syncing    bool        // someone has the syncer's role
	consumers  []*Consumer // replaced, never changed in place
	keepers    int         // consumers and calls of Maintain
	resting    bool        // consumers' work failed, and waits for the alarm
	tally      tally
	closed     bool
	quiet      sync.Cond // signalled when a role is given up

	writer // belongs to whoever has the writer's role

	closing       atomic.Bool // Close has begun, and may have missed a consumer that starts now
	joinedCatalog atomic.Pointer[catalog]
	presence      presence
	trouble       trouble

	wakeWriter, wakeSyncer chan struct{}
	stopped                chan struct{}
	alarm                  *time.Timer // the next pulse, due job or rate
	straggler              *time.Timer // syncs what no caller waited for
	stragglerSet           bool
	goroutines             sync.WaitGroup
}

// For returns the store's engine, starting it on first use. Closing the store stops it.
func For(s store.Store) *Engine {
	return s.Attach(func() io.Closer { return start(s) }).(*Engine)
}

func start(s store.Store) *Engine {
	e := &Engine{store: s, process: rand.Text(), wakeWriter: make(chan struct{}, 1), wakeSyncer: make(chan struct{}, 1)}
	e.stopped = make(chan struct{})
	e.quiet.L = &e.mu
	e.alarm = time.AfterFunc(time.Hour, e.onAlarm)
	e.straggler = time.AfterFunc(time.Hour, e.onStraggler)
	e.alarm.Stop()
	e.straggler.Stop()
	e.goroutines.Go(func() {
		for range e.wakeWriter {
			for e.write(context.Background(), false) {
			}
		}
	})
	e.goroutines.Go(func() {
		for range e.wakeSyncer {
			for e.sync() {
			}
		}
	})
	return e
}

// closePatience bounds each wait for the database while closing.
const closePatience = 2 * time.Second

// Close finishes what is under way and stops the engine. The store calls it.
func (e *Engine) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	e.closing.Store(true)
	e.mu.Lock()
	consumers, untold := slices.Clone(e.consumers), len(e.tally) > 0 || e.ring
	e.mu.Unlock()
	for _, c := range consumers {
		c.fail(store.ErrClosed)
		_ = c.Close(ctx) // its jobs come back when its lease ends
	}
	err := e.presence.close()
	if untold {
		_ = e.submit(ctx, &request{apply: saveHistory(false), alone: true}) // only charts are at stake
	}

	e.mu.Lock()
	e.closed = true
	for e.writing || e.syncing {
		e.quiet.Wait()
	}
	for _, d := range slices.Concat(e.settling, e.locked.waiting) {
		d.tell(store.ErrClosed)
	}
	e.mu.Unlock()
	e.alarm.Stop()
	e.straggler.Stop()
	close(e.stopped)
	close(e.wakeWriter)
	close(e.wakeSyncer)
	e.goroutines.Wait()
	return err
}

// The errors that callers can tell apart. Package jobs documents them.
var (
	ErrNotFound     = errors.New("not found")
	ErrConflict     = errors.New("conflict")
	ErrQueueFull    = errors.New("the queue is full")
	ErrUnroutable   = errors.New("no binding matches")
	ErrLeaseLost    = errors.New("the lease on the job was lost, and another worker may have it")
	ErrCancelled    = errors.New("the job was cancelled")
	ErrShutdown     = errors.New("the worker is shutting down")
	ErrSettled      = errors.New("the delivery was already acked or nacked")
	ErrConsumerDone = errors.New("the consumer is closed")
)
