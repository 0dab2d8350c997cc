package sqlite

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"
)

// Processes find each other through a directory beside the database. Each
// listener holds a lock on a file of its own there, which the operating system
// drops when it dies, and watches one shared file, the bell, for writes.
const bellName = "bell"

type bell struct {
	mu   sync.Mutex
	file *os.File
}

// Ring implements store.Store.
func (db *DB) Ring() {
	b := &db.bell
	b.mu.Lock()
	defer b.mu.Unlock()
	if db.file.vfs != nil || db.closed.Load() {
		return
	}
	if b.file == nil {
		b.file, _ = os.OpenFile(db.file.side(bellName), os.O_WRONLY, 0)
	}
	if b.file != nil {
		_, _ = b.file.WriteAt([]byte{'\n'}, 0) // listeners also poll
	}
}

func (b *bell) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}

type listener struct {
	lock    *flock.Flock
	watcher *fsnotify.Watcher
	done    sync.WaitGroup
}

func lockName(process string) string { return filepath.Base(process) + ".lock" }

// Listen implements store.Store. It does without what the system refuses, such
// as one more file watch: polls and leases then do the same work, later.
func (db *DB) Listen(process string, wake func()) (io.Closer, error) {
	l := &listener{}
	if db.file.vfs != nil {
		return l, nil
	}
	if db.file.createSide(lockName(process)) == nil {
		l.lock = flock.New(db.file.side(lockName(process)))
		if locked, _ := l.lock.TryLock(); !locked {
			// Left there unlocked, the file would say that this process is dead.
			if err := os.Remove(l.lock.Path()); err != nil {
				return nil, err
			}
		}
	}
	if db.file.createSide(bellName) == nil {
		l.watch(db.file.side(bellName), wake)
	}
	return l, nil
}

func (l *listener) watch(path string, wake func()) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	l.watcher = watcher
	l.done.Go(func() {
		for open := true; open; wake() {
			select {
			case _, open = <-watcher.Events:
			case _, open = <-watcher.Errors:
			}
		}
	})
	_ = watcher.Add(path)
}

func (l *listener) Close() (err error) {
	if l.watcher != nil {
		err = l.watcher.Close()
		l.done.Wait()
	}
	if l.lock != nil {
		err = errors.Join(err, l.lock.Close())
		_ = os.Remove(l.lock.Path()) // a leftover is harmless
	}
	return err
}

// Gone implements store.Store.
func (db *DB) Gone(process string) bool {
	if db.file.vfs != nil {
		return false
	}
	lock := flock.New(db.file.side(lockName(process)), flock.SetFlag(os.O_RDONLY))
	free, _ := lock.TryRLock()
	_ = lock.Close()
	return free
}

// Forget implements store.Store.
func (db *DB) Forget(process string) {
	if db.Gone(process) {
		_ = os.Remove(db.file.side(lockName(process))) // a leftover is harmless
	}
}
