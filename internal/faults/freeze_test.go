//go:build unix

package faults

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// Signalling fails only if the process has exited, which its test notices.
func (p *process) freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *process) thaw()   { _ = p.cmd.Process.Signal(syscall.SIGCONT) }

// freezeUnlocked freezes the process while it does not hold SQLite's write lock, which would stall everyone.
func (p *process) freezeUnlocked(db address.DB) {
	tx := get(db.SQL().Begin())
	p.freeze()
	get(syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
	must(tx.Rollback())
}

// takeOver freezes a process that has started one job and prefetched another, and returns both with their new holder.
func takeOver(t *testing.T, part string) (*jobs.Client, *process, []*worker.Delivery) {
	path := testdb.SQLite(t)
	db := testdb.Open(t, path)
	client := jobs.NewClient(db)
	fill(t, client, 2, "old")
	p := spawn(t, script{Role: part, Address: path, Lease: 200 * time.Millisecond, Prefetch: 2})
	p.await(t, "started", 1)
	p.freezeUnlocked(db)
	consumer := testdb.Consume(t, client, worker.ConsumeConfig{Prefetch: 2})
	return client, p, []*worker.Delivery{testdb.Next(t, consumer), testdb.Next(t, consumer)}
}

func finishTakenJobs(t *testing.T, client *jobs.Client, taken []*worker.Delivery) {
	t.Helper()
	for _, d := range taken {
		job := awaitJob(t, client, d.ID, jobs.Running, 2)
		if checkpoint := get(worker.Checkpoint[string](d.Context())); job.Progress != nil || checkpoint != "" || len(job.Failures) != 1 {
			t.Errorf("the old holder changed the job: %+v, with the checkpoint %q", job, checkpoint)
		}
		if err := d.Ack(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestAResumedConsumerCannotChangeItsJobs(t *testing.T) {
	t.Parallel()
	client, p, taken := takeOver(t, holder)
	enqueue(t, client, "new")
	p.proceed()
	p.thaw()
	p.wait(t, 0)
	if p.count("refused: true") != 6 || p.count("next: new") != 1 {
		t.Errorf("want six refusals, and the prefetched job passed over:\n%s", p)
	}
	finishTakenJobs(t, client, taken)
}

// clinger's handler claims success when its context ends.
var clinger = role("clinger", func(s script) {
	_, client := s.open()
	config := worker.Config{Lease: s.Lease, Concurrency: 1, Prefetch: s.Prefetch}
	must(newWorker(client, config, func(ctx context.Context, job *jobs.Job[string]) error {
		if fmt.Println("started", job.Args); job.Args == "old" {
			<-ctx.Done()
			fmt.Println(context.Cause(ctx))
		}
		return nil
	}).Run(context.Background()))
})

func TestAResumedWorkersHandlerIsCancelled(t *testing.T) {
	t.Parallel()
	client, p, taken := takeOver(t, clinger)
	p.thaw()
	p.await(t, worker.ErrLeaseLost.Error(), 1)
	awaitJob(t, client, enqueue(t, client, "new"), jobs.Done, 1)
	if p.count("started old") != 1 {
		t.Errorf("a job started after its lease was lost:\n%s", p)
	}
	finishTakenJobs(t, client, taken)
}
