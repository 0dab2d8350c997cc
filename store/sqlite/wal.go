package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

const (
	// checkpointBytes is how much log builds up before it is copied into the database.
	checkpointBytes = 4 << 20
	// logLimit is the size at which a writer waits for readers so that the log can start over.
	logLimit = 64 << 20
	// checkEvery spares most commits a look at the files.
	checkEvery = 50 * time.Millisecond
	// syncAheadAfter is how many commits may pass with no sync before one is started in the background.
	syncAheadAfter = 64
)

// writeAheadLog syncs SQLite's log, which is all that synchronous=FULL adds to
// NORMAL. Doing it here, after the commit, lets the next transaction of any
// process run while the disk works. SQLite holds no locks on this file, so
// unlike the database it is safe to open.
type writeAheadLog struct {
	file    *os.File // nil on a VFS
	sync    func() error
	checked time.Time
	located time.Time // when the files were last seen in their place

	// One sync runs at a time, since the kernel reports a failure to only one of those that overlap.
	turn     chan struct{}
	suspect  bool  // a sync failed, so the kernel may have dropped what it could not write
	untold   error // the failure of a sync that nobody waited for
	unsynced atomic.Int64
}

func openLog(f file) (*writeAheadLog, error) {
	if f.vfs != nil {
		return &writeAheadLog{sync: f.vfs.SyncLog, turn: make(chan struct{}, 1)}, nil
	}
	log, err := os.OpenFile(f.path+"-wal", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &writeAheadLog{file: log, sync: func() error { return syncData(log) }, turn: make(chan struct{}, 1)}, nil
}

// Sync implements store.Store.
func (db *DB) Sync() error {
	l := db.log
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	err := cmp.Or(l.untold, db.syncInTurn())
	l.untold = nil
	return err
}

// syncAhead writes the log out beside a writer that waits for no sync, which
// would otherwise stand still at each checkpoint while all of it is written.
func (db *DB) syncAhead() {
	l := db.log
	if l.file == nil || l.unsynced.Add(1) < syncAheadAfter {
		return
	}
	select {
	case l.turn <- struct{}{}:
		go func() {
			l.untold = cmp.Or(l.untold, db.syncInTurn())
			<-l.turn
		}()
	default:
	}
}

func (db *DB) syncInTurn() error {
	l := db.log
	if l.unsynced.Store(0); db.closed.Load() {
		return store.ErrClosed
	}
	if l.suspect {
		return db.abandonLog()
	}
	if err := l.sync(); err != nil {
		l.suspect = true
		_ = db.abandonLog() // now, since a process that starts later is not told; failing that, at the next sync
		return fmt.Errorf("sync the database: %w", err)
	}
	return nil
}

// abandonLog starts a new log, because recovery stops at a hole and would miss every later commit.
func (db *DB) abandonLog() error {
	db.writer.mu.Lock()
	err := store.ErrClosed
	if !db.closed.Load() {
		err = db.writer.emptyLog(context.Background(), time.Second)
	}
	db.writer.mu.Unlock()
	if err == nil {
		err = db.log.sync()
	}
	if db.log.suspect = err != nil; err != nil {
		return fmt.Errorf("recover from a failed sync: %w", err)
	}
	return nil
}

var errMoved = errors.New("the database's files were deleted, moved or replaced while it was open; stop every process that uses it, and start them again")

// inPlace refuses to write to files that have lost their names, since no other process would ever find the jobs.
func (l *writeAheadLog) inPlace(db file) error {
	if l.file == nil || time.Since(l.located) < checkEvery {
		return nil
	}
	log, err := l.file.Stat()
	if err != nil {
		return err
	}
	if !isAt(db.path, db.info) || !isAt(db.path+"-wal", log) {
		return errMoved
	}
	l.located = time.Now()
	return nil
}

func isAt(path string, opened fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, opened)
}

// committed keeps the log bounded. SQLite's own checkpoints wait for nobody, so
// readers or writers that always overlap would let it grow for ever.
func (l *writeAheadLog) committed(w *writer) {
	if l.file == nil || w.idleSince.Sub(l.checked) < checkEvery {
		return
	}
	l.checked = w.idleSince
	if info, err := l.file.Stat(); err == nil && info.Size() > logLimit {
		if w.emptyLog(context.Background(), 250*time.Millisecond) != nil {
			l.checked = time.Now().Add(5 * time.Second) // a long reader: do not stall every commit for it
		}
	}
}

// emptyLog copies the whole log into the database and truncates it. Writers
// wait meanwhile, which is what lets the readers of old snapshots run out.
func (w *writer) emptyLog(ctx context.Context, patience time.Duration) error {
	c := &conn{runner: w}
	if err := setBusyTimeout(w.driver, 50*time.Millisecond); err != nil {
		return err
	}
	w.known = false
	var err error
	for start, busy := time.Now(), true; busy && err == nil; {
		err = c.Query(`PRAGMA wal_checkpoint(TRUNCATE)`, func(row sqlstore.Row) { busy = row.Int(0) != 0 })
		if err == nil && busy {
			if ctx.Err() != nil || time.Since(start) > patience {
				err = store.ErrBusy
			}
			nap(lockPoll)
		}
	}
	return errors.Join(err, setBusyTimeout(w.driver, 0))
}

func (l *writeAheadLog) close() error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	err := l.sync()
	if l.file != nil {
		err = errors.Join(err, l.file.Close())
	}
	return err
}
