package storetest_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/sample"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

// The files in testdata stand for the databases that users have. Once a format
// is released its files never change, and a change to the schema needs a migration.
var rewrite = flag.Bool("rewrite-format", false, "write the stored databases of the current format again")

const (
	sqliteV1   = "testdata/sqlite-v1.db"
	postgresV1 = "testdata/postgres-v1.sql"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path string, data []byte) {
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestFormat1OnSQLite(t *testing.T) {
	t.Parallel()
	if *rewrite {
		at := testdb.SQLite(t)
		sample.Fill(t, at)
		write(t, sqliteV1, must(os.ReadFile(at)))
	}
	at := testdb.SQLite(t)
	write(t, at, must(os.ReadFile(sqliteV1)))
	const schema = `SELECT name FROM sqlite_schema UNION SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c ORDER BY 1`
	wantWhole(t, sqliteV1, at, testdb.SQLite(t), schema)
}

func TestFormat1OnPostgres(t *testing.T) {
	t.Parallel()
	if *rewrite {
		server := testdb.NewServer(t)
		sample.Fill(t, server.URL())
		// What is left loads into any schema, without psql.
		noise := regexp.MustCompile(`(?m)^(--|\\|SET |SELECT pg_catalog.set_config|$).*\n|\bpublic\.`)
		write(t, postgresV1, noise.ReplaceAll(server.Dump(t), nil))
	}
	at := testdb.Postgres(t)
	testdb.Exec(t, at, string(must(os.ReadFile(postgresV1))))
	const schema = `
		SELECT c.relname || '.' || coalesce(a.attname, '') FROM pg_class c LEFT JOIN pg_attribute a ON a.attrelid = c.oid
		WHERE c.relnamespace = current_schema()::regnamespace ORDER BY 1`
	wantWhole(t, postgresV1, at, testdb.Postgres(t), schema)
}

// wantWhole checks that a stored database opens with every record, has the schema of a fresh one, and works.
func wantWhole(t *testing.T, stored, at, fresh, schemaQuery string) {
	db := testdb.Open(t, at)
	records, listed := sample.Describe(t, db), strings.TrimSuffix(stored, filepath.Ext(stored))+".txt"
	if *rewrite {
		write(t, listed, []byte(records))
	}
	if want := string(must(os.ReadFile(listed))); records != want {
		t.Errorf("the database reads as\n%s\nand not as in %s", records, listed)
	}
	schema := func(at string) (names string) {
		for rows := must(testdb.Open(t, at).SQL().Query(schemaQuery)); rows.Next(); {
			var name string
			names += must(" ", rows.Scan(&name))
			names += name
		}
		return names
	}
	if got, want := schema(at), schema(fresh); got != want || got == "" {
		t.Errorf("the stored database has%s\nand a new one has%s", got, want)
	}
	sample.Use(t, jobs.NewClient(db))
}
