package sqlite

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// tx adds SQLite's ids and endings to the shared SQL.
//
// The next id is one above the highest in warren_jobs or warren_meta.last_id.
// Unlike AUTOINCREMENT, that costs an enqueue no extra page.
type tx struct {
	sqlstore.Tx
	conn      *conn
	end       func(t *tx, keep bool) error
	lastID    int64 // zero until read
	lastIDOff bool  // lastID is not the id of a stored job
}

func (t *tx) Alone() bool { return true }

func (t *tx) LastID() (int64, error) {
	if t.lastID != 0 {
		return t.lastID, nil
	}
	err := t.conn.Query(`SELECT max(last_id, coalesce((SELECT max(id) FROM warren_jobs), 0)) FROM warren_meta`,
		func(row sqlstore.Row) { t.lastID = row.Int(0) })
	return t.lastID, err
}

func (t *tx) NewIDs(count int) ([]int64, error) {
	if _, err := t.LastID(); err != nil {
		return nil, err
	}
	ids := make([]int64, count)
	for i := range ids {
		t.lastID++
		ids[i], t.lastIDOff = t.lastID, true
	}
	return ids, nil
}

func (t *tx) Insert(jobs []*store.Job) error {
	if len(jobs) > 0 && jobs[len(jobs)-1].ID == t.lastID {
		t.lastIDOff = false
	}
	return t.Tx.Insert(jobs)
}

func (t *tx) Delete(ids []int64) error {
	last, err := t.LastID()
	if err != nil {
		return err
	}
	t.lastIDOff = t.lastIDOff || slices.Contains(ids, last)
	return t.Tx.Delete(ids)
}

func (t *tx) Commit(bool) error {
	err := cmp.Or(t.conn.failed, t.Flush())
	if err == nil && t.lastIDOff {
		err = t.conn.Exec(`UPDATE warren_meta SET last_id = ?`, t.lastID)
	}
	if err != nil {
		t.Rollback()
		return err
	}
	end := t.end
	t.end = nil
	return end(t, true)
}

func (t *tx) Rollback() {
	if end := t.end; end != nil {
		t.end = nil
		_ = end(t, false) // the error that led here is the one to report
	}
}
