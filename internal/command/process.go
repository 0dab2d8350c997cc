package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/warren-queue/warren/worker"
)

// process is one run of the command.
type process struct {
	process *os.Process
	group   *group
	ours    []*os.File // our ends of its pipes
	copying sync.WaitGroup
	stdout  head
	stderr  tail
}

// smallInput fits in a pipe on every system, so writing it cannot block.
const smallInput = 512

// start uses os.StartProcess, since exec.Cmd adds a goroutine and a pass over the environment to each job.
func (r *Runner) start(args, env []string, input []byte) (*process, error) {
	if r.guard.closed.Load() {
		return nil, worker.ErrShutdown
	}
	inRead, inWrite, inErr := os.Pipe()
	outRead, outWrite, outErr := os.Pipe()
	errRead, errWrite, errErr := os.Pipe()
	theirs := []*os.File{inRead, outWrite, errWrite}
	defer closeAll(theirs)
	p := &process{ours: []*os.File{inWrite, outRead, errRead}}
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		feed := func() {
			_, _ = inWrite.Write(input) // a command need not read its input
			_ = inWrite.Close()
		}
		if len(input) <= smallInput {
			feed()
		} else {
			go feed()
		}
		p.process, p.group, err = r.guard.start(r.path, args, &os.ProcAttr{Env: env, Files: theirs})
	}
	if err != nil {
		closeAll(p.ours)
		return nil, fmt.Errorf("start the command: %w", err)
	}
	p.copying.Go(func() { collect(&p.stdout, outRead) })
	p.copying.Go(func() { collect(&p.stderr, errRead) })
	return p, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // it may be nil, or closed already
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// collect copies until the pipe ends or is closed under it.
func collect(to io.Writer, pipe *os.File) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	_, _ = io.CopyBuffer(to, struct{ io.Reader }{pipe}, buffer[:]) // File.WriteTo would allocate its own
}

// wait returns once the command has exited and its children have been killed.
// If ctx ends first it stops them all, and reports that as interrupted.
func (p *process) wait(ctx context.Context) (state *os.ProcessState, interrupted bool, err error) {
	exited := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		p.group.terminate()
		select {
		case <-exited:
		case <-time.After(termPatience):
			p.group.kill()
		}
	})
	state, err = p.process.Wait()
	interrupted = !unwatch()
	close(exited)

	// A child may hold the pipes open, even one that has left the group and cannot be killed.
	giveUp := time.AfterFunc(outputPatience, func() {
		p.group.kill()
		time.AfterFunc(outputPatience/5, func() { closeAll(p.ours) })
	})
	p.copying.Wait()
	giveUp.Stop()
	p.group.release()
	closeAll(p.ours)
	return state, interrupted, err
}
