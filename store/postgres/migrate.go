package postgres

import (
	"context"
	_ "embed" // for go:embed
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/jackc/pgx/v5"

	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/store"
)

//go:embed schema.sql
var schemaV1 string

// migrations[n] takes the schema from version n to n+1, and sets warren_meta.format.
var migrations = [sqlstore.Format]string{schemaV1}

const oldestServer = 13

// home is where Warren's tables are.
type home struct {
	database, schema string
	identity         string
	writersLock      int64
	pooled           bool
	created          bool
}

// lockKey makes the key of an advisory lock, which all the users of a database share.
func lockKey(name string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("warren/" + name))
	return int64(hash.Sum64() >> 1)
}

// migrate brings the tables to the current format in one transaction.
func migrate(ctx context.Context, conn *pgx.Conn, mustExist bool) (h home, err error) {
	h.pooled = !direct(conn.PgConn())
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if err := h.locate(ctx, tx); err != nil {
			return err
		}
		format, err := h.readFormat(ctx, tx)
		switch {
		case err != nil || format == sqlstore.Format:
			return err
		case format == 0 && mustExist:
			return fmt.Errorf("%w: schema %q has none of Warren's tables", store.ErrNoDatabase, h.schema)
		}
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, lockKey("migrate/"+h.schema)); err != nil {
			return err
		}
		if format, err = h.readFormat(ctx, tx); err != nil { // again, since another process may have got the lock first
			return err
		}
		h.created = format == 0
		for _, migration := range migrations[format:] {
			if _, err := tx.Conn().PgConn().Exec(ctx, migration).ReadAll(); err != nil {
				return err
			}
		}
		_, err = h.readFormat(ctx, tx)
		return err
	})
	h.writersLock = lockKey(h.identity)
	return h, err
}

// locate finds the schema that has Warren's tables or will get them, and refuses a server that cannot hold them.
func (h *home) locate(ctx context.Context, tx pgx.Tx) error {
	var version int
	var encoding string
	err := tx.QueryRow(ctx, `
		SELECT current_database()::text, coalesce(current_schema()::text, ''),
		       current_setting('server_version_num')::int / 10000, current_setting('server_encoding')`,
	).Scan(&h.database, &h.schema, &version, &encoding)
	switch {
	case err != nil:
		return err
	case version < oldestServer:
		return fmt.Errorf("the server is PostgreSQL %d, and Warren needs %d or later", version, oldestServer)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("the database's encoding is %s, which cannot hold every name; create one with createdb --encoding=UTF8", encoding)
	case h.schema == "":
		return errors.New("no schema in the search_path exists and may be used by this role; create it first, with CREATE SCHEMA")
	}
	return nil
}

func (h *home) readFormat(ctx context.Context, tx pgx.Tx) (format int64, err error) {
	err = tx.QueryRow(ctx, `SELECT count(*) FROM pg_tables WHERE schemaname = $1 AND tablename = 'warren_meta'`, h.schema).Scan(&format)
	if err != nil || format == 0 {
		return 0, err
	}
	meta := pgx.Identifier{h.schema, "warren_meta"}.Sanitize()
	if err := tx.QueryRow(ctx, `SELECT format, identity FROM `+meta).Scan(&format, &h.identity); err != nil {
		return 0, err
	}
	return format, sqlstore.CheckFormat(format)
}
