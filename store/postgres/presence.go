package postgres

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/warren-queue/warren/internal/sqlstore"
)

// A listener holds an advisory lock on a connection of its own, which the server
// drops when the process dies. A living process can lose its connection too, so
// a missing lock proves death only once there has been time to take it again.
const (
	redialPause = 50 * time.Millisecond
	// absentFor is how long a lock must be seen missing.
	absentFor = 400 * time.Millisecond
	// settleFor is how long a process that lost its own connection assumes that others are still reconnecting.
	settleFor = 10 * time.Second
	// pingEvery finds a connection that was cut with no word.
	pingEvery = 5 * time.Second
	// glance bounds what is not worth holding up the writer for.
	glance = time.Second
)

const lockIsFree = `lock NOT IN (SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1)`

// presence is what this process knows about the locks of others.
type presence struct {
	mu        sync.Mutex
	blindTill time.Time
	askedAt   time.Time
	absent    map[string]time.Time // since when each process has been seen without its lock
}

func (db *DB) channel() string { return "warren_" + db.identity }

// Ring implements store.Store.
func (db *DB) Ring() {
	select {
	case db.bell <- struct{}{}:
	default:
	}
}

// ringBell notifies outside the writer's commits, since transactions that notify cannot commit side by side.
func (db *DB) ringBell() {
	for db.closing.Err() == nil || len(db.bell) > 0 {
		select {
		case <-db.bell:
			ctx, cancel := context.WithTimeout(context.Background(), glance)
			_, _ = db.chores.Exec(ctx, `SELECT pg_notify($1, '')`, db.channel()) // listeners also poll
			cancel()
		case <-db.closing.Done():
		}
	}
}

type listener struct {
	db      *DB
	process string
	stop    context.CancelFunc
	done    sync.WaitGroup
}

// Listen implements store.Store. Behind a pooler it does nothing, and polls and leases do the same work, later.
func (db *DB) Listen(process string, wake func()) (io.Closer, error) {
	ctx, stop := context.WithCancel(db.closing)
	l := &listener{db: db, process: process, stop: stop}
	if db.pooled {
		return l, nil
	}
	conn, err := l.connect(ctx)
	if err != nil {
		stop()
		return nil, explain(err)
	}
	l.done.Go(func() {
		for conn != nil {
			l.listen(ctx, conn, wake)
			conn = l.reconnect(ctx)
			wake() // a ring may have been missed
		}
	})
	return l, nil
}

func (l *listener) connect(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, l.db.readers.Config().ConnConfig)
	if err != nil {
		return nil, err
	}
	// The lock is shared, since the session that this one replaces may not have ended yet.
	key, qualify := lockKey(l.db.identity+l.process), l.db.statements.qualify
	var batch pgx.Batch
	batch.Queue(`SELECT pg_advisory_lock_shared($1)`, key)
	batch.Queue(qualify(`
		INSERT INTO warren_presence VALUES ($1, $2, pg_postmaster_start_time())
		ON CONFLICT (process) DO UPDATE SET server_started = excluded.server_started`), l.process, key)
	batch.Queue(qualify(`
		DELETE FROM warren_presence WHERE process IN (
			SELECT process FROM warren_presence
			WHERE ` + lockIsFree + ` AND NOT EXISTS (SELECT FROM warren_consumers WHERE strpos(profile, process) > 0)
			FOR UPDATE SKIP LOCKED)`))
	batch.Queue(`LISTEN ` + pgx.Identifier{l.db.channel()}.Sanitize())
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// listen calls wake for each ring until the connection fails or ctx ends, and closes the connection.
func (l *listener) listen(ctx context.Context, conn *pgx.Conn, wake func()) {
	within := func(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return do(ctx)
	}
	for err := error(nil); err == nil; {
		err = within(ctx, pingEvery, func(ctx context.Context) error {
			_, err := conn.WaitForNotification(ctx)
			return err
		})
		if err == nil {
			wake()
		} else if !conn.IsClosed() && ctx.Err() == nil {
			err = within(ctx, pingEvery, conn.Ping)
		}
	}
	_ = within(context.Background(), glance, func(ctx context.Context) error {
		if !conn.IsClosed() { // a process that leaves by itself is not dead; Gone is false without the row
			_, _ = conn.Exec(ctx, l.db.statements.qualify(`DELETE FROM warren_presence WHERE process = $1`), l.process)
		}
		return conn.Close(ctx)
	})
}

// reconnect returns nil once ctx has ended.
func (l *listener) reconnect(ctx context.Context) *pgx.Conn {
	for start := time.Now(); ctx.Err() == nil; {
		l.db.presence.blind()
		if conn, err := l.connect(ctx); err == nil {
			return conn
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(redialPause+time.Since(start)/20, time.Second)):
		}
	}
	return nil
}

func (l *listener) Close() error {
	l.stop()
	l.done.Wait()
	return nil
}

func (p *presence) blind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blindTill, p.absent = time.Now().Add(settleFor), nil
}

// Gone implements store.Store.
func (db *DB) Gone(process string) bool {
	absent, lasted := db.absence(process)
	return absent && lasted >= absentFor
}

// InDoubt implements store.Doubter.
func (db *DB) InDoubt(process string) bool {
	absent, lasted := db.absence(process)
	return absent && lasted < absentFor
}

// absence reports whether a process is without its lock, and for how long that has been seen.
func (db *DB) absence(process string) (bool, time.Duration) {
	p := &db.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if db.pooled || time.Now().Before(p.blindTill) {
		return false, 0
	}
	if time.Since(p.askedAt) > redialPause { // one answer serves for all the processes of a pulse
		if time.Since(p.askedAt) > glance {
			p.absent = nil // a lock may have come and gone again unseen
		}
		ctx, cancel := context.WithTimeout(db.closing, glance/4)
		defer cancel()
		absent := map[string]time.Time{}
		_ = db.run(ctx, `SELECT process FROM warren_presence WHERE server_started = pg_postmaster_start_time() AND `+lockIsFree, func(row sqlstore.Row) {
			if absent[row.Text(0)] = p.absent[row.Text(0)]; absent[row.Text(0)].IsZero() {
				absent[row.Text(0)] = time.Now()
			}
		}) // without an answer nobody is absent
		p.absent, p.askedAt = absent, time.Now()
	}
	since, absent := p.absent[process]
	return absent, p.askedAt.Sub(since)
}

// Forget implements store.Store.
func (db *DB) Forget(process string) {
	if db.Gone(process) {
		ctx, cancel := context.WithTimeout(db.closing, glance)
		defer cancel()
		_ = db.run(ctx, `DELETE FROM warren_presence WHERE process = ? AND `+lockIsFree, nil, process) // the next listener tidies up otherwise
	}
}
