package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// settings are made for the session on a direct connection, and behind a pooler for each transaction.
//
// Every statement is meant to follow an index. Left to choose, the planner would keep
// for a million rows the plan that it made while a table was empty.
const settings = `
	SELECT set_config(name, value, %t) FROM (VALUES
		('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),
		('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'),
		('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'), ('enable_material', 'off'),
		('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
		('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '%s')
	) setting (name, value)`

// The server ends the transaction of a writer that is frozen or cut off, since others may be waiting for its lock.
const writerIdleLimit, readerIdleLimit = "5s", "0"

var (
	pooledWriterSettings = fmt.Sprintf(settings, true, writerIdleLimit)
	pooledReaderSettings = fmt.Sprintf(settings, true, readerIdleLimit)
)

// takeLock waits only briefly, so that the engine can look at its callers' deadlines.
func takeLock(mode string) string {
	return `
		SELECT CASE WHEN NOT pg_try_advisory_xact_lock` + mode + `(?) THEN
			concat(set_config('lock_timeout', '200ms', true), pg_advisory_xact_lock` + mode + `(?), set_config('lock_timeout', '0', true)) END`
}

var lockShared, lockAlone = takeLock("_shared"), takeLock("")

const (
	serverClock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`
	// This is a statement of its own, so that it sees what the lock's last holder committed.
	startingPoint = `
		SELECT format, revision, ` + serverClock + `,
		       (SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM warren_ids), (SELECT min(id) FROM warren_inbox)
		FROM warren_meta`
)

const (
	// How long to wait for the server before taking a connection for dead: for the answer that
	// starts a transaction, and for a writer's others. Both leave time to renew a default lease.
	startLimit, answerLimit = 5 * time.Second, 15 * time.Second
	// admitLimit is how long a read waits for committed posts to be moved into place.
	admitLimit = 2 * time.Second
)

var errEnded = errors.New("the transaction has ended")

// start makes a first round trip, which must be safe to repeat: a connection may
// have been cut while it was idle, and finding out this way costs the others no ping.
func (db *DB) start(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, first func(*pipeline)) (*pipeline, error) {
	for retried := false; ; retried = true {
		if db.closing.Err() != nil {
			return nil, store.ErrClosed
		}
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return nil, explain(err)
		}
		p := &pipeline{db: db, conn: conn, direct: direct(conn.Conn().PgConn()), ctx: ctx, limit: limit}
		first(p)
		if err = p.flush(); err == nil {
			return p, nil
		}
		cut := conn.Conn().IsClosed() && ctx.Err() == nil
		if p.release(); !cut || retried {
			return nil, err
		}
		pool.Reset() // its other connections are likely to have gone the same way
	}
}

// run runs one statement outside any transaction.
func (db *DB) run(ctx context.Context, query string, each func(sqlstore.Row), args ...any) error {
	p, err := db.start(ctx, db.chores, answerLimit, func(p *pipeline) { p.queue(query, each, args...) })
	if err == nil {
		p.release()
	}
	return err
}

func (db *DB) begin(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, open func(*pipeline)) (*tx, error) {
	t := &tx{}
	var format, revision int64
	var now store.Time
	p, err := db.start(ctx, pool, startLimit, func(p *pipeline) {
		open(p)
		p.queue(startingPoint, func(row sqlstore.Row) {
			format, revision, now, t.lastID, t.hadPosts = row.Int(0), row.Int(1), row.Time(2), row.Int(3), row[4] != nil
		})
	})
	if err != nil {
		return nil, err
	}
	if err := sqlstore.CheckFormat(format); err != nil {
		p.release()
		return nil, err
	}
	t.Tx, t.pipeline, p.limit = sqlstore.NewTx(p, dialect, now, revision), p, limit
	return t, nil
}

// Begin implements store.Store. Every writer holds one advisory lock: shared, or exclusive to be alone.
func (db *DB) Begin(ctx context.Context, alone bool) (store.Tx, error) {
	lock := lockShared
	if alone {
		lock = lockAlone
	}
	t, err := db.begin(ctx, db.writer, answerLimit, func(p *pipeline) {
		p.queue(`BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE`, nil)
		if !p.direct {
			p.queue(pooledWriterSettings, nil)
		}
		p.queue(lock, nil, db.writersLock, db.writersLock)
	})
	if err != nil {
		return nil, err
	}
	t.alone, t.pipeline.ctx = alone, context.Background()
	t.inherit()
	return t, nil
}

// Read implements store.Store.
func (db *DB) Read(ctx context.Context, read func(store.Reader) error) error {
	t, err := db.beginRead(ctx)
	if admitter := db.admitter.Load(); err == nil && t.hadPosts && admitter != nil {
		t.Rollback()
		admitting, cancel := context.WithTimeout(ctx, admitLimit)
		_ = (*admitter).Admit(admitting) // the read is consistent without them, and must work when writing does not
		cancel()
		t, err = db.beginRead(ctx)
	}
	if err != nil {
		return err
	}
	defer t.Rollback()
	return read(t)
}

func (db *DB) beginRead(ctx context.Context) (*tx, error) {
	return db.begin(ctx, db.readers, 0, func(p *pipeline) {
		p.queue(`BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY`, nil)
		if !p.direct {
			p.queue(pooledReaderSettings, nil)
		}
	})
}
