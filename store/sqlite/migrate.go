package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	"github.com/jmoiron/sqlx"

	"github.com/warren-queue/warren"
	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

// migrations[n] takes the schema from version n to n+1, and sets warren_meta.format.
var migrations = [sqlstore.Format]string{warren.Schema}

// migrate brings the file to the current format in one transaction. Until it
// has read the file as a database of a known format, it writes nothing.
func migrate(ctx context.Context, f file, mustExist bool) (created bool, err error) {
	connector, err := f.connector(url.Values{"_txlock": {"immediate"}})
	if err != nil {
		return false, err
	}
	db := sqlx.NewDb(sql.OpenDB(connector), "sqlite")
	db.SetMaxOpenConns(1)
	defer func() { err = errors.Join(err, db.Close()) }()

	err = whileBusy(ctx, lockPatience, func() error {
		format, err := readFormat(db)
		if err != nil {
			return err
		}
		if format == 0 && mustExist {
			return fmt.Errorf("%w: the file has none of Warren's tables", store.ErrNoDatabase)
		}
		if err := useWAL(db); err != nil || format == sqlstore.Format {
			return err
		}
		created, err = applyMigrations(db)
		return err
	})
	return created, err
}

func readFormat(db sqlx.Queryer) (format int64, err error) {
	if err := sqlx.Get(db, &format, `SELECT count(*) FROM sqlite_schema WHERE name = 'warren_meta'`); err != nil || format == 0 {
		return 0, err
	}
	if err := sqlx.Get(db, &format, `SELECT format FROM warren_meta`); err != nil {
		return 0, err
	}
	return format, sqlstore.CheckFormat(format)
}

func useWAL(db *sqlx.DB) error {
	var mode string
	// The page size applies only to an empty file.
	if err := db.Get(&mode, fmt.Sprintf(`PRAGMA page_size = %d; PRAGMA journal_mode = WAL`, pageSize)); err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("write-ahead logging is not available here; keep the database on a local disk")
	}
	return nil
}

func applyMigrations(db *sqlx.DB) (created bool, err error) {
	tx, err := db.Beginx()
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	format, err := readFormat(tx) // again, since another process may have got the lock first
	if err != nil {
		return false, err
	}
	for _, migration := range migrations[format:] {
		if _, err := tx.Exec(migration); err != nil {
			return false, err
		}
	}
	return format == 0, tx.Commit()
}
