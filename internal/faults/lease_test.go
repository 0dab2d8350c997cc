package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

const poisonStatus = 7

// drainer works until nothing is left, unless a poison job ends the process first.
var drainer = role("drainer", func(s script) {
	_, client := s.open()
	get(newWorker(client, worker.Config{Concurrency: s.Concurrency, Prefetch: s.Prefetch}, func(_ context.Context, job *jobs.Job[string]) error {
		if job.Args == "poison" {
			os.Exit(poisonStatus)
		}
		time.Sleep(10 * time.Millisecond)
		return nil
	}).Drain(context.Background()))
})

func TestAJobThatKillsItsWorkerDiesAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, after, concurrency int }{{0, 0, 1}, {0, 20, 20}, {10, 10, 20}, {3, 17, 1}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, at string) {
				client := testdb.Client(t, at)
				fill(t, client, c.before, "good", jobs.Attempts(3))
				poison := enqueue(t, client, "poison", jobs.Attempts(3))
				fill(t, client, c.after, "good", jobs.Attempts(3))

				for _, status := range []int{poisonStatus, poisonStatus, poisonStatus, 0} {
					spawn(t, script{Role: drainer, Address: at, Concurrency: c.concurrency, Prefetch: 20}).wait(t, status)
				}
				job := awaitJob(t, client, poison, jobs.Dead, 3)
				if len(job.Failures) != 3 || !strings.Contains(job.LastError(), "the worker died") {
					t.Errorf("the poison job's errors are %v", job.Failures)
				}
				if done := count(client, jobs.Done); done != c.before+c.after {
					t.Errorf("%d good jobs are done, want %d", done, c.before+c.after)
				}
			})
		})
	}
}

// holder starts one job and prefetches others. On its cue it tries every way to change the job.
var holder = role("holder", func(s script) {
	db, client := s.open()
	ctx := context.Background()
	consumer := get(worker.Consume(ctx, client, worker.ConsumeConfig{Lease: s.Lease, Prefetch: s.Prefetch, Logger: quiet}, "task"))
	d := get(consumer.Next(ctx))
	fmt.Println("started")
	<-cue
	tx := get(db.SQL().Begin())
	ackIn := worker.AckIn(d.Context(), tx)
	must(tx.Rollback())
	for _, err := range []error{
		ackIn, worker.Progress(d.Context(), 0.5, "late"), worker.SaveCheckpoint(d.Context(), "late"),
		d.Ack(ctx), d.Nack(ctx, nil), d.Reject(ctx, nil),
	} {
		fmt.Println("refused:", errors.Is(err, worker.ErrLeaseLost) || errors.Is(err, worker.ErrSettled), err)
	}
	<-d.Context().Done()
	fmt.Println("next:", string(get(consumer.Next(ctx)).Payload))
})

// The lease is an hour, so only noticing the death can pass this.
func TestAKilledWorkersJobsMoveAtOnce(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, at string) {
		client := testdb.Client(t, at)
		ids := []int64{enqueue(t, client, ""), enqueue(t, client, ""), enqueue(t, client, "")}
		p := spawn(t, script{Role: holder, Address: at, Lease: time.Hour, Prefetch: 3})
		p.await(t, "started", 1)
		awaitCount(t, client, 3, jobs.Running)
		consumer := testdb.Consume(t, client, worker.ConsumeConfig{Lease: time.Hour})

		start := time.Now()
		p.kill()
		for _, id := range ids {
			if d := testdb.Next(t, consumer); d.ID != id || !d.Redelivered || d.Attempt != 2 {
				t.Errorf("got %+v, want job %d redelivered at attempt 2", d.Info, id)
			}
		}
		t.Logf("the jobs moved in %v", time.Since(start).Round(time.Millisecond))
	})
}

// onPeers runs test in simulated time, with two more processes on one simulated disk.
func onPeers(t *testing.T, test func(t *testing.T, client *jobs.Client, a, b *peer)) {
	synctest.Test(t, func(t *testing.T) {
		client := newDisk().client(t)
		a, b := newPeer(client), newPeer(client)
		t.Cleanup(a.stop)
		t.Cleanup(b.stop)
		test(t, client, a, b)
		check(t, client)
	})
}

func TestAWorkerWhoseRenewalStallsSurvivesClaimingItsOwnJob(t *testing.T) {
	t.Parallel()
	for _, stale := range []error{nil, errors.New("failed"), jobs.Reject(errors.New("rejected"))} {
		onPeers(t, func(t *testing.T, client *jobs.Client, lone, janitor *peer) {
			id := enqueue(t, client, "")
			contexts, results := make(chan context.Context, 3), map[int]chan error{1: make(chan error), 2: make(chan error)}
			work(t, lone.client, worker.Config{}, func(ctx context.Context, job *jobs.Job[string]) error {
				contexts <- ctx
				return <-results[job.Attempt]
			})
			first := <-contexts

			resume := lone.stall()
			time.Sleep(2 * time.Minute)
			resume()
			time.Sleep(time.Second)
			if awaitJob(t, client, id, jobs.Running, 1); first.Err() != nil {
				t.Fatal("a stall that no other process saw cost the worker its job")
			}

			testdb.Background(t, janitor.client.Maintain)
			resume = lone.stall()
			awaitJob(t, client, id, jobs.Ready, 1)
			resume()
			second := <-contexts
			if <-first.Done(); !errors.Is(context.Cause(first), worker.ErrLeaseLost) {
				t.Errorf("the first attempt ended with %v", context.Cause(first))
			}
			results[1] <- stale
			time.Sleep(time.Minute)
			if awaitJob(t, client, id, jobs.Running, 2); second.Err() != nil {
				t.Errorf("the second attempt ended with %v", context.Cause(second))
			}
			results[2] <- nil
			awaitJob(t, client, id, jobs.Done, 2)
		})
	}
}

func TestASilentWorkerLosesItsJobsAfterALeaseAndNoSooner(t *testing.T) {
	t.Parallel()
	onPeers(t, func(t *testing.T, client *jobs.Client, silent, other *peer) {
		id := enqueue(t, client, "")
		testdb.Next(t, testdb.Consume(t, silent.client, worker.ConsumeConfig{}))
		consumer := testdb.Consume(t, other.client, worker.ConsumeConfig{})
		defer silent.stall()()
		start := time.Now()
		if d, waited := testdb.Next(t, consumer), time.Since(start); d.ID != id || waited < 30*time.Second || waited > 31*time.Second {
			t.Errorf("job %d moved after %v, want job %d after the lease of 30s", d.ID, waited, id)
		}
	})
}
