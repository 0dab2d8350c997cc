package postgres

import "github.com/warren-queue/warren/internal/sqlstore"

// Unhurried implements sqlstore.Bulk.
func (t *tx) Unhurried() sqlstore.Conn {
	t.pipeline.limit = 0
	t.pipeline.queue(`SELECT set_config('idle_in_transaction_session_timeout', '0', true), set_config('enable_seqscan', 'on', true)`, nil)
	_ = t.pipeline.flush() // the next statement reports it
	return t.pipeline
}

// Imported implements sqlstore.Bulk.
func (t *tx) Imported(lastID int64) error {
	p := t.pipeline
	p.queue(`DELETE FROM warren_floors`, nil)
	p.queue(`SELECT setval('warren_ids', ?) WHERE ? > ?`, nil, lastID, lastID, t.lastID)
	for table, column := range map[string]string{"warren_lanes": "id", "warren_consumers": "id", "warren_failures": "seq"} {
		sequence := `pg_get_serial_sequence('` + table + `', '` + column + `')`
		p.queue(`SELECT setval(`+sequence+`, greatest(nextval(`+sequence+`), max(`+column+`))) FROM `+table, nil)
	}
	return p.flush()
}
