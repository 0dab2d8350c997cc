package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync"
	"time"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

const (
	// A commit rewrites a few whole pages to change a few bytes in each, so small pages are faster.
	pageSize = 2048
	// beginPatience is how long Begin waits before it lets the engine look at its callers' deadlines.
	beginPatience = 200 * time.Millisecond
)

// writer is the process's one writing connection. It uses the driver directly,
// because database/sql would add a third to the cost of each row.
type writer struct {
	mu       sync.Mutex // held from Begin to Commit or Rollback
	driver   driverConn
	prepared map[*statement]driverStmt
	args     []driver.NamedValue
	row      sqlstore.Row

	// What the last commit left, which holds for as long as nobody else writes.
	known       bool
	dataVersion uint32
	revision    int64
	lastID      int64

	busySince, idleSince time.Time
}

type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
	FileControlDataVersion(schema string) (uint32, error)
}

type driverStmt interface {
	io.Closer
	driver.StmtExecContext
	driver.StmtQueryContext
}

func connect(ctx context.Context, connector driver.Connector) (driverConn, error) {
	c, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	full, ok := c.(driverConn)
	if !ok {
		return nil, errors.Join(errors.New("this version of modernc.org/sqlite lacks a method that Warren needs"), c.Close())
	}
	return full, nil
}

func openWriter(ctx context.Context, f file) (*writer, error) {
	// A commit does not sync; see writeAheadLog. The cache is modest, because a commit that has rebalanced a tree scans all of it.
	connector, err := f.connector(url.Values{}, "synchronous(NORMAL)", "temp_store(MEMORY)", "cache_size(-8192)",
		fmt.Sprintf("wal_autocheckpoint(%d)", checkpointBytes/pageSize), fmt.Sprintf("journal_size_limit(%d)", logLimit/2))
	if err != nil {
		return nil, err
	}
	w := &writer{prepared: map[*statement]driverStmt{}}
	err = whileBusy(ctx, lockPatience, func() (err error) {
		if w.driver == nil {
			if w.driver, err = connect(ctx, connector); err != nil {
				return err
			}
		}
		_, err = sqlstore.ReadRevision(&conn{runner: w}) // the first read creates the log
		return err
	})
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// run never passes on a context: an interrupted statement would undo the whole transaction.
func (w *writer) run(s *statement, args []any, each func(sqlstore.Row)) error {
	stmt, ok := w.prepared[s]
	if !ok {
		prepared, err := w.driver.PrepareContext(context.Background(), s.sql)
		if err != nil {
			return explain(err)
		}
		stmt = prepared.(driverStmt)
		w.prepared[s] = stmt
	}
	w.args = w.args[:0]
	for i, arg := range args {
		w.args = append(w.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	defer clear(w.args)
	if each == nil {
		_, err := stmt.ExecContext(context.Background(), w.args)
		return explain(err)
	}
	rows, err := stmt.QueryContext(context.Background(), w.args)
	if err != nil {
		return explain(err)
	}
	w.row = append(w.row[:0], make(sqlstore.Row, len(rows.Columns()))...)
	for err = rows.Next(w.row); err == nil; err = rows.Next(w.row) {
		each(w.row)
	}
	if closeErr := rows.Close(); errors.Is(err, io.EOF) {
		err = closeErr
	}
	return explain(err)
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.driver == nil {
		return nil
	}
	var errs []error
	for _, stmt := range w.prepared {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, w.driver.Close())...)
}

var (
	begin    = &statement{"BEGIN IMMEDIATE"}
	commit   = &statement{"COMMIT"}
	rollback = &statement{"ROLLBACK"}
)

// Begin implements store.Store. Every SQLite transaction is alone.
func (db *DB) Begin(ctx context.Context, _ bool) (store.Tx, error) {
	w := db.writer
	w.mu.Lock()
	if db.closed.Load() {
		w.mu.Unlock()
		return nil, store.ErrClosed
	}
	if err := db.log.inPlace(db.file); err != nil {
		w.mu.Unlock()
		return nil, err
	}
	w.leaveGap()
	if err := whileBusy(ctx, beginPatience, func() error { return w.run(begin, nil, nil) }); err != nil {
		w.mu.Unlock()
		return nil, err
	}
	t := &tx{conn: &conn{runner: w}, lastID: w.lastID, end: db.endWrite}
	version, err := w.driver.FileControlDataVersion("main")
	if err != nil || !w.known || version != w.dataVersion {
		t.lastID = 0
		w.revision, err = sqlstore.ReadRevision(t.conn)
	}
	if err != nil {
		t.Rollback()
		return nil, err
	}
	t.Tx = sqlstore.NewTx(t.conn, dialect, now(), w.revision)
	return t, nil
}

func (w *writer) leaveGap() {
	switch start := time.Now(); {
	case start.Sub(w.idleSince) > gap:
		w.busySince = start
	case start.Sub(w.busySince) > streak:
		nap(gap)
		w.busySince = time.Now()
	}
}

func (db *DB) endWrite(t *tx, keep bool) (err error) {
	w := db.writer
	defer w.mu.Unlock()
	w.known = false
	if keep {
		err = w.run(commit, nil, nil)
	}
	if !keep || err != nil {
		_ = w.run(rollback, nil, nil) // fails only if SQLite has rolled back already
		// Whatever the error, the log may hold the whole commit, which recovery after a crash would then find.
		if err != nil {
			return fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, err)
		}
		return err
	}
	version, versionErr := w.driver.FileControlDataVersion("main")
	w.known, w.dataVersion, w.revision, w.lastID = versionErr == nil, version, t.Revision(), t.lastID
	w.idleSince = time.Now()
	db.log.committed(w)
	db.syncAhead()
	return nil
}

func now() store.Time { return store.TimeOf(time.Now()) }
