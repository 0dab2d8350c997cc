//go:build !unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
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
