// Package address opens whichever store an address names, for the CLI and for tests.
package address

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/warren-queue/warren/internal/redact"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/store/postgres"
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

// IsPostgres reports whether an address names a PostgreSQL database rather than a file.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://") || redact.IsKeywords(address)
}

// Open opens the SQLite file or PostgreSQL database at address. Without create, it must have Warren's tables.
func Open(ctx context.Context, address string, create bool) (DB, error) {
	switch {
	case IsPostgres(address):
		return open(ctx, address, create, postgres.Open, postgres.MustExist())
	case redact.IsURL(address):
		return nil, fmt.Errorf("open %s: the address must be a file's path or start with postgres://", Display(address))
	}
	return open(ctx, address, create, sqlite.Open, sqlite.MustExist())
}

func open[D DB, O any](ctx context.Context, address string, create bool, open func(context.Context, string, ...O) (D, error), mustExist O) (DB, error) {
	var options []O
	if !create {
		options = append(options, mustExist)
	}
	db, err := open(ctx, address, options...)
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Display returns an address as it may be shown in a log or an error: without its password.
func Display(address string) string { return redact.Address(address) }
