package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warren-queue/warren/internal/sqlstore"
)

var errOnVFS = errors.New("this needs the real file system")

// Backup implements store.Store. The copy appears under its name only when it is whole.
func (db *DB) Backup(ctx context.Context, path string) (err error) {
	if db.app == nil {
		return errOnVFS
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("back up to %s: %w; choose a new name", path, os.ErrExist)
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return fmt.Errorf("back up to %s: %w", path, errors.Unwrap(err)) // without the temporary name
	}
	_, err = db.app.ExecContext(ctx, `VACUUM INTO ?`, partial.Name())
	if err = errors.Join(explain(err), partial.Sync(), partial.Close()); err == nil {
		err = os.Rename(partial.Name(), path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("back up to %s: %w", path, err), os.Remove(partial.Name()))
	}
	return syncDirectory(filepath.Dir(path))
}

// Compact implements store.Store. Writers wait while it rewrites the file.
func (db *DB) Compact(ctx context.Context) error {
	if db.app == nil {
		return errOnVFS
	}
	if _, err := db.app.ExecContext(ctx, `VACUUM`); err != nil {
		return explain(err)
	}
	db.writer.mu.Lock()
	defer db.writer.mu.Unlock()
	return db.writer.emptyLog(ctx, lockPatience)
}

// Verify implements store.Store.
func (db *DB) Verify(ctx context.Context) ([]string, error) {
	if db.readers == nil {
		return db.verifyAlone()
	}
	var problems []string
	err := db.readers.SelectContext(ctx, &problems, integrityCheck)
	return problems, explain(err)
}

const integrityCheck = `SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok'`

func (db *DB) verifyAlone() (problems []string, err error) {
	db.writer.mu.Lock()
	defer db.writer.mu.Unlock()
	err = (&conn{runner: db.writer}).Query(integrityCheck, func(row sqlstore.Row) { problems = append(problems, row.Text(0)) })
	return problems, err
}
