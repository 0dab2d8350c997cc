package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/term"
)

// errClosedPipe means that the reader has had enough, as head does. It is no failure.
var errClosedPipe = errors.New("standard output was closed")

// output is standard output. It keeps its first error, which then decides the exit code.
type output struct {
	file        *os.File
	interrupted <-chan struct{}
	err         error
}

// Write gives up soon after a signal, so that a stalled pipe cannot keep the process alive.
func (o *output) Write(data []byte) (int, error) {
	if o.err != nil || len(data) == 0 {
		return 0, o.err
	}
	written := make(chan error, 1)
	go func() {
		_, err := o.file.Write(data)
		written <- err
	}()
	select {
	case o.err = <-written:
	case <-o.interrupted:
		select {
		case o.err = <-written:
		case <-time.After(time.Second):
			o.err = context.Canceled
		}
	}
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	if errors.Is(o.err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(o.err, windowsBrokenPipe) || errors.Is(o.err, windowsNoData)) {
		o.err = errClosedPipe
	}
	if o.err != nil {
		return 0, o.err
	}
	return len(data), nil
}

// width is the terminal's, or 0 for anything else.
func (o *output) width() int {
	columns, _, err := term.GetSize(int(o.file.Fd()))
	if err != nil {
		return 0
	}
	return columns
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
