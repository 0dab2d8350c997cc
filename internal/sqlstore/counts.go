package sqlstore

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/store"
)

type laneCause struct{ lane, cause int64 }

var causesTable = &Table{Name: "warren_causes", Columns: []string{"lane", "cause", "jobs"},
	OnConflict: "ON CONFLICT (lane, cause) DO UPDATE SET jobs = warren_causes.jobs + excluded.jobs"}

func (t *Tx) count(lane int64, place *store.Place, change int64) {
	if place.State != 0 {
		t.counts.at(lane)[place.State] += change
	}
	if place.State == store.Dead {
		*t.causes.at(laneCause{lane, place.Cause}) += change
	}
}

// Flush writes the counts that have changed. It comes last, and lanes go in id
// order, so that concurrent writers hold them briefly and cannot deadlock on them.
func (t *Tx) Flush() error {
	run := script{conn: t.conn}
	for _, lane := range slices.Sorted(slices.Values(t.counts.keys)) {
		c := t.counts.at(lane)
		run.exec(`
			UPDATE warren_lanes SET scheduled = scheduled + ?, blocked = blocked + ?, ready = ready + ?,
				running = running + ?, done = done + ?, dead = dead + ?, cancelled = cancelled + ?
			WHERE id = ?`,
			c[store.Scheduled], c[store.Blocked], c[store.Ready], c[store.Running], c[store.Done], c[store.Dead], c[store.Cancelled], lane)
	}
	for i, key := range t.causes.keys {
		run.insert(causesTable, []any{key.lane, key.cause, t.causes.values[i]})
		if t.causes.values[i] <= 0 {
			run.exec(`DELETE FROM warren_causes WHERE lane = ? AND cause = ? AND jobs = 0`, key.lane, key.cause)
		}
	}
	t.counts, t.causes = groups[int64, store.Counts]{}, groups[laneCause, int64]{}
	return run.err
}

const lanesQuery = `SELECT id, queue, kind, scheduled, blocked, ready, running, done, dead, cancelled FROM warren_lanes`

func (t *Tx) lanes(query string, args ...any) ([]store.Lane, error) {
	lanes, err := collect(t.conn, query, func(row Row) store.Lane {
		lane := store.Lane{ID: row.Int(0), Queue: row.Text(1), Kind: row.Text(2)}
		for state := store.Scheduled; state <= store.Cancelled; state++ {
			lane.Counts[state] = row.Int(2 + int(state))
		}
		lane.Counts.Add(t.counts.get(lane.ID))
		return lane
	}, args...)
	slices.SortFunc(lanes, func(a, b store.Lane) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Kind, b.Kind)) })
	return lanes, err
}

// Lanes implements store.Reader.
func (t *Tx) Lanes(queues []string) ([]store.Lane, error) {
	query, args := named(lanesQuery, "queue", queues)
	return t.lanes(query, args...)
}

// LanesByID implements store.Reader.
func (t *Tx) LanesByID(ids []int64) ([]store.Lane, error) {
	return t.lanes(lanesQuery+` WHERE id IN (...)`, IDs(ids))
}

// Stocked implements store.Reader.
func (t *Tx) Stocked() ([]int64, error) {
	ids, err := collect(t.conn, `SELECT id FROM warren_lanes WHERE ready > 0`, firstInt)
	if err != nil || len(t.counts.keys) == 0 {
		return ids, err
	}
	lanes, err := t.LanesByID(slices.Concat(ids, t.counts.keys))
	ids = ids[:0]
	for _, lane := range lanes {
		if lane.Counts[store.Ready] > 0 {
			ids = append(ids, lane.ID)
		}
	}
	return slices.Compact(ids), err
}

// Causes implements store.Reader.
func (t *Tx) Causes() ([]store.CauseCount, error) {
	if err := t.Flush(); err != nil {
		return nil, err
	}
	return collect(t.conn, `SELECT lane, cause, jobs FROM warren_causes`, func(row Row) store.CauseCount {
		return store.CauseCount{Lane: row.Int(0), Cause: row.Int(1), Jobs: row.Int(2)}
	})
}
