//go:build !linux

package sqlite

import (
	"os"
	"time"
)

// On macOS this is F_FULLFSYNC, which reaches the medium.
func syncData(f *os.File) error { return f.Sync() }

func nap(d time.Duration) { time.Sleep(d) }
