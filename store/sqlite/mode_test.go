//go:build unix

package sqlite_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/worker"
)

// wantAccess starts a consumer, so that every side file exists, and checks them all.
func wantAccess(t *testing.T, path string, file, dir fs.FileMode, owner int) {
	t.Helper()
	_, client := open(t, path)
	get(worker.Consume(t.Context(), client, worker.ConsumeConfig{}, "task"))
	files := append(get(filepath.Glob(path+"*")), get(filepath.Glob(path+"-warren/*"))...)
	if len(files) != 6 {
		t.Errorf("found %v, want the database, SQLite's two files, and a directory with a bell and a lock", files)
	}
	for _, name := range files {
		info, want := get(os.Stat(name)), file
		if info.IsDir() {
			want = dir
		}
		if stat, _ := info.Sys().(*syscall.Stat_t); info.Mode().Perm() != want || int(stat.Uid) != owner {
			t.Errorf("%s has the mode %v and the owner %d, want %v and %d", name, info.Mode(), stat.Uid, want, owner)
		}
	}
}

func TestANewDatabaseAndItsBackupArePrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	path, backup := testdb.SQLite(t), testdb.SQLite(t)
	wantAccess(t, path, 0o600, 0o700, os.Getuid())
	db, _ := open(t, path)
	must(db.Backup(t.Context(), backup))
	wantAccess(t, backup, 0o600, 0o700, os.Getuid())
}

func TestSideFilesFollowTheDatabasesOwnerAndMode(t *testing.T) {
	path, owner := testdb.SQLite(t), os.Getuid()
	if owner == 0 { // as when an operator looks at a service's queue with sudo
		owner = 12345
	}
	defer syscall.Umask(syscall.Umask(0o077))
	must(os.WriteFile(path, nil, 0o600))
	must(os.Chmod(path, 0o660))
	must(os.Chown(path, owner, -1))
	wantAccess(t, path, 0o660, 0o770, owner)
}
