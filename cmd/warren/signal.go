package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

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
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		cancel()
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
	return ctx, cancel
}

// onSecondSignal makes the second signal call abort. A third exits.
func (a *app) onSecondSignal(abort func()) { a.abort.Store(&abort) }
