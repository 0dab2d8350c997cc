package sqlite_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

// keepEnqueueing enqueues three jobs at a time from a writer of its own, until stop is called.
func keepEnqueueing(t *testing.T, path string) (confirmed *atomic.Int64, stop func()) {
	_, client := open(t, path)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	confirmed = new(atomic.Int64)
	running.Go(func() {
		for ctx.Err() == nil {
			confirmed.Add(int64(len(get(task.EnqueueMany(context.Background(), client, []string{"a", "b", "c"})))))
		}
	})
	testdb.Eventually(t, "jobs arrive", func() bool { return confirmed.Load() > 30 })
	return confirmed, func() {
		cancel()
		running.Wait()
	}
}

func TestABackupUnderLoadIsWhole(t *testing.T) {
	path, backup := testdb.SQLite(t), testdb.SQLite(t)
	db, _ := open(t, path)
	get(db.SQL().Exec(`CREATE TABLE orders (id); INSERT INTO orders VALUES (7)`))
	confirmed, stop := keepEnqueueing(t, path)
	before := confirmed.Load()
	err := db.Backup(t.Context(), backup)
	if stop(); err != nil {
		t.Fatal(err)
	}

	restored, client := open(t, backup, sqlite.MustExist())
	if n := get(client.Count(t.Context(), jobs.Filter{})); n < before || n%3 != 0 {
		t.Errorf("the backup has %d jobs, want whole calls and at least %d", n, before)
	}
	if problems := get(client.Check(t.Context())); len(problems) > 0 || query[int](restored.SQL(), `SELECT id FROM orders`) != 7 {
		t.Errorf("the backup lacks the application's row, or has the problems %q", problems)
	}
}

func TestABackupOverwritesNothingAndLeavesNoPart(t *testing.T) {
	path := testdb.SQLite(t)
	db, _ := open(t, path)
	for _, taken := range []string{path, path + "-wal"} {
		if err := db.Backup(t.Context(), taken); !errors.Is(err, os.ErrExist) {
			t.Errorf("Backup to %s = %v", taken, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	backup := testdb.SQLite(t)
	if err, left := db.Backup(ctx, backup), get(os.ReadDir(filepath.Dir(backup))); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("a cancelled Backup = %v, and left %v", err, left)
	}
}

func TestCompactUnderLoadLosesNothing(t *testing.T) {
	path := testdb.SQLite(t)
	db, client := open(t, path)
	confirmed, stop := keepEnqueueing(t, path)
	err := db.Compact(t.Context())
	if stop(); err != nil {
		t.Fatal(err)
	}
	wantJobs(t, client, confirmed.Load())
	if problems := get(client.Check(t.Context())); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestCheckFindsDamagedPages(t *testing.T) {
	path := testdb.SQLite(t)
	db, client := open(t, path)
	get(task.EnqueueMany(t.Context(), client, slices.Repeat([]string{"needle" + strings.Repeat(".", 100)}, 200)))
	if problems, err := db.Verify(t.Context()); len(problems) > 0 || err != nil {
		t.Fatalf("before the damage, Verify = %q, %v", problems, err)
	}
	pageSize := query[int](db.SQL(), `PRAGMA page_size`)
	must(db.Close())
	data := get(os.ReadFile(path))
	clear(data[bytes.LastIndex(data, []byte("needle"))/pageSize*pageSize:][:pageSize])
	must(os.WriteFile(path, data, 0o600))

	_, client = open(t, path)
	if problems, err := client.Check(t.Context()); len(problems) == 0 {
		t.Errorf("Check found no problem, and returned %v", err)
	}
	_, err := client.Get(t.Context(), 200)
	wantError(t, err, "damaged", "backup")
}

func TestCheckFindsRecordsThatDisagree(t *testing.T) {
	for damage, want := range map[string]string{
		`DELETE FROM warren_ready`:                 "not in exactly one state",
		`INSERT INTO warren_done VALUES (1, 1, 0)`: "not in exactly one state",
		`UPDATE warren_lanes SET dead = 1`:         "counts",
		`INSERT INTO warren_marks VALUES (9,'{}')`: "job 9",
	} {
		db, client := open(t, testdb.SQLite(t))
		get(task.Enqueue(t.Context(), client, ""))
		get(db.SQL().Exec(damage))
		if problems := get(client.Check(t.Context())); !strings.Contains(strings.Join(problems, "\n"), want) {
			t.Errorf("after %s, Check = %q", damage, problems)
		}
	}
}
