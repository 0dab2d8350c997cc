package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/warren-queue/warren/internal/command"
)

var errInterrupted = errors.New("interrupted")

// watchSignals returns a context that the first Ctrl-C or SIGTERM ends. The
// next calls what was given to onSecondSignal, or else exits.
func (a *app) watchSignals() (context.Context, context.CancelFunc) {
	// Caught, so that a closed pipe is an error; not ignored, which a worker's commands would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		if <-signals == syscall.SIGTERM {
			cancel(command.ErrTerminated)
		}
		cancel(nil)
		for received := range signals {
			if received == syscall.SIGHUP { // a closing terminal sends two
				continue
			}
			abort := a.abort.Swap(nil)
			if abort == nil {
				os.Exit(exitFailure)
			}
			(*abort)()
		}
	}()
	return ctx, func() { cancel(nil) }
}

// onSecondSignal makes the second signal call abort. A third exits.
func (a *app) onSecondSignal(abort func()) { a.abort.Store(&abort) }

// interruptible waits for a read that takes no context, such as one from a terminal.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}
