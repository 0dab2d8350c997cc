package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
)

// asWarren, in the environment, makes the test binary be the warren command.
const asWarren = "WARREN_TEST_AS_COMMAND=1"

func TestMain(m *testing.M) {
	if name, value, _ := strings.Cut(asWarren, "="); os.Getenv(name) == value {
		main()
	}
	testdb.Main(m)
}

// processEnv is what every warren process of a test has. The race detector would otherwise linger for a second in each.
func processEnv(database string) []string {
	return []string{asWarren, "WARREN_DB=" + database, "TZ=UTC", "GORACE=atexit_sleep_ms=0"}
}

// process is a real warren process.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr sharedBuffer
}

// newProcess prepares warren with a database. It is killed when the test ends, or if it hangs.
func newProcess(t *testing.T, database string, args ...string) *process {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	p := &process{Cmd: exec.CommandContext(ctx, program, args...), t: t}
	p.Env, p.Stdout, p.Stderr, p.WaitDelay = append(os.Environ(), processEnv(database)...), &p.stdout, &p.stderr, time.Second
	t.Cleanup(func() {
		if cancel(); p.Process != nil && p.ProcessState == nil {
			_ = p.Wait() // it was killed
		}
	})
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits waits for the process, checks its exit code, and returns its standard output.
func (p *process) exits(code int) string {
	p.t.Helper()
	err := p.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || p.ProcessState.ExitCode() != code {
		p.t.Fatalf("warren %q: %v, want exit code %d; standard error:\n%s", p.Args[1:], p.ProcessState, code, &p.stderr)
	}
	return p.stdout.String()
}

// says waits until the process has written text to standard error.
func (p *process) says(text string) {
	p.t.Helper()
	testdb.Eventually(p.t, "warren says "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// runWarren runs a command that must succeed, and returns its standard output.
func runWarren(t *testing.T, database string, args ...string) string {
	t.Helper()
	return newProcess(t, database, args...).start().exits(0)
}

// sharedBuffer may be read while a process writes to it.
type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
