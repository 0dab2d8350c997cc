package postgres

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// Nearly every job is made ready, leased and done. Those moves are written here
// with no look-up: rows are deleted by the addresses learnt in locking them, and
// inserted from arrays. Any other move takes the shared SQL.

// addresses are the places of rows in a table (their ctid), which hold still while the rows are locked.
type addresses []int64

// leasesQuery leaves out a lease whose ack is posted. The mark is on the locked
// row itself, so it is seen even if it was committed after the statement began.
const leasesQuery = `
	SELECT r.id, r.token, r.cancelled,
	       CASE WHEN r.id <= (SELECT max(parent) FROM warren_dependencies)
	            THEN (SELECT min(child) FROM warren_dependencies WHERE parent = r.id) END,
	       r.ctid
	FROM warren_leases r WHERE r.id IN (...) AND NOT r.acked FOR UPDATE OF r`

func scanLease(row sqlstore.Row) store.Held {
	return store.Held{ID: row.Int(0), Token: row.Int(1), Cancelled: row.Int(2) == 1, HasDependents: row[3] != nil}
}

// Leases implements store.Tx.
func (t *tx) Leases(ids []int64) ([]store.Held, error) {
	leases, remember := make([]store.Held, 0, len(ids)), t.rememberAddress(2*len(ids), 4)
	t.pipeline.queue(leasesQuery+` SKIP LOCKED`, func(row sqlstore.Row) {
		leases = append(leases, scanLease(row))
		remember(row)
	}, sqlstore.IDs(ids))
	err := t.readAhead(len(ids))
	return leases, err
}

// rememberAddress returns a visitor for rows that have a job's id first and its row's address in the given column.
func (t *tx) rememberAddress(rows, column int) func(sqlstore.Row) {
	if t.locked == nil {
		t.locked = make(map[int64]int64, rows)
	}
	return func(row sqlstore.Row) { t.locked[row.Int(0)] = row.Int(column) }
}

// Move implements store.Tx, in parts so that no round trip comes near answerLimit.
func (t *tx) Move(moves []store.Move) (err error) {
	for part := range slices.Chunk(moves, 20_000) {
		err = cmp.Or(err, t.move(part))
	}
	return err
}

func (t *tx) move(moves []store.Move) error {
	var plan movePlan
	var others []store.Move
	for i := range moves {
		m := &moves[i]
		address, locked := t.locked[m.Job.ID]
		delete(t.locked, m.Job.ID)
		t.noteFloor(m)
		t.leased = t.leased || m.Job.State == store.Running
		if to := m.Job.State; (locked || m.From.State == 0) && (to == store.Ready || to == store.Running || to == store.Done) {
			t.Count(m)
			plan.add(m, address)
		} else {
			others = append(others, *m)
		}
	}
	return cmp.Or(plan.write(t.pipeline), t.Tx.Move(others))
}

// movePlan is rows to delete, and the columns of rows to insert.
type movePlan struct {
	unready, unleased addresses
	ready             [4]sqlstore.IDs
	leases            [7]sqlstore.IDs
	done              [3]sqlstore.IDs
}

func (p *movePlan) add(m *store.Move, address int64) {
	switch m.From.State {
	case store.Ready:
		p.unready = append(p.unready, address)
	case store.Running:
		p.unleased = append(p.unleased, address)
	}
	switch job := m.Job; job.State {
	case store.Ready:
		appendRow(p.ready[:], job.Lane, int64(job.Priority), job.Position(), job.ID)
	case store.Running:
		appendRow(p.leases[:], job.ID, job.Lane, job.Lease.Consumer, job.Lease.Token, int64(job.At), sqlstore.Flag(job.Lease.Last), sqlstore.Flag(job.Lease.Cancelled))
	default:
		appendRow(p.done[:], job.Lane, job.ID, int64(job.At))
	}
}

func appendRow(columns []sqlstore.IDs, row ...int64) {
	for i, value := range row {
		columns[i] = append(columns[i], value)
	}
}

func (p *movePlan) write(conn *pipeline) error {
	r, l, d := &p.ready, &p.leases, &p.done
	return cmp.Or(
		conn.Exec(`DELETE FROM warren_ready WHERE ctid IN (...)`, p.unready),
		conn.Exec(`DELETE FROM warren_leases WHERE ctid IN (...)`, p.unleased),
		conn.Exec(`INSERT INTO warren_ready (lane, priority, position, id) SELECT unnest(?), unnest(?), unnest(?), unnest(?)`, r[0], r[1], r[2], r[3]),
		conn.Exec(`
			INSERT INTO warren_leases (id, lane, consumer, token, at, last, cancelled)
			SELECT unnest(?), unnest(?), unnest(?), unnest(?), unnest(?), unnest(?), unnest(?)`, l[0], l[1], l[2], l[3], l[4], l[5], l[6]),
		conn.Exec(`INSERT INTO warren_done (lane, id, at) SELECT unnest(?), unnest(?), unnest(?)`, d[0], d[1], d[2]))
}
