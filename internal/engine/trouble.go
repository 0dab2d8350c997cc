package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/store"
)

const (
	stallAfter  = 5 * time.Second
	repeatAfter = 30 * time.Second
)

// trouble tells the workers' log, sparingly, that the database cannot be written.
type trouble struct {
	active      atomic.Bool
	maintainers atomic.Int64 // calls of Maintain

	mu            sync.Mutex
	since, toldAt time.Time
	warnedAt      map[string]time.Time
	logger        *slog.Logger
	unlogged      []slog.Record // logged outside Engine.mu, since a log handler may enqueue
}

// loggerFor returns nil in a process that does no background work, whose callers get the errors themselves.
func (t *trouble) loggerFor(consumers []*Consumer) *slog.Logger {
	switch {
	case len(consumers) > 0:
		return consumers[0].config.Logger
	case t.maintainers.Load() > 0:
		return slog.Default()
	}
	return nil
}

func (t *trouble) stalled(consumers []*Consumer) {
	t.note(consumers, stallAfter, "waiting for the database's write lock; another transaction holds it, or a process is frozen inside one")
}

func (t *trouble) failing(consumers []*Consumer, err error) {
	if errors.Is(err, store.ErrNewerFormat) { // nothing will retry; the consumers fail with it
		return
	}
	t.note(consumers, 0, "cannot write to the database; retrying", "error", err)
}

func (t *trouble) note(consumers []*Consumer, after time.Duration, message string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active.Store(true)
	if t.since.IsZero() {
		t.since = time.Now()
	}
	logger := t.loggerFor(consumers)
	if logger == nil || time.Since(t.since) < after || time.Since(t.toldAt) < repeatAfter {
		return
	}
	t.toldAt, t.logger = time.Now(), logger
	t.add(slog.LevelWarn, message, args...)
}

func (t *trouble) clear() {
	if !t.active.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.since.IsZero() && !t.toldAt.Before(t.since) {
		t.add(slog.LevelInfo, "the database can be written again", "after", time.Since(t.since).Round(time.Millisecond))
	}
	t.since = time.Time{}
}

func (t *trouble) add(level slog.Level, message string, args ...any) {
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.Add(args...)
	t.unlogged = append(t.unlogged, record)
}

// warn logs something that a transaction did, such as taking a dead worker's jobs.
func (t *trouble) warn(consumers []*Consumer, message string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if logger := t.loggerFor(consumers); logger != nil {
		t.active.Store(true)
		t.logger = logger
		t.add(slog.LevelWarn, message, args...)
	}
}

// once is warn for a problem that may come up at every pulse.
func (t *trouble) once(consumers []*Consumer, message, name string, err error) {
	t.mu.Lock()
	key := message + name
	due := time.Since(t.warnedAt[key]) > 20*repeatAfter
	if due {
		if t.warnedAt == nil {
			t.warnedAt = map[string]time.Time{}
		}
		t.warnedAt[key] = time.Now()
	}
	t.mu.Unlock()
	if due {
		t.warn(consumers, message, "name", name, "error", err)
	}
}

func (t *trouble) log() {
	if !t.active.Load() {
		return
	}
	t.mu.Lock()
	records, logger := t.unlogged, t.logger
	t.unlogged = nil
	t.active.Store(!t.since.IsZero())
	t.mu.Unlock()
	if len(records) == 0 {
		return
	}
	// The caller may still have the writer's role, which a handler that enqueues would wait for.
	go func() {
		for _, record := range records {
			if logger.Enabled(context.Background(), record.Level) {
				_ = logger.Handler().Handle(context.Background(), record) // as slog.Logger does
			}
		}
	}()
}
