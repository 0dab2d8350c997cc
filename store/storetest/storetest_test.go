package storetest_test

import (
	"testing"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/store/storetest"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func run(t *testing.T, create func(testing.TB) string) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) func() (storetest.DB, error) {
		at := create(t)
		return func() (storetest.DB, error) { return address.Open(t.Context(), at, true) }
	})
}

func TestSQLite(t *testing.T)   { run(t, testdb.SQLite) }
func TestPostgres(t *testing.T) { run(t, testdb.Postgres) }
