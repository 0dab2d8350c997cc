// Package command runs a program once for each job, in such a way that neither
// it nor its children outlive the job or the worker.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

const (
	// Placeholder is the argument that the payload replaces.
	Placeholder = "{}"
	// ExitReject is the exit code that makes a job dead at once: EX_DATAERR of sysexits.h.
	ExitReject = 65

	// termPatience is the time from SIGTERM to SIGKILL. The pool calls a handler stuck after twice that.
	termPatience = time.Second
	// outputPatience is how long children may go on writing once the command has exited.
	outputPatience = 500 * time.Millisecond
	// signalPatience is how far apart one shutdown's signals may reach a command and its worker.
	signalPatience = time.Second
)

// ErrTerminated is the cause with which to end a Runner's stopping context when
// the worker got a signal that its commands may have got too, as under systemd.
var ErrTerminated = fmt.Errorf("terminated: %w", context.Canceled)

// Runner runs one command line for any number of jobs at once.
type Runner struct {
	path     string
	args     []string
	byArg    bool // the payload is an argument
	env      []string
	stopping context.Context
	guard    *guard
}

// New finds the command, or fails. The stopping context ends when the worker
// starts to shut down, and env is added to the commands' environment. A program
// that calls New must call GuardMain first.
func New(stopping context.Context, args []string, env ...string) (*Runner, error) {
	r := &Runner{args: args, byArg: slices.Contains(args[1:], Placeholder), env: inherited(env), stopping: stopping}
	var err error
	if r.path, err = exec.LookPath(args[0]); err == nil {
		err = checkProgram(r.path, r.byArg)
	} else if lookup, ok := errors.AsType[*exec.Error](err); ok {
		err = lookup.Err
	}
	if err != nil && strings.ContainsAny(args[0], " |;&$<>") {
		return nil, fmt.Errorf("cannot run %q: %w; there is no shell, so give each argument apart, or use sh -c", args[0], err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot run %q: %w", args[0], err)
	}
	r.guard, err = newGuard()
	return r, err
}

// inherited returns this process's environment without the token and the variables of a job, and with extra.
func inherited(extra []string) []string {
	withheld := []string{"WARREN_TOKEN", "WARREN_JOB_ID", "WARREN_QUEUE", "WARREN_KIND", "WARREN_ATTEMPT", "WARREN_RUN", "WARREN_ROUTING_KEY", "WARREN_HEADERS"}
	for _, variable := range extra {
		name, _, _ := strings.Cut(variable, "=")
		withheld = append(withheld, name)
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(withheld, strings.ToUpper(name)) // Windows ignores case
	})
	return append(env, extra...)
}

func (r *Runner) environment(job *jobs.Info) []string {
	env := slices.Concat(r.env, []string{
		"WARREN_JOB_ID=" + strconv.FormatInt(job.ID, 10), "WARREN_QUEUE=" + job.Queue, "WARREN_KIND=" + job.Kind, "WARREN_ATTEMPT=" + strconv.Itoa(job.Attempt),
	})
	if job.Exchange != "" {
		env = append(env, "WARREN_ROUTING_KEY="+job.RoutingKey)
	}
	if len(job.Headers) > 0 {
		var headers strings.Builder
		encoder := json.NewEncoder(&headers)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(job.Headers) // strings always encode
		env = append(env, "WARREN_HEADERS="+strings.TrimSpace(headers.String()))
	}
	return env
}

// Close kills every command that is running, with its children, and starts no more.
func (r *Runner) Close() { r.guard.close() }

// Handle is a worker.Handler.
func (r *Runner) Handle(ctx context.Context, job *jobs.Info) error {
	args, input := r.args, job.Payload
	if r.byArg {
		if slices.Contains(job.Payload, 0) {
			return jobs.Reject(errors.New("the payload has a NUL byte, so it cannot be an argument; leave out {} to get it on standard input"))
		}
		args, input = slices.Clone(args), nil
		for i := 1; i < len(args); i++ {
			if args[i] == Placeholder {
				args[i] = string(job.Payload)
			}
		}
	}
	p, err := r.start(args, r.environment(job), input)
	if errors.Is(err, syscall.E2BIG) {
		return jobs.Reject(fmt.Errorf("%w; leave out {} to get a large payload on standard input", err))
	} else if err != nil {
		return err
	}
	started := time.Now()
	state, interrupted, err := p.wait(ctx)
	switch {
	case err != nil:
		return err
	case interrupted: // even with exit 0 it may not have finished
		return p.stderr.failure(context.Cause(ctx))
	case state.Success() && len(p.stdout.data) == 0:
		return nil
	case state.Success():
		return worker.SetResult(ctx, p.stdout.result())
	case state.ExitCode() == ExitReject:
		return jobs.Reject(p.stderr.failure(errors.New(state.String())))
	case r.stoppedWithWorker(state, time.Since(started)):
		return p.stderr.failure(fmt.Errorf("%w: %s", worker.ErrShutdown, state))
	}
	return p.stderr.failure(errors.New(state.String()))
}

// stoppedWithWorker reports whether a command's failure may be the work of the signal that stops the worker.
func (r *Runner) stoppedWithWorker(state *os.ProcessState, ran time.Duration) bool {
	if r.guard.closed.Load() {
		return true
	}
	// A command that exited by itself may have caught the signal. That is rare, so it may cost only a little time.
	signalled, patience := endedByStopSignal(state), min(ran, signalPatience)/10
	if signalled {
		patience = signalPatience
	}
	select {
	case <-r.stopping.Done():
	case <-time.After(patience):
	}
	return signalled && r.stopping.Err() != nil || errors.Is(context.Cause(r.stopping), ErrTerminated)
}
