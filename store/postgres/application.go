package postgres

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"

	"github.com/warren-queue/warren/internal/sqlstore"
)

// joinedConn implements sqlstore.Conn on an application's transaction.
type joinedConn struct {
	db     *DB
	ctx    context.Context
	query  func(sql string, args []any, each func(sqlstore.Row)) error
	failed error
}

func (db *DB) joinedConn(ctx context.Context, applicationTx any) (*joinedConn, error) {
	if wrapped, ok := applicationTx.(*sqlx.Tx); ok && wrapped != nil {
		applicationTx = wrapped.Tx
	}
	conn := &joinedConn{db: db, ctx: ctx}
	if outer, ok := applicationTx.(*sql.Tx); ok && outer != nil {
		conn.query = func(sql string, args []any, each func(sqlstore.Row)) error {
			rows, err := outer.QueryContext(conn.ctx, sql, args...)
			if err != nil {
				return err
			}
			return sqlstore.EachRow(rows, each)
		}
	} else if outer, ok := applicationTx.(pgx.Tx); ok {
		conn.query = func(sql string, args []any, each func(sqlstore.Row)) error {
			rows, err := outer.Query(conn.ctx, sql, args...)
			if err != nil {
				return err
			}
			return eachPgxRow(rows, each)
		}
	} else {
		return nil, fmt.Errorf("the transaction must be a non-nil *sql.Tx or pgx.Tx, not %T: %s", applicationTx, remedy)
	}
	return conn, nil
}

func eachPgxRow(rows pgx.Rows, each func(sqlstore.Row)) error {
	defer rows.Close()
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		row := make(sqlstore.Row, len(values))
		for i, value := range values {
			if row[i] = value; rows.FieldDescriptions()[i].DataTypeOID == integer.oid && value != nil {
				row[i] = int64(value.(int32))
			}
		}
		each(row)
	}
	return rows.Err()
}

// Exec implements sqlstore.Conn.
func (c *joinedConn) Exec(query string, args ...any) error {
	return c.Query(query, func(sqlstore.Row) {}, args...)
}

// Query implements sqlstore.Conn.
func (c *joinedConn) Query(query string, each func(sqlstore.Row), args ...any) error {
	if c.failed != nil || narrow(args) {
		return c.failed
	}
	portable := make([]any, len(args))
	for i, arg := range args {
		portable[i] = portableValue(arg)
	}
	c.failed = explain(c.query(c.db.statements.of(query, args).sql, portable, each))
	return c.failed
}

// Insert implements sqlstore.Conn.
func (c *joinedConn) Insert(into *sqlstore.Table, values []any) error {
	return c.db.statements.insertParts(c, into, values)
}

// portableValue writes a list as text, which every driver can send in every mode.
func portableValue(arg any) any {
	switch list := arg.(type) {
	case sqlstore.IDs:
		return arrayLiteral(list, 1)
	case sqlstore.Names:
		return arrayLiteral(list, 1)
	case column:
		return arrayLiteral(list.values, list.stride)
	}
	return arg
}

var escapeElement = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arrayLiteral[T any](elements []T, stride int) string {
	var parts []string
	for i := 0; i < len(elements); i += stride {
		part := "NULL"
		switch element := any(elements[i]).(type) {
		case int64:
			part = strconv.FormatInt(element, 10)
		case string:
			part = `"` + escapeElement.Replace(element) + `"`
		case []byte:
			part = `"\\x` + hex.EncodeToString(element) + `"`
		}
		parts = append(parts, part)
	}
	return "{" + strings.Join(parts, ",") + "}"
}
