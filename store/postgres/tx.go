package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// tx adds PostgreSQL's ids, locks and endings to the shared SQL.
type tx struct {
	sqlstore.Tx
	pipeline *pipeline
	alone    bool
	hadPosts bool
	lastID   int64
	leased   bool // it has granted a lease
}

func (t *tx) Alone() bool { return t.alone }

func (t *tx) LastID() (int64, error) { return t.lastID, nil }

func (t *tx) NewIDs(count int) ([]int64, error) {
	ids, err := newIDs(t.pipeline, count)
	if len(ids) > 0 {
		t.lastID = ids[len(ids)-1]
	}
	return ids, err
}

func newIDs(conn sqlstore.Conn, count int) ([]int64, error) {
	ids := make([]int64, 0, count)
	err := conn.Query(`SELECT nextval('warren_ids') FROM generate_series(1, ?)`, func(row sqlstore.Row) { ids = append(ids, row.Int(0)) }, int64(count))
	if err != nil {
		return nil, err
	}
	return ids, nil
}

func (t *tx) Move(moves []store.Move) error {
	t.leased = t.leased || slices.ContainsFunc(moves, func(m store.Move) bool { return m.Job.State == store.Running })
	return t.Tx.Move(moves)
}

func (t *tx) Leases(ids []int64) ([]store.Held, error) {
	return lockLeases(t.pipeline, ids, ` FOR UPDATE OF r SKIP LOCKED`)
}

// lockLeases leaves out a lease whose ack is posted. The mark is on the locked
// row itself, so it is seen even if it was committed after the statement began.
func lockLeases(conn sqlstore.Conn, ids []int64, lock string) (leases []store.Held, err error) {
	err = conn.Query(`
		SELECT r.id, r.token, r.cancelled, (SELECT child FROM warren_dependencies WHERE parent = r.id ORDER BY child LIMIT 1)
		FROM warren_leases r WHERE r.id IN (...) AND NOT r.acked`+lock,
		func(row sqlstore.Row) {
			leases = append(leases, store.Held{ID: row.Int(0), Token: row.Int(1), Cancelled: row.Int(2) == 1, HasDependents: row[3] != nil})
		}, sqlstore.IDs(ids))
	return leases, err
}

// Audit reads whole tables, so the planner is free to do that.
func (t *tx) Audit() ([]string, error) {
	t.pipeline.queue(`
		SELECT set_config(name, 'on', true)
		FROM unnest('{enable_seqscan,enable_sort,enable_hashjoin,enable_mergejoin,enable_material}'::text[]) name`, nil)
	return t.Tx.Audit()
}

// Commit waits for the disk if the transaction has granted a lease, too: workers
// outlive a crash of the server, and one that forgot the lease would give the job to a second.
func (t *tx) Commit(durable bool) error {
	p := t.pipeline
	defer p.release()
	if err := t.Flush(); err != nil {
		return err
	}
	hasty := p.wrote && !durable && !t.leased
	if hasty {
		p.queue(`SET LOCAL synchronous_commit = off`, nil)
	}
	if !p.queue(`COMMIT`, nil) {
		return p.failed
	}
	if err := p.flush(); refused(err) || err != nil && !p.wrote {
		return err
	} else if err != nil {
		return fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, err)
	}
	if hasty {
		p.db.hasty.Add(1)
	} else if p.changed {
		p.db.synced.Store(p.db.hasty.Load()) // the log is flushed in order
	}
	return nil
}

func (t *tx) Rollback() { t.pipeline.release() }

// Sync implements store.Store. A commit waits for the disk only if it has logged something, which taking a row's lock does.
func (db *DB) Sync() error {
	hasty := db.hasty.Load()
	if db.synced.Load() >= hasty {
		return nil
	}
	err := db.run(context.Background(), `SELECT set_config('synchronous_commit', 'on', true) FROM warren_meta FOR KEY SHARE`, nil)
	if err == nil {
		db.synced.Store(hasty)
	}
	return err
}
