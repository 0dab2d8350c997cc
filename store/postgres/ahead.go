package postgres

import (
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// A round trip costs more than most statements, and a busy process repeats itself.
// So the writer asks early for what its last transactions went on to ask for.

// habits is what one transaction of the writer leaves for the next.
type habits struct {
	refills int64 // a lane from which the last claimed as many jobs as it had settled

	// A spare id that is not used leaves a gap, so one is drawn only after a long run of single enqueues.
	singles       int
	spareID       int64
	spareRevision int64
	spareConn     *pgconn.PgConn // a server that has crashed since may hand the id out again
}

const (
	singlesBeforeSpare = 64
	mostAhead          = 500
)

// early is the head of a lane, read together with the leases that are being settled.
type early struct {
	lane  int64
	limit int
	jobs  []*store.Job
}

// inherit takes up the habits. The spare id is as good as a new one if nobody has
// drawn another since, or changed something, such as deleting a queue, that depends on the last id.
func (t *tx) inherit() {
	h := &t.pipeline.db.habits
	t.early.lane, h.refills = h.refills, 0
	if h.spareID != 0 && (h.spareID != t.lastID || h.spareRevision != t.Revision() || h.spareConn != t.pipeline.conn.Conn().PgConn()) {
		h.spareID, h.singles = 0, 0
	}
}

// readAhead sends the queued statements, and with them a read of the lane that is likely to be claimed from.
func (t *tx) readAhead(settling int) (err error) {
	if t.settling += settling; t.early.lane != 0 && t.early.limit == 0 && len(t.changes) == 0 {
		t.early.limit = min(settling, mostAhead)
		t.early.jobs, err = t.readHead(t.early.lane, t.early.limit)
		return err
	}
	return t.pipeline.flush()
}

// Head implements store.Tx.
func (t *tx) Head(lane int64, limit int) (jobs []*store.Job, err error) {
	e, c := t.early, t.change(lane)
	t.early = early{}
	if e.lane == lane && limit <= e.limit && c.removed == 0 && c.firstAdded == lastRank {
		jobs = e.jobs[:min(limit, len(e.jobs))]
	} else {
		jobs, err = t.readHead(lane, limit)
	}
	if limit == min(t.settling, mostAhead) && len(jobs) == limit {
		t.pipeline.db.habits.refills = lane
	}
	return jobs, err
}

// NewIDs implements store.Tx.
func (t *tx) NewIDs(count int) (ids []int64, err error) {
	h := &t.pipeline.db.habits
	if count == 1 && h.spareID != 0 && !t.alone {
		ids = []int64{h.spareID}
	} else if ids, err = newIDs(t.pipeline, count); err != nil || count == 0 {
		return nil, err
	}
	if h.singles++; count > 1 || h.spareID == 0 && ids[0] != t.lastID+1 {
		h.singles = 0
	}
	h.spareID, t.lastID, t.wantsSpare = 0, ids[count-1], h.singles >= singlesBeforeSpare && !t.alone && t.pipeline.direct
	return ids, nil
}

// drawSpare goes with the commit.
func (t *tx) drawSpare() {
	if h := &t.pipeline.db.habits; t.wantsSpare {
		h.spareConn = t.pipeline.conn.Conn().PgConn()
		t.pipeline.queue(`SELECT nextval('warren_ids')`, func(row sqlstore.Row) { h.spareID, h.spareRevision = row.Int(0), t.Revision() })
	}
}
