package sqlite

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"

	"github.com/warren-queue/warren/store"
)

// file is a database file, named by its real path so that every process finds the same side files.
type file struct {
	path string
	info fs.FileInfo // nil on a VFS
	vfs  *VFS
}

// Closing any descriptor of a file drops the process's locks on it, so no
// other Open may get as far as locking while this one creates.
var creating sync.Mutex

func locate(path string, create bool) (file, error) {
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return file{}, errors.New("give the path of a file, such as warren.db; URIs and in-memory databases are not supported")
	}
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !create {
			return file{}, fmt.Errorf("%w: the file does not exist", store.ErrNoDatabase)
		}
		if err = touch(path, 0, 0o600); err == nil {
			info, err = os.Stat(path)
		} else if errors.Is(err, fs.ErrNotExist) {
			return file{}, fmt.Errorf("create its directory first: %w", errors.Unwrap(err))
		}
	}
	if err != nil {
		return file{}, err
	}
	if !info.Mode().IsRegular() {
		return file{}, errors.New("it is a directory or a device, not a database file")
	}
	if info.Size() == 1 { // SQLite would take it for empty, and overwrite it
		return file{}, errNotADatabase
	}
	if path, err = filepath.Abs(path); err != nil {
		return file{}, err
	}
	path, err = filepath.EvalSymlinks(path)
	return file{path: path, info: info}, err
}

func touch(path string, flag int, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	return f.Close()
}

// connector opens connections that run the pragmas first.
func (f file) connector(query url.Values, pragmas ...string) (driver.Connector, error) {
	query["_pragma"] = append(pragmas, "fullfsync(1)", "checkpoint_fullfsync(1)")
	path := filepath.ToSlash(f.path)
	if filepath.VolumeName(f.path) != "" {
		path = "/" + path
	}
	if f.vfs == nil {
		query.Set("mode", "rw")
	} else {
		query.Add("_pragma", `"main".locking_mode(EXCLUSIVE)`) // the quote sorts it before any pragma that reads the file
		if f.vfs.Name != "" {
			query.Set("vfs", f.vfs.Name)
		}
	}
	return sqlite.NewConnector("file:" + (&url.URL{Path: path}).EscapedPath() + "?" + query.Encode())
}

// side returns the path of a file in the directory beside the database.
func (f file) side(name string) string { return filepath.Join(f.path+"-warren", name) }

// createSide makes a side file with the database's owner and mode.
func (f file) createSide(name string) error {
	mode := f.info.Mode().Perm()
	dirMode := mode | (mode&0o444)>>2
	if err := f.adopt(f.side(""), dirMode, os.Mkdir(f.side(""), dirMode)); err != nil {
		return err
	}
	return f.adopt(f.side(name), mode, touch(f.side(name), os.O_EXCL, mode))
}

func (f file) adopt(path string, mode fs.FileMode, created error) error {
	if errors.Is(created, fs.ErrExist) {
		return nil
	}
	if created != nil {
		return created
	}
	copyOwner(f.info, path)
	return os.Chmod(path, mode)
}
