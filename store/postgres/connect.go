package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/warren-queue/warren/internal/redact"
)

const (
	defaultReaders = 4
	connectLimit   = 10 * time.Second
)

// parseURL never quotes the URL: in one that is malformed, any part may be the password.
func parseURL(url string) (*pgxpool.Config, error) {
	if strings.TrimSpace(url) == "" {
		return nil, errors.New(`the URL is empty; to take everything from the PG environment variables, give "postgres://"`)
	}
	if redact.Ambiguous(url) {
		return nil, errors.New(`the URL is malformed: write any "@", "/", "?" or "#" in its password as %40, %2F, %3F or %23`)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the URL is not valid, or names a certificate that cannot be read: " +
			"its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with any % in the password written as %25")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultReaders
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectLimit
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "warren"
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// openPool connects only when a connection is asked for.
func openPool(config *pgxpool.Config, size int32, idleLimit string) (*pgxpool.Pool, error) {
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // see DB.start
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, connectLimit)
		defer cancel()
		var backend int64
		if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&backend); err != nil || backend != int64(conn.PgConn().PID()) {
			return err
		}
		conn.PgConn().CustomData()[directKey] = true
		_, err := conn.Exec(ctx, fmt.Sprintf(settings, false, idleLimit))
		return err
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

const directKey = "warren.direct"

// direct reports whether a connection has a server process to itself. A pooler
// introduces itself with a process id of its own, and may run each transaction
// in a different session, where no prepared statement, lock or LISTEN lasts.
func direct(conn *pgconn.PgConn) bool { return conn.CustomData()[directKey] == true }

func openForApplication(config *pgxpool.Config, pooled bool) *sql.DB {
	conn := config.ConnConfig.Copy()
	if pooled {
		conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	return stdlib.OpenDB(*conn)
}
