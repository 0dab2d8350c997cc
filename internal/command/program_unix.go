//go:build unix

package command

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// checkProgram refuses a script that the system cannot start, which would otherwise fail every job.
func checkProgram(path string, _ bool) error {
	file, err := os.Open(path)
	if err != nil {
		return nil // a program need not be readable
	}
	defer closeAll([]*os.File{file})
	buffer := make([]byte, 512)
	n, _ := file.Read(buffer)
	start := string(buffer[:n])
	line, _, _ := strings.Cut(start, "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	switch words := strings.Fields(line); {
	case !isScript && strings.Contains(start, "\x00"):
		return nil
	case !isScript || len(words) == 0:
		return errors.New("a script must start with a line such as #!/bin/sh")
	case strings.HasSuffix(line, "\r"):
		return errors.New("the script has Windows line endings; save it with LF")
	default:
		if _, err := os.Stat(words[0]); err != nil {
			return fmt.Errorf("its interpreter is missing: %w", err)
		}
		return nil
	}
}

// endedByStopSignal also knows how a shell reports such an end.
func endedByStopSignal(state *os.ProcessState) bool {
	received := syscall.Signal(state.ExitCode() - 128)
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		received = status.Signal()
	}
	return received == syscall.SIGTERM || received == syscall.SIGINT || received == syscall.SIGHUP
}
