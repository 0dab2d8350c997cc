package sqlite_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

var task = jobs.Define[string]("task")

func succeed(context.Context, *jobs.Job[string]) error { return nil }

// must is for steps that only set the scene.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// open opens a database until the test ends.
func open(t *testing.T, path string, options ...sqlite.Option) (*sqlite.DB, *jobs.Client) {
	t.Helper()
	db, err := sqlite.Open(t.Context(), path, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(db.Close()) })
	return db, jobs.NewClient(db)
}

// openPlain opens a file as an application would that knows nothing of Warren.
func openPlain(t *testing.T, dsn string) *sql.DB {
	db := get(sql.Open("sqlite", dsn))
	t.Cleanup(func() { must(db.Close()) })
	return db
}

func query[T any](db *sql.DB, text string) (value T) {
	must(db.QueryRow(text).Scan(&value))
	return value
}

func wantJobs(t *testing.T, client *jobs.Client, want int64) {
	t.Helper()
	if got, err := client.Count(t.Context(), jobs.Filter{}); got != want || err != nil {
		t.Errorf("Count = %d, %v; want %d", got, err, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one that says %q", err, part)
		}
	}
}
