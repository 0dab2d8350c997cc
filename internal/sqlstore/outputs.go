package sqlstore

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/store"
)

var (
	failuresTable = &Table{Name: "warren_failures", Columns: []string{"id", "attempt", "at", "error"}}
	outputsTable  = &Table{Name: "warren_outputs", Columns: []string{"id", "slot", "data"},
		OnConflict: "ON CONFLICT (id, slot) DO UPDATE SET data = excluded.data"}
)

// AddFailures implements store.Tx.
func (t *Tx) AddFailures(failures []store.Failure) error {
	values := make([]any, 0, 4*len(failures))
	for _, f := range failures {
		values = append(values, f.ID, int64(f.Attempt), int64(f.At), f.Error)
	}
	return t.conn.Insert(failuresTable, values)
}

// Failures implements store.Reader.
func (t *Tx) Failures(ids []int64) ([]store.Failure, error) {
	failures, err := collect(t.conn, `SELECT id, attempt, at, error FROM warren_failures WHERE id IN (...) ORDER BY id, seq`, func(row Row) store.Failure {
		return store.Failure{ID: row.Int(0), Attempt: int(row.Int(1)), At: row.Time(2), Error: row.Text(3)}
	}, IDs(slices.Clone(ids)))
	slices.SortStableFunc(failures, func(a, b store.Failure) int { return cmp.Compare(a.ID, b.ID) })
	return failures, err
}

// SaveOutputs implements store.Tx.
func (t *Tx) SaveOutputs(outputs []store.Output) error {
	values := make([]any, 0, 3*len(outputs))
	for _, o := range outputs {
		values = append(values, o.ID, int64(o.Slot), blob(o.Data))
	}
	return t.conn.Insert(outputsTable, values)
}

// Outputs implements store.Reader.
func (t *Tx) Outputs(ids []int64, slot store.Slot) (map[int64][]byte, error) {
	outputs := map[int64][]byte{}
	err := t.conn.Query(`SELECT id, data FROM warren_outputs WHERE id IN (...) AND slot = ?`,
		func(row Row) { outputs[row.Int(0)] = blob(row.Bytes(1)) }, IDs(slices.Clone(ids)), int64(slot))
	return outputs, err
}
