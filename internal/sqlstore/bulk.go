package sqlstore

// Bulk is a store's transaction, as used to copy whole tables from one database to another.
type Bulk interface {
	// Unhurried returns the transaction's connection, freed of any limit on time.
	Unhurried() Conn
	// Imported moves every source of ids past the rows that were inserted, and that of jobs past lastID.
	Imported(lastID int64) error
}
