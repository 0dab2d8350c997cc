package sqlite

import "github.com/warren-queue/warren/internal/sqlstore"

// Unhurried implements sqlstore.Bulk.
func (t *tx) Unhurried() sqlstore.Conn { return t.conn }

// Imported implements sqlstore.Bulk. SQLite's other ids follow the rows by themselves.
func (t *tx) Imported(lastID int64) error {
	own, err := t.LastID()
	t.lastID, t.lastIDOff = max(own, lastID), true
	return err
}
