package sqlite

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/warren-queue/warren/store"
)

var errNotADatabase = errors.New("the file is not a SQLite database, and was left as it is")

// code returns the primary result code in err, or 0.
func code(err error) int {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		return cause.Code() & 0xff
	}
	return 0
}

// explain says what a SQLite error means for the user.
func explain(err error) error {
	switch code(err) {
	case lib.SQLITE_BUSY:
		return fmt.Errorf("%w: %w", store.ErrBusy, err)
	case lib.SQLITE_NOTADB:
		return fmt.Errorf("%w: %w", errNotADatabase, err)
	case lib.SQLITE_CORRUPT:
		return fmt.Errorf("the database is damaged; restore it from a backup: %w", err)
	case lib.SQLITE_FULL:
		return fmt.Errorf("the disk is full; free some space: %w", err)
	case lib.SQLITE_IOERR: // which is also how a full disk shows when the shared index of the log must grow
		return fmt.Errorf("the disk is full or failing: %w", err)
	case lib.SQLITE_READONLY, lib.SQLITE_CANTOPEN:
		return fmt.Errorf("this user needs to read and write both the file and its directory: %w", err)
	}
	return err
}
