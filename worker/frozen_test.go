//go:build unix

package worker_test

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// freeze stops the process outside a write transaction, inside which it would stall everyone.
func (p *puppet) freeze() {
	r := p.rig
	testdb.Eventually(r, "the process is frozen between transactions", func() bool {
		r.ok(p.process.Signal(syscall.SIGSTOP))
		for {
			if _, err := syscall.Wait4(p.process.Pid, nil, syscall.WUNTRACED, nil); err == nil {
				break
			} else if !errors.Is(err, syscall.EINTR) {
				r.Fatal(err)
			}
		}
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		if r.client.DeclareQueue(ctx, "task") == nil {
			return true
		}
		r.ok(p.process.Signal(syscall.SIGCONT))
		return false
	})
}

func TestFrozenConsumerLosesItsJobWhenItsLeaseEnds(t *testing.T) {
	eachStore(t, func(r *rig) {
		const lease = 500 * time.Millisecond
		id := r.enqueue("")
		sleeper := r.puppet(worker.ConsumeConfig{Prefetch: 1, Lease: lease})
		sleeper.do("next")
		sleeper.freeze()

		frozenAt := time.Now()
		d := r.next(r.consume(worker.ConsumeConfig{}))
		equal(r, "id and flag", []any{d.ID, d.Redelivered}, []any{id, true})
		if waited := time.Since(frozenAt); waited < lease {
			r.Fatalf("the job moved after %v, before the lease of %v had ended", waited, lease)
		}
		r.ok(sleeper.process.Signal(syscall.SIGCONT))
		r.mentions(sleeper.do("ack"), worker.ErrLeaseLost.Error())
		r.ok(d.Ack(r.ctx))
		r.is(id, jobs.Done, 2)
	})
}

func TestThawedWorkerGetsItsAutoDeleteQueueAndBindingsBack(t *testing.T) {
	eachStore(t, func(r *rig) {
		subscribed := func() bool {
			queues, _ := r.client.Route(r.ctx, "news", "")
			stats, _ := r.client.QueueStats(r.ctx, "task")
			return len(queues) == 1 && stats.Consumers == 1 && stats.Settings.AutoDelete
		}
		sleeper := r.puppetOf("idle", worker.ConsumeConfig{})
		sleeper.do("subscribe")
		testdb.Eventually(r, "the worker has subscribed", subscribed)
		sleeper.freeze()
		watcher := r.consume(worker.ConsumeConfig{}, "idle")
		testdb.Eventually(r, "the queue is gone", func() bool { return !r.hasQueue("task") })
		r.ok(watcher.Close())
		r.ok(sleeper.process.Signal(syscall.SIGCONT))
		testdb.Eventually(r, "the worker has subscribed again", subscribed)
	})
}
