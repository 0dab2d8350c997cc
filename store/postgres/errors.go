package postgres

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/warren-queue/warren/store"
)

// The server's codes for the errors that Warren explains.
const (
	lockNotAvailable      = "55P03"
	diskFull              = "53100"
	tooManyConnections    = "53300"
	noSuchDatabase        = "3D000"
	readOnly              = "25006"
	insufficientPrivilege = "42501"
)

// explain says what a server's error means for the user.
func explain(err error) error {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch cause.Code {
	case lockNotAvailable:
		return fmt.Errorf("%w: %w", store.ErrBusy, err)
	case diskFull:
		return fmt.Errorf("the server's disk is full; free some space: %w", err)
	case tooManyConnections:
		return fmt.Errorf("the server has no connection to spare; raise its max_connections or use a pooler: %w", err)
	case noSuchDatabase:
		return fmt.Errorf("create the database first, with createdb; Warren creates only its tables: %w", err)
	case readOnly:
		return fmt.Errorf("the server or the transaction is read-only, as a standby is: %w", err)
	case insufficientPrivilege:
		return fmt.Errorf("this role needs to own Warren's tables, or to be allowed to create them in its schema: %w", err)
	}
	return err
}

// refused reports whether the server answered with an error and kept the
// session. It has then certainly rolled back; after any other error it may have committed.
func refused(err error) bool {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && cause.SeverityUnlocalized == "ERROR"
}
