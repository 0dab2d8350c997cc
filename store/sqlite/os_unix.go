//go:build unix

package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// copyOwner does as much as this user may: the group alone, or the owner too.
func copyOwner(from fs.FileInfo, path string) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = os.Lchown(path, -1, int(stat.Gid))
		_ = os.Lchown(path, int(stat.Uid), -1)
	}
}

// syncDirectory makes a new name in it survive a power cut.
func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
