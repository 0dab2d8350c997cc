// Package transfer copies everything that Warren stores from one database to another, of either kind.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// The reasons to refuse a copy.
var (
	ErrHasJobs     = errors.New("the destination already has jobs")
	ErrLiveWorkers = errors.New("stop every worker first")
	ErrChanged     = errors.New("the source was written to during the copy, so nothing was copied; stop everything that enqueues, and try again")
)

// Result says what a copy did.
type Result struct {
	Jobs int64
	// Already is set if the destination held exactly these records before, as after an earlier copy.
	Already bool
}

// Copy writes all of source into destination in one transaction, which it
// commits only after reading it back. It leaves the source as it is. As it goes
// it tells progress how many of a total of steps are done.
func Copy(ctx context.Context, source, destination store.Store, progress func(done, total int64)) (Result, error) {
	engine.For(source) // so that reading it admits what applications' transactions have committed
	engine.For(destination)
	if err := cmp.Or(refuseWorkers(ctx, source, "source"), refuseWorkers(ctx, destination, "destination")); err != nil {
		return Result{}, err
	}
	tx, err := begin(ctx, destination)
	if err != nil {
		return Result{}, err
	}
	defer tx.Rollback()
	c := copier{ctx: ctx, tx: tx, to: bulk(tx).Unhurried(), progress: progress, digests: map[*table]digest{}, names: map[*table]map[string]bool{}}
	if err := source.Read(ctx, c.copy); err != nil {
		return Result{}, err
	}
	result := Result{Jobs: c.before.jobs, Already: c.occupied}
	if c.occupied {
		return result, nil
	}
	err = source.Read(ctx, func(r store.Reader) error {
		after, err := summarize(r)
		if err == nil && !after.equal(c.before) {
			return ErrChanged
		}
		return err
	})
	if err != nil {
		return Result{}, err
	}
	if err := cmp.Or(bulk(tx).Imported(c.before.lastID), tx.Revise()); err != nil {
		return Result{}, err
	}
	if err := tx.Commit(true); err != nil {
		return Result{}, err
	}
	return result, destination.Sync()
}

func bulk(r store.Reader) sqlstore.Bulk { return r.(sqlstore.Bulk) }

// begin waits a while for the destination, since the server may still be rolling back an interrupted copy.
func begin(ctx context.Context, destination store.Store) (store.Tx, error) {
	for start := time.Now(); ; {
		if tx, err := destination.Begin(ctx, true); !errors.Is(err, store.ErrBusy) || time.Since(start) > 20*time.Second {
			return tx, err
		}
	}
}

// refuseWorkers takes a worker for alive unless its heartbeat is a lease old or its process is known to be gone.
// The jobs that a dead one holds are copied as they are, and come back as they would have in the source.
func refuseWorkers(ctx context.Context, db store.Store, which string) error {
	const looks, pause = 8, 100 * time.Millisecond // a store may need to watch a process to be sure that it is gone
	for look := 1; ; look++ {
		var consumers []store.Consumer
		var now store.Time
		err := db.Read(ctx, func(r store.Reader) (err error) {
			consumers, err = r.Consumers()
			now = r.Now()
			return err
		})
		live := slices.DeleteFunc(consumers, func(c store.Consumer) bool { return now.Sub(c.Beat) > c.Lease || db.Gone(c.Process) })
		if err != nil || len(live) == 0 {
			return err
		}
		if look == looks {
			return fmt.Errorf("the %s has a live worker, process %d on %s: %w", which, live[0].PID, live[0].Host, ErrLiveWorkers)
		}
		time.Sleep(pause)
	}
}

// summary changes whenever a job is added or changes its state, or a setting is changed.
type summary struct {
	revision, lastID, jobs int64
	lanes                  []store.Lane
}

func summarize(r store.Reader) (s summary, err error) {
	if inbox, ok := r.(store.Inbox); ok && inbox.HadPosts() {
		return s, ErrChanged
	}
	if s.lastID, err = r.LastID(); err != nil {
		return s, err
	}
	s.revision = r.Revision()
	s.lanes, err = r.Lanes(nil)
	for _, lane := range s.lanes {
		s.jobs += lane.Counts.Total()
	}
	return s, err
}

func (s summary) equal(other summary) bool {
	return s.revision == other.revision && s.lastID == other.lastID && slices.Equal(s.lanes, other.lanes)
}

type copier struct {
	ctx      context.Context
	tx       store.Tx
	to       sqlstore.Conn
	before   summary
	occupied bool // the destination has jobs, so it is only compared
	digests  map[*table]digest
	names    map[*table]map[string]bool // what the source has in each named table

	progress func(done, total int64)
	steps    int64
}

func (c *copier) copy(source store.Reader) (err error) {
	if c.before, err = summarize(source); err != nil {
		return err
	}
	there, err := summarize(c.tx)
	refusal := fmt.Errorf("%w; copy into a new database, or delete them first", ErrHasJobs)
	if c.occupied = there.jobs > 0; errors.Is(err, ErrChanged) || c.occupied && !slices.Equal(there.lanes, c.before.lanes) {
		return refusal
	} else if err != nil {
		return err
	}
	from := bulk(source).Unhurried()
	for _, t := range tables {
		if err := c.copyTable(from, t); err != nil {
			return fmt.Errorf("copy %s: %w", t.Name, err)
		}
	}
	for _, t := range tables {
		switch same, err := c.verify(t); {
		case err != nil:
			return fmt.Errorf("verify %s: %w", t.Name, err)
		case !same && c.occupied:
			return refusal
		case !same:
			return fmt.Errorf("what was read back from %s differs from the source, so nothing was copied", t.Name)
		}
	}
	return nil
}

// partSize is about how many bytes are held at a time.
const partSize = 1 << 20

func (c *copier) copyTable(from sqlstore.Conn, t *table) error {
	var d digest
	var values []any
	var size int
	failed := c.clear(from, t)
	write := func() {
		if failed = cmp.Or(failed, context.Cause(c.ctx)); failed == nil && !c.occupied {
			failed = c.to.Insert(&t.Table, values)
		}
		clear(values)
		values, size = values[:0], 0
	}
	err := t.scan(from, func(row sqlstore.Row) {
		if failed != nil {
			return
		}
		for _, value := range row {
			values = append(values, value)
		}
		if size += d.add(row); size >= partSize {
			write()
		}
		c.step(t)
	})
	write()
	c.digests[t] = d
	return cmp.Or(failed, err)
}

// clear removes the rows that the source's will replace.
func (c *copier) clear(from sqlstore.Conn, t *table) error {
	if t.owner == t {
		c.names[t] = map[string]bool{}
		if err := t.scan(from, func(row sqlstore.Row) { c.names[t][row.Text(0)] = true }); err != nil {
			return err
		}
	}
	switch {
	case c.occupied:
		return nil
	case t.owner != nil:
		return c.to.Exec(`DELETE FROM `+t.Name+` WHERE `+t.Columns[0]+` IN (...)`, sqlstore.Names(slices.Collect(maps.Keys(c.names[t.owner]))))
	}
	return c.to.Exec(`DELETE FROM ` + t.Name)
}

func (c *copier) verify(t *table) (same bool, err error) {
	var d digest
	err = t.scan(c.to, func(row sqlstore.Row) {
		if c.ctx.Err() == nil && (t.owner == nil || c.names[t.owner][row.Text(0)]) {
			d.add(row)
			c.step(t)
		}
	})
	return d == c.digests[t], cmp.Or(context.Cause(c.ctx), err)
}

// step counts a row. Each job has two, its own and its state's, and each is copied and then verified.
func (c *copier) step(t *table) {
	if t == jobs || t == ready || t == leases || t == done || t == parked {
		c.steps++
		c.progress(c.steps, 4*c.before.jobs)
	}
}
