// Package testdb gives tests real, empty databases of every kind.
package testdb

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/jobs"
)

// Main runs a package's tests and then stops any server that they started.
// Every package that calls Each calls Main from TestMain.
func Main(m interface{ Run() int }) {
	code := m.Run()
	shared.stop()
	os.Exit(code)
}

// Each runs test once for each store, with the address of an empty database.
func Each(t *testing.T, test func(t *testing.T, address string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the path of a database file that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "warren.db") }

// Open opens a database until the test ends, and then checks its invariants.
// Each call has its own writer, as another process would.
func Open(t testing.TB, at string) address.DB {
	t.Helper()
	db, err := address.Open(t.Context(), at, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if problems, _ := jobs.NewClient(db).Check(context.Background()); len(problems) > 0 { // the test may have closed it
			t.Errorf("the database is inconsistent: %q", problems)
		}
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

// Client is Open for a test that needs only a client.
func Client(t testing.TB, at string) *jobs.Client {
	t.Helper()
	return jobs.NewClient(Open(t, at))
}

// Eventually waits until done reports true, and fails the test if that takes far too long.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(min(time.Millisecond+time.Since(start)/10, 50*time.Millisecond)) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
