//go:build !unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func detach(*exec.Cmd) {}

func signalGroup(leader *os.Process, _ syscall.Signal) error {
	if err := leader.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func dropRoot(*exec.Cmd, string) error { return nil }

func settleDisk() {}

func peakMegabytes(*os.ProcessState) (float64, error) { return 0, errors.ErrUnsupported }

func ownUsage() (time.Duration, float64, error) { return 0, 0, errors.ErrUnsupported }
