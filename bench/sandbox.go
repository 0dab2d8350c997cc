package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// loopback is the only address on which a server listens.
const loopback = "127.0.0.1"

// A sandbox owns a temporary directory and the processes that run in it.
type sandbox struct {
	dir       string
	processes []process
}

type process struct {
	cmd    *exec.Cmd
	quit   syscall.Signal
	exited chan struct{}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

// command prepares a program to run in the directory. It does not see the
// terminal's Ctrl-C, so that stop alone decides how it ends.
func (s *sandbox) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	detach(cmd)
	return cmd
}

// start runs a server until stop sends it the quit signal.
func (s *sandbox) start(cmd *exec.Cmd, quit syscall.Signal) error {
	output, err := os.OpenFile(s.path("output.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		return errors.Join(err, output.Close())
	}
	p := process{cmd: cmd, quit: quit, exited: make(chan struct{})}
	s.processes = append(s.processes, p)
	go func() {
		_ = cmd.Wait() // a server ends by a signal, so its status says nothing
		close(p.exited)
	}()
	return output.Close()
}

// await calls probe until it succeeds, or the server started last gives up.
func (s *sandbox) await(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := probe(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-s.processes[len(s.processes)-1].exited:
			return s.withOutput(errors.New("the server exited"))
		case <-ctx.Done():
			return s.withOutput(fmt.Errorf("the server did not answer: %w", err))
		}
	}
}

// accepts returns a probe that succeeds once a port takes connections.
func accepts(hostPort string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// withOutput adds the end of what the servers printed, which stop is about to delete.
func (s *sandbox) withOutput(cause error) error {
	const limit = 2000
	output, err := os.ReadFile(s.path("output.log"))
	if err != nil {
		return errors.Join(cause, err)
	}
	return fmt.Errorf("%w; it printed:\n%s", cause, output[max(0, len(output)-limit):])
}

// stop ends the processes, newest first, and removes the directory.
func (s *sandbox) stop() error {
	var errs []error
	for _, p := range slices.Backward(s.processes) {
		errs = append(errs, p.end())
	}
	return errors.Join(append(errs, os.RemoveAll(s.dir))...)
}

func (p process) end() error {
	for _, sig := range []syscall.Signal{p.quit, syscall.SIGKILL} {
		if err := signalGroup(p.cmd.Process, sig); err != nil {
			return fmt.Errorf("stop %s: %w", p.cmd.Path, err)
		}
		select {
		case <-p.exited:
			return nil
		case <-time.After(10 * time.Second):
		}
	}
	return fmt.Errorf("%s (process %d) is still running", p.cmd.Path, p.cmd.Process.Pid)
}

// freePorts returns n different ports that were free on loopback a moment ago.
func freePorts(n int) (ports []string, err error) {
	var listeners []net.Listener
	defer func() {
		for _, l := range listeners {
			err = errors.Join(err, l.Close())
		}
	}()
	for range n {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		listeners = append(listeners, l)
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
