package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/warren-queue/warren/internal/sqlstore"
)

// A search from the head of an index steps over every deleted row until the table
// is vacuumed, and autovacuum looks once a minute. So each process vacuums after itself.
const (
	litterLimit = 10_000
	vacuumShare = 10 // vacuuming takes at most one part in this many of the time
)

// litter counts the rows that this process has deleted from each table since it vacuumed it.
type litter struct {
	mu   sync.Mutex
	rows map[string]int64
	full chan struct{}
}

func (l *litter) add(table string, rows int64) {
	switch table {
	case "warren_ready", "warren_leases", "warren_parked", "warren_inbox", "warren_done", "warren_gates":
	default:
		return // it is read only by key
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows == nil {
		l.rows = map[string]int64{}
	}
	if l.rows[table] += rows; l.rows[table] >= litterLimit {
		select {
		case l.full <- struct{}{}:
		default:
		}
	}
}

func (l *litter) take() (tables []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for table, rows := range l.rows {
		if rows >= litterLimit {
			tables, l.rows[table] = append(tables, table), 0
		}
	}
	return tables
}

func (db *DB) vacuumLitter() {
	for {
		select {
		case <-db.closing.Done():
			return
		case <-db.litter.full:
		}
		start := time.Now()
		for _, table := range db.litter.take() {
			_, _ = db.chores.Exec(db.closing, db.statements.qualify(`VACUUM (SKIP_LOCKED) `+table)) // autovacuum does it otherwise
		}
		select {
		case <-db.closing.Done():
		case <-time.After((vacuumShare - 1) * time.Since(start)):
		}
	}
}

// Backup implements store.Store by refusing: a server has its own tools.
func (db *DB) Backup(context.Context, string) error {
	return fmt.Errorf("back up a PostgreSQL database with pg_dump, which is safe while workers run: %w", errors.ErrUnsupported)
}

const ownTables = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = ? AND starts_with(c.relname, 'warren' || '_')`

// Compact implements store.Store. It rewrites one table at a time while writers
// wait, and passes over any that an application's transaction is using.
func (db *DB) Compact(ctx context.Context) error {
	var tables []string
	err := db.run(ctx, `SELECT quote_ident(c.relname) FROM `+ownTables+` AND c.relkind = 'r'`,
		func(row sqlstore.Row) { tables = append(tables, row.Text(0)) }, db.schema)
	for _, table := range tables {
		if err == nil {
			err = db.rewrite(ctx, table)
		}
	}
	return err
}

// rewrite holds the writers' lock, so that they are told that the database is busy rather than left hanging.
func (db *DB) rewrite(ctx context.Context, table string) error {
	lock, err := db.start(ctx, db.readers, 0, func(p *pipeline) {
		p.queue(`BEGIN ISOLATION LEVEL READ COMMITTED`, nil)
		p.queue(`SELECT set_config('idle_in_transaction_session_timeout', '0', true), pg_advisory_xact_lock(?)`, nil, db.writersLock)
	})
	if err != nil {
		return err
	}
	defer lock.release()
	conn, err := pgx.ConnectConfig(ctx, db.readers.Config().ConnConfig) // the pool may have no second one
	if err != nil {
		return explain(err)
	}
	_, err = conn.Exec(ctx, `VACUUM (FULL, SKIP_LOCKED) `+db.statements.schema+"."+table)
	return errors.Join(explain(err), conn.Close(ctx))
}

// Verify implements store.Store. The server checks its own pages; this looks for what it tolerates.
func (db *DB) Verify(ctx context.Context) (problems []string, err error) {
	err = db.run(ctx, `
		SELECT 'index ' || c.relname || ' is not valid; rebuild it with REINDEX' FROM `+ownTables+`
			AND EXISTS (SELECT FROM pg_index WHERE indexrelid = c.oid AND NOT indisvalid)
		UNION ALL
		SELECT 'the sequence of ids is behind the stored jobs, as after logical replication; advance it with setval'
		FROM warren_ids WHERE last_value < (SELECT max(id) FROM warren_jobs)`,
		func(row sqlstore.Row) { problems = append(problems, row.Text(0)) }, db.schema)
	return problems, err
}
