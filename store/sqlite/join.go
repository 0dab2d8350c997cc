package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/jmoiron/sqlx"
	lib "modernc.org/sqlite/lib"

	"github.com/warren-queue/warren/store"
)

const remedy = "begin it on the pool that (*sqlite.DB).SQL returns"

// joins remembers the application transaction that was joined last. Only one
// can hold the write lock, so that is the only one worth remembering.
type joins struct {
	mu       sync.Mutex // held from Join to Commit or Rollback
	last     *sql.Tx
	prepared map[*statement]*sql.Stmt // closed when last ends
}

// Join implements store.Store for a *sql.Tx or a *sqlx.Tx.
func (db *DB) Join(ctx context.Context, applicationTx any) (store.Tx, error) {
	if wrapped, ok := applicationTx.(*sqlx.Tx); ok && wrapped != nil {
		applicationTx = wrapped.Tx
	}
	outer, ok := applicationTx.(*sql.Tx)
	if !ok || outer == nil {
		return nil, fmt.Errorf("the transaction must be a non-nil *sql.Tx, not %T: %s", applicationTx, remedy)
	}
	if db.closed.Load() {
		return nil, store.ErrClosed
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	j := &db.joins
	j.mu.Lock()
	if j.last != outer {
		j.mu.Unlock()
		if err := db.admit(outer); err != nil {
			return nil, err
		}
		j.mu.Lock()
		j.last, j.prepared = outer, map[*statement]*sql.Stmt{}
	}
	t, err := newSQLTx(func() error { return nil }, func(s *statement) (*sql.Stmt, error) { return outer.Prepare(s.sql) }, j.prepared)
	if err == nil {
		err = t.conn.Exec(`SAVEPOINT warren`)
	}
	if err != nil {
		j.mu.Unlock()
		return nil, cmp.Or(db.admit(outer), err) // which tells an ended transaction from a closed statement
	}
	t.end = func(t *tx, keep bool) error {
		defer j.mu.Unlock()
		t.conn.failed = nil
		if !keep && t.conn.Exec(`ROLLBACK TO warren`) != nil {
			// SQLite undid the whole transaction, and would commit the caller's next statement by itself.
			return outer.Rollback()
		}
		return t.conn.Exec(`RELEASE warren`)
	}
	return t, nil
}

// admit refuses a transaction that would break a promise, and takes the write lock with any other.
func (db *DB) admit(outer *sql.Tx) error {
	var path string
	var synchronous, fullfsync int
	// These pragmas open no snapshot, which would make the wait for the lock fail at once.
	err := errors.Join(
		outer.QueryRow(`PRAGMA database_list`).Scan(new(int), new(string), &path),
		outer.QueryRow(`PRAGMA synchronous`).Scan(&synchronous),
		outer.QueryRow(`PRAGMA fullfsync`).Scan(&fullfsync))
	if errors.Is(err, sql.ErrTxDone) {
		return sql.ErrTxDone
	}
	if err != nil {
		return fmt.Errorf("the transaction is not on a SQLite database: %s: %w", remedy, err)
	}
	if !isAt(path, db.file.info) {
		return fmt.Errorf("the transaction is on %q, not on Warren's database: %s", path, remedy)
	}
	const full = 2
	if synchronous < full || runtime.GOOS == "darwin" && fullfsync == 0 {
		return fmt.Errorf("the transaction would not survive a power cut: set PRAGMA synchronous=FULL and fullfsync=1, or %s", remedy)
	}
	_, err = outer.Exec(`UPDATE warren_meta SET format = format WHERE false`)
	if code(err) == lib.SQLITE_BUSY {
		return fmt.Errorf("the transaction could not get the write lock: %s: %w", remedy, explain(err))
	}
	return err
}
