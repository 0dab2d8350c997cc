//go:build unix

package command

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
)

// guard starts commands and keeps a guard process told of them.
type guard struct {
	closed atomic.Bool

	mu      sync.Mutex
	groups  map[int]bool
	process *exec.Cmd
	pipe    *os.File
}

func newGuard() (*guard, error) {
	g := &guard{groups: map[int]bool{}}
	return g, g.spawn()
}

func (g *guard) spawn() error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("start the guard process: %w", err)
	}
	read, write, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("start the guard process: %w", err)
	}
	defer closeAll([]*os.File{read})
	process := exec.Command(program, guardArgument)
	process.Stdin, process.SysProcAttr = read, &syscall.SysProcAttr{Setsid: true}
	if err := process.Start(); err != nil {
		closeAll([]*os.File{write})
		return fmt.Errorf("start the guard process: %w", err)
	}
	g.dismiss()
	g.process, g.pipe = process, write
	for id := range g.groups {
		fmt.Fprintf(g.pipe, "+%d\n", id)
	}
	return nil
}

func (g *guard) dismiss() {
	if g.process != nil {
		_ = g.process.Process.Kill()
		_ = g.process.Wait()
		_ = g.pipe.Close()
		g.process = nil
	}
}

// start runs a command in a session of its own. The terminal's signals do not
// reach it there, and a prompt for a password fails instead of hanging.
func (g *guard) start(path string, args []string, attr *os.ProcAttr) (*os.Process, *group, error) {
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	dieWithWorker(attr.Sys)
	// The command may have children before its id is known here, so the guard first hears of a mark that they inherit.
	mark := "WARREN_RUN=" + rand.Text()
	attr.Env = append(attr.Env, mark)
	g.mu.Lock()
	g.tell("+%s\n", mark)
	g.mu.Unlock()
	process, err := os.StartProcess(path, args, attr)

	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		g.tell("-%s\n", mark)
		return nil, nil, err
	}
	if g.groups[process.Pid] = true; g.closed.Load() {
		killGroup(process.Pid)
	}
	g.tell("+%d\n-%s\n", process.Pid, mark)
	return process, &group{guard: g, id: process.Pid}, nil
}

// tell writes to the guard process. g.mu is held.
func (g *guard) tell(format string, args ...any) {
	if _, err := fmt.Fprintf(g.pipe, format, args...); err != nil && !g.closed.Load() {
		_ = g.spawn() // someone killed the guard; if this fails, the next job tries again
	}
}

func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	for id := range g.groups {
		killGroup(id)
	}
	g.dismiss()
}

// group is a command and its children.
type group struct {
	guard    *guard
	id       int
	released atomic.Bool // the id may then be another's
}

func (g *group) signal(s syscall.Signal) {
	if !g.released.Load() {
		_ = syscall.Kill(-g.id, s) // it may be empty
	}
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }
func (g *group) kill()      { g.signal(syscall.SIGKILL) }

// release kills what is left of the group, and forgets it.
func (g *group) release() {
	g.kill()
	g.released.Store(true)
	g.guard.mu.Lock()
	defer g.guard.mu.Unlock()
	delete(g.guard.groups, g.id)
	g.guard.tell("-%d\n", g.id)
}
