package sqlite

import (
	"context"
	"database/sql"
	"net/url"
	"runtime"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// readers is the pool of read-only connections.
type readers struct {
	*sqlx.DB
	mu       sync.Mutex
	prepared map[*statement]*sql.Stmt
	// slots bounds the readers. The pool's own limit would not leave a
	// connection over for preparing, and a full pool would deadlock.
	slots chan struct{}
}

func openReaders(f file) (*readers, error) {
	connector, err := f.connector(url.Values{"_query_only": {"1"}}, "busy_timeout(5000)")
	if err != nil {
		return nil, err
	}
	size := min(max(4, runtime.GOMAXPROCS(0)), 16)
	pool := sqlx.NewDb(sql.OpenDB(connector), "sqlite")
	pool.SetMaxIdleConns(size + 1)
	return &readers{DB: pool, prepared: map[*statement]*sql.Stmt{}, slots: make(chan struct{}, size)}, nil
}

func (r *readers) prepare(s *statement) (stmt *sql.Stmt, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stmt = r.prepared[s]; stmt == nil {
		if stmt, err = r.Prepare(s.sql); err == nil {
			r.prepared[s] = stmt
		}
	}
	return stmt, err
}

// sqlRunner runs statements in a database/sql transaction, preparing each once.
type sqlRunner struct {
	stop     func() error // checked between statements
	prepare  func(*statement) (*sql.Stmt, error)
	prepared map[*statement]*sql.Stmt
}

func (r sqlRunner) run(s *statement, args []any, each func(sqlstore.Row)) (err error) {
	if err := r.stop(); err != nil {
		return err
	}
	stmt, ok := r.prepared[s]
	if !ok {
		if stmt, err = r.prepare(s); err != nil {
			return explain(err)
		}
		r.prepared[s] = stmt
	}
	if each == nil {
		_, err := stmt.Exec(args...)
		return explain(err)
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return explain(err)
	}
	return explain(sqlstore.EachRow(rows, each))
}

// Read implements store.Store.
func (db *DB) Read(ctx context.Context, read func(store.Reader) error) error {
	if db.closed.Load() {
		return store.ErrClosed
	}
	if db.readers == nil {
		t, err := db.Begin(ctx, true)
		if err != nil {
			return err
		}
		defer t.Rollback()
		return read(t)
	}
	select {
	case db.readers.slots <- struct{}{}:
		defer func() { <-db.readers.slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	snapshot, err := db.readers.Begin()
	if err != nil {
		return explain(err)
	}
	defer func() { _ = snapshot.Rollback() }()
	t, err := newSQLTx(ctx.Err, func(s *statement) (*sql.Stmt, error) {
		stmt, err := db.readers.prepare(s)
		if err != nil {
			return nil, err
		}
		return snapshot.Stmt(stmt), nil
	}, map[*statement]*sql.Stmt{})
	if err != nil {
		return err
	}
	return read(t)
}

func newSQLTx(stop func() error, prepare func(*statement) (*sql.Stmt, error), prepared map[*statement]*sql.Stmt) (*tx, error) {
	c := &conn{runner: sqlRunner{stop: stop, prepare: prepare, prepared: prepared}}
	revision, err := sqlstore.ReadRevision(c)
	return &tx{Tx: sqlstore.NewTx(c, dialect, now(), revision), conn: c}, err
}
