//go:build unix

package sqlite

import (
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
