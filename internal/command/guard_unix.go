//go:build unix

package command

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const guardArgument = "__guard"

// GuardMain does the work of a guard and exits, if this process was started as
// one. A guard reads the numbers of process groups as they start, and negated as
// they end. When its input closes the worker has died, and it kills what is left.
func GuardMain() {
	if len(os.Args) != 2 || os.Args[1] != guardArgument {
		return
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	groups := map[int]bool{}
	for lines := bufio.NewScanner(unhurried{os.Stdin}); lines.Scan(); {
		if id, _ := strconv.Atoi(lines.Text()); id > 1 {
			groups[id] = true
		} else {
			delete(groups, -id)
		}
	}
	for id := range groups {
		_ = syscall.Kill(-id, syscall.SIGKILL)
	}
	os.Exit(0)
}

// unhurried lets lines gather, since waking for each would slow short jobs.
type unhurried struct{ file *os.File }

func (u unhurried) Read(p []byte) (int, error) {
	time.Sleep(5 * time.Millisecond)
	return u.file.Read(p)
}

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
		fmt.Fprintln(g.pipe, id)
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
	process, err := os.StartProcess(path, args, attr)
	if err != nil {
		return nil, nil, err
	}
	started := &group{guard: g, id: process.Pid}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups[started.id] = true; g.closed.Load() {
		_ = syscall.Kill(-started.id, syscall.SIGKILL)
	} else if _, err := fmt.Fprintln(g.pipe, started.id); err != nil {
		_ = g.spawn() // someone killed the guard; if this fails, the next job tries again
	}
	return process, started, nil
}

func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	for id := range g.groups {
		_ = syscall.Kill(-id, syscall.SIGKILL)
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
	fmt.Fprintln(g.guard.pipe, -g.id)
}
