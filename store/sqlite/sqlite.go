// Package sqlite stores Warren's jobs in a SQLite file, which any number of
// processes on one machine may share, and which may be the application's own.
//
// Open switches the file to write-ahead logging, which needs a local disk. A
// process must reach the file through modernc.org/sqlite only: a second copy of
// SQLite, or opening the file with package os, drops the locks that protect it.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// DB is an open database. Pass it to jobs.NewClient; applications otherwise
// need only SQL and Close.
type DB struct {
	engine  sqlstore.Attachment
	file    file
	writer  *writer
	readers *readers // nil if the writer's connection does the reading
	log     *writeAheadLog
	bell    bell
	joins   joins
	app     *sql.DB
	created bool

	closed    atomic.Bool
	closeOnce sync.Once
	closeErr  error
}

var _ store.Store = (*DB)(nil)

// An Option changes how Open opens a file.
type Option func(*config)

type config struct {
	mustExist bool
	vfs       *VFS
}

// MustExist makes Open fail with store.ErrNoDatabase instead of creating the
// file or adding Warren's tables to it.
func MustExist() Option { return func(c *config) { c.mustExist = true } }

// VFS is a file system for one process alone, such as a simulated disk.
type VFS struct {
	// Name was registered with modernc.org/sqlite/vfs. Empty means the real file system.
	Name string
	// SyncLog makes the database's "-wal" file durable.
	SyncLog func() error
}

// OnVFS opens the database on vfs with one connection, an exclusive lock and no
// side files. SQL is then unavailable.
func OnVFS(vfs VFS) Option { return func(c *config) { c.vfs = &vfs } }

// Open opens the database at path, creating it and Warren's tables if needed.
// A new file is readable by its owner only.
func Open(ctx context.Context, path string, options ...Option) (*DB, error) {
	var c config
	for _, option := range options {
		option(&c)
	}
	db := &DB{}
	if err := db.open(ctx, path, c); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, explain(err)), db.release())
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, path string, c config) (err error) {
	if c.vfs != nil {
		db.file = file{path: path, vfs: c.vfs}
	} else if db.file, err = locate(path, !c.mustExist); err != nil {
		return err
	}
	if db.created, err = migrate(ctx, db.file, c.mustExist); err != nil {
		return err
	}
	if db.writer, err = openWriter(ctx, db.file); err != nil {
		return err
	}
	if db.log, err = openLog(db.file); err != nil || c.vfs != nil {
		return err
	}
	if db.readers, err = openReaders(db.file); err != nil {
		return err
	}
	db.app, err = openForApplication(db.file)
	return err
}

// Created reports whether Open created Warren's tables.
func (db *DB) Created() bool { return db.created }

// SQL returns a pool on the same file for the application's own tables. Its
// transactions are immediate, wait for locks and sync fully, so they can be
// given to jobs.InTx and worker.AckIn. Close closes it.
func (db *DB) SQL() *sql.DB { return db.app }

// Close finishes the writes that are under way, syncs and closes the file.
func (db *DB) Close() error {
	db.closeOnce.Do(func() {
		detached := db.engine.Detach()
		db.closed.Store(true)
		db.closeErr = errors.Join(detached, db.log.close(), db.release())
	})
	return db.closeErr
}

func (db *DB) release() error {
	open := []io.Closer{&db.bell}
	if db.app != nil {
		open = append(open, db.app)
	}
	if db.readers != nil {
		open = append(open, db.readers)
	}
	if db.writer != nil {
		open = append(open, db.writer)
	}
	var errs []error
	for _, closer := range open {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}

// Attach implements store.Store.
func (db *DB) Attach(create func() io.Closer) io.Closer { return db.engine.Attach(create) }
