package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"time"
)

func openForApplication(f file) (*sql.DB, error) {
	connector, err := f.connector(url.Values{"_txlock": {"immediate"}},
		fmt.Sprintf("busy_timeout(%d)", lockPatience.Milliseconds()), "synchronous(FULL)", "foreign_keys(1)")
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(patientConnector{connector}), nil
}

type patientConnector struct{ driver.Connector }

func (c patientConnector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := connect(ctx, c.Connector)
	if err != nil {
		return nil, err
	}
	return patientConn{inner}, nil
}

// patientConn waits for the write lock as Warren's writers do, so that they cannot starve it.
type patientConn struct{ driverConn }

// Unwrap lets the driver's own functions reach its connection.
func (c patientConn) Unwrap() driver.Conn { return c.driverConn }

func (c patientConn) BeginTx(ctx context.Context, options driver.TxOptions) (tx driver.Tx, err error) {
	if options.ReadOnly {
		return c.driverConn.BeginTx(ctx, options)
	}
	if err := setBusyTimeout(c, 0); err != nil {
		return nil, err
	}
	err = whileBusy(ctx, lockPatience, func() (err error) {
		// Cancelling could report an error for a commit that happened.
		tx, err = c.driverConn.BeginTx(context.WithoutCancel(ctx), options)
		return err
	})
	restored := setBusyTimeout(c, lockPatience)
	if err == nil && restored != nil {
		return nil, errors.Join(restored, tx.Rollback())
	}
	return tx, err
}

func setBusyTimeout(c driver.ExecerContext, timeout time.Duration) error {
	_, err := c.ExecContext(context.Background(), fmt.Sprintf("PRAGMA busy_timeout = %d", timeout.Milliseconds()), nil)
	return err
}
