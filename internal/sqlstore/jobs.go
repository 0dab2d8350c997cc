package sqlstore

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/warren-queue/warren/store"
)

var (
	jobsTable  = &Table{Name: "warren_jobs", Columns: []string{"id", "lane", "priority", "created_at", "options", "payload"}}
	marksTable = &Table{Name: "warren_marks", Columns: []string{"id", "marks"},
		OnConflict: "ON CONFLICT (id) DO UPDATE SET marks = excluded.marks"}
)

// EncodeOptions returns the value of the column warren_jobs.options.
func EncodeOptions(options *store.Options) any {
	if options == store.NoOptions {
		return nil
	}
	return encode(options)
}

// Insert implements store.Tx.
func (t *Tx) Insert(jobs []*store.Job) error {
	values := make([]any, 0, len(jobs)*len(jobsTable.Columns))
	options, encoded := store.NoOptions, any(nil)
	for _, job := range jobs {
		if job.Options != options {
			options, encoded = job.Options, EncodeOptions(job.Options)
		}
		values = append(values, job.ID, job.Lane, int64(job.Priority), int64(job.Created), encoded, blob(job.Payload))
	}
	return t.conn.Insert(jobsTable, values)
}

// Replace implements store.Tx.
func (t *Tx) Replace(job *store.Job) error {
	if err := t.conn.Exec(`DELETE FROM warren_outputs WHERE id = ?`, job.ID); err != nil {
		return err
	}
	return t.conn.Exec(`UPDATE warren_jobs SET lane = ?, priority = ?, options = ?, payload = ? WHERE id = ?`,
		job.Lane, int64(job.Priority), EncodeOptions(job.Options), blob(job.Payload), job.ID)
}

// SaveMarks implements store.Tx.
func (t *Tx) SaveMarks(jobs []*store.Job) error {
	values := make([]any, 0, 2*len(jobs))
	for _, job := range jobs {
		values = append(values, job.ID, encode(&job.Marks))
	}
	return t.conn.Insert(marksTable, values)
}

// Delete implements store.Tx.
func (t *Tx) Delete(ids []int64) error {
	for _, query := range []string{
		`DELETE FROM warren_jobs WHERE id IN (...)`,
		`DELETE FROM warren_marks WHERE id IN (...)`,
		`DELETE FROM warren_failures WHERE id IN (...)`,
		`DELETE FROM warren_outputs WHERE id IN (...)`,
		`DELETE FROM warren_dependencies WHERE child IN (...)`,
	} {
		if err := t.conn.Exec(query, IDs(ids)); err != nil {
			return err
		}
	}
	return nil
}

// Jobs implements store.Reader.
func (t *Tx) Jobs(ids []int64) ([]*store.Job, error) {
	var d decoder
	jobs, err := collect(t.conn, `
		SELECT j.id, j.lane, j.priority, j.created_at, j.options, m.marks, d.at,
		       p.state, p.at, p.gate, p.turn, p.cause, r.at, r.consumer, r.token, r.last, r.cancelled
		FROM warren_jobs j
		LEFT JOIN warren_marks m ON m.id = j.id
		LEFT JOIN warren_done d ON d.lane = j.lane AND d.id = j.id
		LEFT JOIN warren_parked p ON p.id = j.id
		LEFT JOIN warren_leases r ON r.id = j.id
		WHERE j.id IN (...)`,
		func(row Row) *store.Job {
			job := &store.Job{ID: row.Int(0), Lane: row.Int(1), Priority: int(row.Int(2)), Created: row.Time(3), Options: d.options(row.Text(4))}
			d.decode(row.Text(5), &job.Marks)
			switch {
			case row[6] != nil:
				job.Place = store.Place{State: store.Done, At: row.Time(6)}
			case row[7] != nil:
				job.Place = store.Place{State: store.State(row.Int(7)), At: row.Time(8), Gate: row.Text(9), Turn: int(row.Int(10)), Cause: row.Int(11)}
			case row[12] != nil:
				lease := store.Lease{Consumer: row.Int(13), Token: row.Int(14), Last: row.Int(15) == 1, Cancelled: row.Int(16) == 1}
				job.Place = store.Place{State: store.Running, At: row.Time(12), Lease: lease}
			default:
				job.State = store.Ready
			}
			return job
		}, IDs(slices.Clone(ids)))
	slices.SortFunc(jobs, func(a, b *store.Job) int { return cmp.Compare(a.ID, b.ID) })
	return jobs, d.or(err)
}

// Finished implements store.Reader.
func (t *Tx) Finished(lane int64, state store.State, above int64, limit int) ([]*store.Job, error) {
	query, args := `SELECT f.id, f.at, j.created_at, j.options FROM warren_done f JOIN warren_jobs j ON j.id = f.id
		WHERE f.lane = ? AND f.id > ? ORDER BY f.id LIMIT ? + 0`, []any{lane, above, int64(limit)}
	if state != store.Done {
		query, args = `SELECT f.id, f.at, j.created_at, j.options, f.cause FROM warren_parked f JOIN warren_jobs j ON j.id = f.id
			WHERE f.lane = ? AND f.state = ? + 0 AND f.id > ? ORDER BY f.id LIMIT ? + 0`, slices.Insert(args, 1, any(int64(state)))
	}
	var d decoder
	jobs, err := collect(t.conn, query, func(row Row) *store.Job {
		job := &store.Job{ID: row.Int(0), Lane: lane, Created: row.Time(2), Options: d.options(row.Text(3)), Place: store.Place{State: state, At: row.Time(1)}}
		if state != store.Done {
			job.Cause = row.Int(4)
		}
		return job
	}, args...)
	return jobs, d.or(err)
}

// Payloads implements store.Reader.
func (t *Tx) Payloads(jobs []*store.Job, limit int) error {
	byID := make(map[int64]*store.Job, len(jobs))
	ids := make(IDs, len(jobs))
	for i, job := range jobs {
		byID[job.ID], ids[i] = job, job.ID
	}
	fill := func(row Row) { byID[row.Int(0)].Payload = blob(row.Bytes(1)) }
	if limit > 0 {
		return t.conn.Query(`SELECT id, substr(payload, 1, CAST(? AS INTEGER)) FROM warren_jobs WHERE id IN (...)`, fill, int64(limit), ids)
	}
	return t.conn.Query(`SELECT id, payload FROM warren_jobs WHERE id IN (...)`, fill, ids)
}

// HeadColumns is what ScanHead reads, from warren_ready r, warren_jobs j and warren_marks m.
var HeadColumns = `r.id, r.priority, j.created_at, j.options, m.marks,
	CASE WHEN octet_length(j.payload) <= ` + strconv.Itoa(store.InlinePayload) + ` THEN j.payload END AS payload`

// Every LIMIT in this package is an expression, because SQLite plans a
// statement again on each run if its limit is a bare parameter.
var headQuery = `
	SELECT ` + HeadColumns + `
	FROM warren_ready r
	JOIN warren_jobs j ON j.id = r.id
	LEFT JOIN warren_marks m ON m.id = r.id
	WHERE r.lane = ? ORDER BY r.priority DESC, r.position LIMIT ? + 0`

// Head implements store.Tx where writers do not overlap.
func (t *Tx) Head(lane int64, limit int) ([]*store.Job, error) {
	return t.ScanHead(lane, headQuery, nil, lane, int64(limit))
}

// ScanHead returns the ready jobs of a query that starts with HeadColumns, and shows each row to visit if that is set.
func (t *Tx) ScanHead(lane int64, query string, visit func(Row), args ...any) ([]*store.Job, error) {
	var d decoder
	jobs, err := collect(t.conn, query, func(row Row) *store.Job {
		job := &store.Job{
			ID: row.Int(0), Lane: lane, Priority: int(row.Int(1)), Created: row.Time(2),
			Options: d.options(row.Text(3)), Payload: row.Bytes(5), Place: store.Place{State: store.Ready},
		}
		if d.decode(row.Text(4), &job.Marks); visit != nil {
			visit(row)
		}
		return job
	}, args...)
	return jobs, d.or(err)
}

const heldQuery = `
	SELECT r.id, r.token, r.cancelled,
	       CASE WHEN EXISTS (SELECT 1 FROM warren_dependencies WHERE parent = r.id) THEN 1 ELSE 0 END AS needed
	FROM warren_leases r WHERE `

func scanHeld(row Row) store.Held {
	return store.Held{ID: row.Int(0), Token: row.Int(1), Cancelled: row.Int(2) == 1, HasDependents: row.Int(3) == 1}
}

// Leases implements store.Tx where writers do not overlap.
func (t *Tx) Leases(ids []int64) ([]store.Held, error) {
	return collect(t.conn, heldQuery+`r.id IN (...)`, scanHeld, IDs(ids))
}

// LeasesOf implements store.Reader.
func (t *Tx) LeasesOf(consumer int64) ([]store.Held, error) {
	return collect(t.conn, heldQuery+`r.consumer = ? ORDER BY r.id`, scanHeld, consumer)
}
