//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// detach gives a command a process group of its own.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
}

// signalGroup reaches a server even when it was started through a shell script.
func signalGroup(leader *os.Process, sig syscall.Signal) error {
	if err := syscall.Kill(-leader.Pid, sig); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// dropRoot hands a detached command and its directory to the named user, if this process is root's.
func dropRoot(cmd *exec.Cmd, name string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return fmt.Errorf("%s cannot run as root: %w", cmd.Path, err)
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(cmd.Dir, int(uid), int(gid))
}

// settleDisk writes out what the last measurement left dirty, so that the next one's fsyncs do not pay for it.
func settleDisk() {
	syscall.Sync()
}

// peakMegabytes returns the most memory that an ended process held.
func peakMegabytes(state *os.ProcessState) (float64, error) {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	return megabytes(usage), nil
}

// ownUsage returns this process's processor time and its peak memory in MB.
func ownUsage() (time.Duration, float64, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), megabytes(&usage), err
}

func megabytes(usage *syscall.Rusage) float64 {
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / 1e6
	}
	return float64(usage.Maxrss) * 1024 / 1e6
}
