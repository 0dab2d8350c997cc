package main

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

// The clock is fake, so the figures are exact however loaded the machine is.
func TestSplits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A file watcher would keep fake time from moving, and a VFS has none.
		db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "warren.db"), sqlite.OnVFS(sqlite.VFS{SyncLog: func() error { return nil }}))
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		var out strings.Builder
		want := "prefetch 50: fast worker 25 jobs, slow worker 25, in 5.2 s\nprefetch  1: fast worker 44 jobs, slow worker 6, in 1.4 s\n"
		if err := compare(t.Context(), jobs.NewClient(db), &out); err != nil || out.String() != want {
			t.Errorf("got %v and\n%swant\n%s", err, &out, want)
		}
	})
}
