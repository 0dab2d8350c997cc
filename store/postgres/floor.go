package postgres

import (
	"cmp"
	"math"
	"slices"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// Claimed jobs leave dead entries at the head of the index of warren_ready, and no
// vacuum can remove them while any older transaction is open. So each lane has a
// floor, a place in its order that no ready job comes before, and claims start there.
//
// A transaction that puts a job before the floor lowers it, and one that claims now
// and then raises it to the first ready job. Both happen after the lane's counts
// are written, whose row lock keeps a raise from missing a job that is being committed.

// raiseAfter is how many jobs a process takes from a lane before it raises the floor.
const raiseAfter = 256

// rank is a place in the order of claiming: the negated priority and the position. It sorts as an array does.
type rank [2]int64

var lastRank = rank{math.MaxInt64, math.MaxInt64}

func (r rank) before(other rank) bool { return slices.Compare(r[:], other[:]) < 0 }

// laneChange is what a transaction has done to the ready jobs of one lane.
type laneChange struct {
	lane        int64
	firstAdded  rank // lastRank if none was
	lastRemoved rank
	removed     int
}

func (t *tx) change(lane int64) *laneChange {
	if t.changed == nil || t.changed.lane != lane {
		if t.changed = t.changes[lane]; t.changed == nil {
			if t.changes == nil {
				t.changes = map[int64]*laneChange{}
			}
			t.changed = &laneChange{lane: lane, firstAdded: lastRank}
			t.changes[lane] = t.changed
		}
	}
	return t.changed
}

func (t *tx) noteFloor(m *store.Move) {
	at := rank{-int64(m.Job.Priority), m.Job.Position()}
	if m.From.State == store.Ready {
		c := t.change(m.Job.Lane)
		c.lastRemoved, c.removed = at, c.removed+1
	}
	if m.Job.State == store.Ready {
		if c := t.change(m.Job.Lane); at.before(c.firstAdded) {
			c.firstAdded = at
		}
	}
}

// fromFloor selects a lane's first ready rows as r. Its parameters are the lane, a
// rank to start from if that is below the floor, and the limit. The order mixes
// directions, so it takes one range for the floor's priority and one for those below.
func fromFloor(lock string) string {
	const rows = `SELECT ctid, priority, position, id FROM warren_ready WHERE lane = f.lane AND `
	return `
		(SELECT lane, most, least(coalesce((SELECT rank FROM warren_floors WHERE lane = given.lane), '{-9223372036854775807,0}'), start) AS rank
		 FROM (SELECT ? AS lane, ? AS start, ? AS most) given OFFSET 0) f,
		LATERAL (
			SELECT * FROM (` + rows + `priority = -f.rank[1] AND position >= f.rank[2] ORDER BY position` + lock + `) same
			UNION ALL
			SELECT * FROM (` + rows + `priority < -f.rank[1] ORDER BY priority DESC, position` + lock + `) lower
			LIMIT f.most) r`
}

var (
	headQuery = `
		SELECT ` + sqlstore.HeadColumns + `, r.ctid FROM ` + fromFloor(` FOR UPDATE SKIP LOCKED`) + `
		JOIN warren_jobs j ON j.id = r.id
		LEFT JOIN warren_marks m ON m.id = r.id`
	raiseQuery = `
		INSERT INTO warren_floors SELECT ?, coalesce((SELECT ARRAY[-r.priority, r.position] FROM ` + fromFloor(``) + `), ?)
		ON CONFLICT (lane) DO UPDATE SET rank = excluded.rank`
)

func (t *tx) readHead(lane int64, limit int) ([]*store.Job, error) {
	start := t.change(lane).firstAdded
	jobs, err := t.ScanHead(lane, headQuery, t.rememberAddress(limit, 6), lane, sqlstore.IDs(start[:]), int64(limit))
	slices.SortFunc(jobs, func(a, b *store.Job) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Position(), b.Position()))
	})
	return jobs, err
}

// moveFloors follows Flush.
func (t *tx) moveFloors() {
	p := t.pipeline
	for lane, c := range t.changes {
		if added := sqlstore.IDs(c.firstAdded[:]); c.firstAdded != lastRank {
			p.queue(`UPDATE warren_floors SET rank = ? WHERE lane = ? AND rank > ?`, nil, added, lane, added)
		}
		if p.db.taken[lane] += c.removed; p.db.taken[lane] >= raiseAfter && c.removed > 0 {
			p.db.taken[lane] = 0
			p.queue(raiseQuery, nil, lane, lane, sqlstore.IDs(lastRank[:]), int64(1), sqlstore.IDs(c.lastRemoved[:]))
		}
	}
}

// DeleteQueue implements store.Tx.
func (t *tx) DeleteQueue(name string) error {
	clear(t.pipeline.db.taken)
	return cmp.Or(t.pipeline.Exec(`DELETE FROM warren_floors WHERE lane IN (SELECT id FROM warren_lanes WHERE queue = ?)`, name), t.Tx.DeleteQueue(name))
}
