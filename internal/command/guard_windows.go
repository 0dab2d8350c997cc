package command

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// GuardMain does nothing on Windows, where the system kills a job object's processes when its owner dies.
func GuardMain() {}

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// guard starts each command in a job object of its own.
type guard struct {
	closed atomic.Bool

	mu     sync.Mutex
	groups map[*group]bool
}

func newGuard() (*guard, error) { return &guard{groups: map[*group]bool{}}, resumeProcess.Find() }

// start keeps the command suspended until it is in its job, so that no child escapes.
func (g *guard) start(path string, args []string, attr *os.ProcAttr) (*os.Process, *group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, nil, err
	}
	attr.Sys = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP}
	process, err := os.StartProcess(path, args, attr)
	if err != nil {
		return nil, nil, errors.Join(err, windows.CloseHandle(job))
	}
	var adopted error
	if err := errors.Join(process.WithHandle(func(handle uintptr) { adopted = adopt(job, handle) }), adopted); err != nil {
		return nil, nil, errors.Join(err, process.Kill(), process.Release(), windows.CloseHandle(job))
	}
	started := &group{guard: g, job: job}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups[started] = true; g.closed.Load() {
		_ = windows.TerminateJobObject(job, 1)
	}
	return process, started, nil
}

func adopt(job windows.Handle, process uintptr) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err = errors.Join(err, windows.AssignProcessToJobObject(job, windows.Handle(process))); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(process); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	for running := range g.groups {
		_ = windows.TerminateJobObject(running.job, 1)
	}
}

// group is a command and its children.
type group struct {
	guard *guard
	job   windows.Handle
}

// terminate is kill, since Windows has no signal that asks a process to stop.
func (g *group) terminate() { g.kill() }

func (g *group) kill() {
	g.guard.mu.Lock()
	defer g.guard.mu.Unlock()
	if g.guard.groups[g] {
		_ = windows.TerminateJobObject(g.job, 1)
	}
}

// release kills what is left of the group, and forgets it.
func (g *group) release() {
	g.guard.mu.Lock()
	defer g.guard.mu.Unlock()
	delete(g.guard.groups, g)
	_ = windows.CloseHandle(g.job)
}
