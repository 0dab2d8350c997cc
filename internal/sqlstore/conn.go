// Package sqlstore is the SQL that SQLite and PostgreSQL agree on. It
// implements most of store.Tx over a Conn, which hides how they differ.
package sqlstore

import (
	"database/sql/driver"

	"github.com/warren-queue/warren/store"
)

// Conn runs statements inside one transaction.
//
// Parameters are written "?" and are int64, string, []byte or nil. A statement
// may have one "column IN (...)", whose argument is an IDs or Names. It may be
// run once for each part of that list, so it must not order, limit or sum over it.
type Conn interface {
	Exec(query string, args ...any) error
	// Query calls each for every row. The Row is reused; what its methods return is not.
	Query(query string, each func(Row), args ...any) error
	// Insert writes rows, given one after another in values.
	Insert(into *Table, values []any) error
}

// IDs is the argument for "IN (...)". A Conn may sort it.
type IDs []int64

// Names is the argument for "IN (...)".
type Names []string

// Table is the target of a Conn.Insert.
type Table struct {
	Name       string
	Columns    []string
	OnConflict string // an upsert clause, or empty
}

// Dialect holds the fragments of SQL that differ between databases.
type Dialect struct {
	// Contains is a condition that the bytes in the column %s contain the
	// lower-case text of one parameter, ignoring ASCII case.
	Contains string
	// TextContains is Contains for a text column.
	TextContains string
}

// Row is one result row, of int64, string, []byte or nil values.
type Row []driver.Value

// Int returns column i, or 0 for NULL.
func (r Row) Int(i int) int64 {
	n, _ := r[i].(int64)
	return n
}

// Time returns column i, or 0 for NULL.
func (r Row) Time(i int) store.Time { return store.Time(r.Int(i)) }

// Text returns column i, or "" for NULL.
func (r Row) Text(i int) string {
	s, _ := r[i].(string)
	return s
}

// Bytes returns column i, or nil for NULL.
func (r Row) Bytes(i int) []byte {
	if s, edited := r[i].(string); edited { // SQLite keeps text that was written to a BLOB by hand
		return []byte(s)
	}
	b, _ := r[i].([]byte)
	return b
}

// collect returns a value for each row of a query.
func collect[T any](conn Conn, query string, scan func(Row) T, args ...any) ([]T, error) {
	var all []T
	err := conn.Query(query, func(row Row) { all = append(all, scan(row)) }, args...)
	return all, err
}

func firstInt(row Row) int64   { return row.Int(0) }
func firstText(row Row) string { return row.Text(0) }

func nullable[T int64 | string](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// Flag is how a boolean is stored.
func Flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// blob keeps a nil slice from being stored as NULL.
func blob(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
