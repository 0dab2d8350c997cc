package sqlite

import (
	"os"
	"syscall"
	"time"
)

// syncData skips the timestamps, which recovery does not need.
func syncData(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err != syscall.EINTR {
			return err
		}
	}
}

// nap is time.Sleep without the runtime's rounding up to a millisecond.
func nap(d time.Duration) {
	spec := syscall.NsecToTimespec(d.Nanoseconds())
	_ = syscall.Nanosleep(&spec, nil) // waking early is harmless
}
