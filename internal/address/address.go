// Package address opens whichever store an address names, for the CLI and for tests.
package address

import (
	"context"
	"database/sql"

	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/store/sqlite"
)

// DB is what every store offers.
type DB interface {
	store.Store
	// SQL returns a pool for the application's own transactions.
	SQL() *sql.DB
	// Created reports whether opening it created Warren's tables.
	Created() bool
}

// Open opens the SQLite file at address. Without create, it must exist.
func Open(ctx context.Context, address string, create bool) (DB, error) {
	var options []sqlite.Option
	if !create {
		options = append(options, sqlite.MustExist())
	}
	db, err := sqlite.Open(ctx, address, options...)
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Display returns an address as it may be shown in a log or an error.
func Display(address string) string { return address }
