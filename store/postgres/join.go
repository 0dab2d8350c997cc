package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

const remedy = "begin it on the database that Warren uses, such as with the pool that (*postgres.DB).SQL returns"

// joinedTx is a part of an application's transaction. It takes no savepoint,
// which would slow the whole server if there were many: the engine refuses before
// it posts, and a statement that fails aborts the transaction, as any other would.
type joinedTx struct {
	sqlstore.Tx
	conn          *joinedConn
	posted, acked bool
}

// Join implements store.Store for a *sql.Tx, a *sqlx.Tx or a pgx.Tx.
func (db *DB) Join(ctx context.Context, applicationTx any) (store.Tx, error) {
	if db.closing.Err() != nil {
		return nil, store.ErrClosed
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	conn, err := db.joinedConn(ctx, applicationTx)
	if err != nil {
		return nil, err
	}
	if err := db.admit(conn); err != nil {
		return nil, err
	}
	var t *joinedTx
	var format int64
	err = conn.Query(`SELECT format, revision, `+serverClock+` FROM warren_meta WHERE identity = ?`, func(row sqlstore.Row) {
		format, t = row.Int(0), &joinedTx{Tx: sqlstore.NewTx(conn, dialect, row.Time(2), row.Int(1)), conn: conn}
	}, db.identity)
	if err == nil && t == nil {
		err = fmt.Errorf("the transaction is on another server's database: %s", remedy)
	}
	if err = errors.Join(err, sqlstore.CheckFormat(format)); err != nil {
		return nil, err
	}
	return t, nil
}

// admit refuses a transaction that would break a promise, with a statement that cannot abort it.
func (db *DB) admit(conn *joinedConn) error {
	var refusal error
	err := conn.Query(`
		SELECT current_database()::text, to_regclass('warren_meta')::text,
		       current_setting('synchronous_commit'), current_setting('transaction_read_only')`,
		func(row sqlstore.Row) {
			switch {
			case row.Text(0) != db.database || row[1] == nil:
				refusal = fmt.Errorf("the transaction is on database %q, not on Warren's database: %s", row.Text(0), remedy)
			case row.Text(2) == "off":
				refusal = errors.New("the transaction would not survive a power cut: run SET LOCAL synchronous_commit = on in it first")
			case row.Text(3) == "on":
				refusal = errors.New("the transaction is read-only")
			}
		})
	switch {
	case errors.Is(err, sql.ErrTxDone) || errors.Is(err, pgx.ErrTxClosed):
		return err
	case err != nil:
		return fmt.Errorf("the transaction has failed, or is not on a PostgreSQL database: %w", err)
	}
	return refusal
}

func (t *joinedTx) Alone() bool { return false }

func (t *joinedTx) LastID() (id int64, err error) {
	err = t.conn.Query(`SELECT last_value FROM warren_ids`, func(row sqlstore.Row) { id = row.Int(0) })
	return id, err
}

func (t *joinedTx) NewIDs(count int) ([]int64, error) { return newIDs(t.conn, count) }

// Leases waits for Warren's own writers, which are brief. One of them may have
// replaced a row meanwhile, which only a second look can find.
func (t *joinedTx) Leases(ids []int64) (leases []store.Held, err error) {
	for look := 0; look < 2 && err == nil && len(leases) < len(ids); look++ {
		leases = nil
		err = t.conn.Query(leasesQuery, func(row sqlstore.Row) { leases = append(leases, scanLease(row)) }, sqlstore.IDs(ids))
	}
	return leases, err
}

// Commit has the server ring when the application commits.
func (t *joinedTx) Commit(bool) error {
	const ring = `SELECT pg_notify(?, '')::text`
	// The transaction holds the acked job. If its host is cut off, the server would by default take hours to notice.
	const watch = `, set_config('tcp_keepalives_idle', '10', true), set_config('tcp_keepalives_interval', '5', true), set_config('tcp_keepalives_count', '4', true)`
	switch {
	case t.acked:
		return t.conn.Exec(ring+watch, t.conn.db.channel())
	case t.posted:
		return t.conn.Exec(ring, t.conn.db.channel())
	}
	return t.conn.failed
}

func (t *joinedTx) Rollback() {}
