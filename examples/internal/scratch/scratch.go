// Package scratch gives the examples a database that leaves nothing behind.
package scratch

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/warren-queue/warren/store/sqlite"
)

// Run calls example with a new database and its path, and then removes it.
func Run(example func(ctx context.Context, db *sqlite.DB, path string) error) (err error) {
	dir, err := os.MkdirTemp("", "warren-example")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	ctx, path := context.Background(), filepath.Join(dir, "warren.db")
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(example(ctx, db, path), db.Close())
}
