package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/jobs"
)

const (
	scriptVariable   = "FAULTS_SCRIPT"
	isolatedVariable = "FAULTS_ISOLATED"
)

// script tells a copy of the test program what to do instead of testing.
type script struct {
	Role                  string
	Address               string
	Lease                 time.Duration
	Concurrency, Prefetch int
	Ledger, Name          string
	Seed                  uint64
}

var roles = map[string]func(script){}

// role registers what a child process can do, and returns its name.
func role(name string, act func(script)) string {
	roles[name] = act
	return name
}

// cue is closed, in a child process, when its parent calls proceed.
var cue = make(chan struct{})

func play(text string) {
	go func() {
		if _, err := os.Stdin.Read(make([]byte, 1)); err == nil {
			close(cue)
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		os.Exit(1) // the parent is gone
	}()
	var s script
	must(json.Unmarshal([]byte(text), &s))
	roles[s.Role](s)
	os.Exit(0)
}

func (s script) open() (db address.DB, client *jobs.Client) {
	s.persist(func() (err error) {
		db, err = address.Open(context.Background(), s.Address, true)
		return err
	})
	return db, jobs.NewClient(db)
}

// persist calls start until it succeeds. Only a server may be away.
func (s script) persist(start func() error) {
	for begun := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err := start(); err == nil || !strings.Contains(s.Address, "://") || time.Since(begun) > time.Minute {
			must(err)
			return
		}
	}
}

// process is a child that plays a script. It is killed when the test ends.
type process struct {
	transcript
	cmd    *exec.Cmd
	stdin  io.Writer
	exited chan struct{}
}

func spawn(t *testing.T, s script, environment ...string) *process {
	p := &process{cmd: exec.Command(get(os.Executable())), exited: make(chan struct{})}
	p.cmd.Env = append(p.cmd.Environ(), fmt.Sprintf("%s=%s", scriptVariable, get(json.Marshal(s))), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.cmd.Env = append(p.cmd.Env, environment...)
	p.cmd.Stdout, p.cmd.Stderr, p.stdin = p, p, get(p.cmd.StdinPipe())
	must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // wait reports the status
		close(p.exited)
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *process) proceed() { get(p.stdin.Write([]byte{'\n'})) }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) wait(t *testing.T, status int) {
	t.Helper()
	<-p.exited
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("the process exited with %d, want %d:\n%s", got, status, p)
	}
}

// isolated reports whether the test has a process to itself, whose memory it
// can measure. If not, it runs the test again in one.
func isolated(t *testing.T) bool {
	if os.Getenv(isolatedVariable) != "" {
		return true
	}
	t.Parallel()
	args := []string{"-test.v", "-test.run=^" + t.Name() + "$", fmt.Sprint("-long=", *long), fmt.Sprint("-seed=", *seed)}
	if deadline, ok := t.Deadline(); ok {
		args = append(args, fmt.Sprint("-test.timeout=", time.Until(deadline)*19/20))
	}
	cmd := exec.CommandContext(t.Context(), get(os.Executable()), args...)
	cmd.Env = append(cmd.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
	return false
}
