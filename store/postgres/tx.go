package postgres

import (
	"cmp"
	"context"
	"fmt"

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

	locked  map[int64]int64 // the address of each job's row in warren_ready or warren_leases, if it is locked
	changes map[int64]*laneChange
	changed *laneChange // the last one used

	early      early
	settling   int // the leases that it has asked for
	wantsSpare bool
}

func (t *tx) Alone() bool { return t.alone }

func (t *tx) LastID() (int64, error) { return t.lastID, nil }

func newIDs(conn sqlstore.Conn, count int) ([]int64, error) {
	ids := make([]int64, 0, count)
	err := conn.Query(`SELECT nextval('warren_ids') FROM generate_series(1, ?)`, func(row sqlstore.Row) { ids = append(ids, row.Int(0)) }, int64(count))
	if err != nil {
		return nil, err
	}
	return ids, nil
}

// Audit reads whole tables, so the planner is free to do that.
func (t *tx) Audit() ([]string, error) {
	t.pipeline.queue(`
		SELECT set_config(name, 'on', true)
		FROM unnest('{enable_seqscan,enable_sort,enable_hashjoin,enable_mergejoin,enable_material}'::text[]) name`, nil)
	problems, err := t.Tx.Audit()
	err = cmp.Or(err, t.pipeline.Query(`
		SELECT r.id FROM warren_ready r JOIN warren_floors f USING (lane) WHERE ARRAY[-r.priority, r.position] < f.rank LIMIT 20`,
		func(row sqlstore.Row) {
			problems = append(problems, fmt.Sprintf("job %d is ready where no claim will look; empty the table warren_floors", row.Int(0)))
		}))
	return problems, err
}

// Commit waits for the disk if the transaction has granted a lease, too: workers
// outlive a crash of the server, and one that forgot the lease would give the job to a second.
func (t *tx) Commit(durable bool) error {
	p := t.pipeline
	defer p.release()
	if err := t.Flush(); err != nil {
		return err
	}
	if p.failed != nil {
		return p.failed
	}
	t.moveFloors()
	t.drawSpare()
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
