// Package postgres stores Warren's jobs in a PostgreSQL database, which
// processes on any number of machines may share, and which may be the
// application's own. It needs PostgreSQL 13 or later.
//
// The tables go in the connection's current schema; add search_path=NAME to the
// URL to choose another. Behind a pooler in transaction mode, such as PgBouncer,
// everything still works, but workers poll for other processes' jobs, and a
// dead worker's jobs move only when its lease ends.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/warren-queue/warren/internal/redact"
	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// DB is an open database. Pass it to jobs.NewClient; applications otherwise
// need only SQL and Close.
type DB struct {
	engine   sqlstore.Attachment
	admitter atomic.Pointer[store.Admitter]
	writer   *pgxpool.Pool // of one connection
	readers  *pgxpool.Pool
	chores   *pgxpool.Pool // one for vacuuming and one for what is brief, so that no read holds those up
	app      *sql.DB
	home
	statements *statements

	// Commits that did not wait for the disk are numbered, so that Sync can tell whether it has work.
	hasty, synced atomic.Int64

	// These belong to the writer's transaction.
	taken  map[int64]int // by lane, the jobs taken since its floor was raised
	habits habits

	presence presence
	litter   litter
	bell     chan struct{}

	closing    context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	closeOnce  sync.Once
	closeErr   error
}

var _ store.Store = (*DB)(nil)

// An Option changes how Open opens a database.
type Option func(*config)

type config struct{ mustExist bool }

// MustExist makes Open fail with store.ErrNoDatabase instead of creating Warren's tables.
func MustExist() Option { return func(c *config) { c.mustExist = true } }

// Open connects to the database at url, such as postgres://user@host/name, and
// creates Warren's tables if needed. It takes whatever pgx does, including the
// PG environment variables and a password file.
//
// A DB uses one connection to write, one to listen while it has workers, up to
// two for upkeep, and up to pool_max_conns (a parameter of the URL; by default 4)
// to read.
func Open(ctx context.Context, url string, options ...Option) (*DB, error) {
	var c config
	for _, option := range options {
		option(&c)
	}
	db := &DB{taken: map[int64]int{}, bell: make(chan struct{}, 1), litter: litter{full: make(chan struct{}, 1)}}
	db.closing, db.stop = context.WithCancel(context.Background())
	if err := db.open(ctx, url, c); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", redact.Address(url), explain(err)), db.release())
	}
	db.goroutines.Go(db.ringBell)
	db.goroutines.Go(db.vacuumLitter)
	return db, nil
}

func (db *DB) open(ctx context.Context, url string, c config) error {
	parsed, err := parseURL(url)
	if err != nil {
		return err
	}
	if db.writer, err = openPool(parsed, 1, writerIdleLimit); err != nil {
		return err
	}
	if db.readers, err = openPool(parsed, parsed.MaxConns, readerIdleLimit); err != nil {
		return err
	}
	if db.chores, err = openPool(parsed, 2, readerIdleLimit); err != nil {
		return err
	}
	conn, err := db.writer.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	if db.home, err = migrate(ctx, conn.Conn(), c.mustExist); err != nil {
		return err
	}
	db.statements = newStatements(db.schema)
	db.app = openForApplication(parsed, db.pooled)
	return nil
}

// Created reports whether Open created Warren's tables.
func (db *DB) Created() bool { return db.created }

// SQL returns a pool on the same database for the application's own tables.
// Its transactions can be given to jobs.InTx and worker.AckIn, as can those of
// any other database/sql or pgx pool on that database. Close closes it.
func (db *DB) SQL() *sql.DB { return db.app }

// Close finishes the writes that are under way and closes the connections.
func (db *DB) Close() error {
	db.closeOnce.Do(func() {
		detached := db.engine.Detach()
		db.closeErr = errors.Join(detached, db.release())
	})
	return db.closeErr
}

func (db *DB) release() (err error) {
	db.stop()
	db.goroutines.Wait()
	if db.app != nil {
		err = db.app.Close()
	}
	for _, pool := range []*pgxpool.Pool{db.readers, db.chores, db.writer} {
		if pool != nil {
			pool.Close()
		}
	}
	return err
}

// Attach implements store.Store.
func (db *DB) Attach(create func() io.Closer) io.Closer {
	engine := db.engine.Attach(create)
	if admitter, ok := engine.(store.Admitter); ok {
		db.admitter.Store(&admitter)
	}
	return engine
}
