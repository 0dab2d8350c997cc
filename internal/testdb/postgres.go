package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// serverVariable may hold the URL of a database in which tests are free to create and drop schemas.
const serverVariable = "WARREN_TEST_POSTGRES"

// shared is the server of all the tests in this process that do it no harm.
var shared sharedServer

type sharedServer struct {
	once   sync.Once
	server *Server
	err    error
}

func (s *sharedServer) get(t testing.TB) *Server {
	t.Helper()
	s.once.Do(func() { s.server, s.err = startServer(nil) })
	require(t, s.err)
	return s.server
}

func (s *sharedServer) stop() {
	if s.server != nil {
		s.server.remove()
	}
}

// require skips a test whose programs are not installed, except in CI.
func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
		t.Skipf("%v; install it to run this test (or, for most tests, set %s to a database's URL)", err, serverVariable)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Postgres returns the URL of an empty schema on a PostgreSQL server.
func Postgres(t testing.TB) string {
	t.Helper()
	server, schema := os.Getenv(serverVariable), "test_"+strings.ToLower(rand.Text()[:12])
	if server == "" {
		server = shared.get(t).URL()
	} else {
		t.Cleanup(func() { Exec(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	}
	Exec(t, server, "CREATE SCHEMA "+schema)
	return WithParameter(t, server, "search_path", schema)
}

// WithParameter returns a URL with one parameter set.
func WithParameter(t testing.TB, address, name, value string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatalf("%s must be a postgres:// URL", serverVariable)
	}
	query := parsed.Query()
	query.Set(name, value)
	parsed.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return parsed.String()
}

// Exec runs SQL on a PostgreSQL database, on a connection of its own.
func Exec(t testing.TB, address, sql string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		t.Fatal(err)
	}
	_, err = conn.PgConn().Exec(ctx, sql).ReadAll()
	if err = errors.Join(err, conn.Close(ctx)); err != nil {
		t.Fatal(err)
	}
}
