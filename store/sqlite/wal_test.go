//go:build unix

package sqlite_test

import (
	"os"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

// The store syncs the log through a descriptor of its own, which is worthless if SQLite moves on to another file.
func TestTheLogStaysTheSameFileWhileTheDatabaseIsOpen(t *testing.T) {
	path := testdb.SQLite(t)
	db, client := open(t, path)
	log := get(os.Open(path + "-wal")) // so that a new file could not get its inode
	defer func() { must(log.Close()) }()

	other, _ := open(t, path)
	must(other.Compact(t.Context()))
	must(other.Close())
	must(db.Compact(t.Context()))
	_, err := openPlain(t, path).Exec(`PRAGMA journal_mode = DELETE`)
	wantError(t, err, "locked")

	get(task.Enqueue(t.Context(), client, ""))
	if opened := get(log.Stat()); !os.SameFile(opened, get(os.Stat(path+"-wal"))) || opened.Size() == 0 {
		t.Error("the commit went to another file")
	}
}

func TestEnqueueFailsOnceTheFilesAreGone(t *testing.T) {
	for name, lose := range map[string]func(path string){
		"deleted":     func(path string) { must(os.Remove(path)) },
		"log deleted": func(path string) { must(os.Remove(path + "-wal")) },
		"replaced": func(path string) {
			must(os.WriteFile(path+".restored", nil, 0o600))
			must(os.Rename(path+".restored", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := testdb.SQLite(t)
			_, client := open(t, path)
			lose(path)
			_, err := task.Enqueue(t.Context(), client, "")
			wantError(t, err, "deleted, moved or replaced")
		})
	}
}
