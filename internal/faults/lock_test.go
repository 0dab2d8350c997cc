package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

// starter opens the database on its cue, and then enqueues and works.
var starter = role("starter", func(s script) {
	fmt.Println("waiting")
	<-cue
	db, client := s.open()
	fmt.Println("created:", db.Created())
	get(task.Enqueue(context.Background(), client, ""))
	get(newWorker(client, worker.Config{}, succeed).Drain(context.Background()))
	must(db.Close())
})

func TestSixteenProcessesOpenOneNewDatabaseAtOnce(t *testing.T) {
	t.Parallel()
	for range size(1, 30) {
		testdb.Each(t, func(t *testing.T, at string) {
			processes, creators := make([]*process, 16), 0
			for i := range processes {
				processes[i] = spawn(t, script{Role: starter, Address: at})
			}
			for _, p := range processes {
				p.await(t, "waiting", 1)
			}
			for _, p := range processes {
				p.proceed()
			}
			for _, p := range processes {
				p.wait(t, 0)
				creators += p.count("created: true")
			}
			if done := count(testdb.Client(t, at), jobs.Done); creators != 1 || done != 16 {
				t.Errorf("%d processes created the tables, and %d jobs are done", creators, done)
			}
		})
	}
}

var locker = role("locker", func(s script) {
	db, _ := s.open()
	tx := get(db.SQL().Begin())
	fmt.Println("locked")
	<-cue
	must(tx.Rollback())
})

func TestWorkersOutlastALongLock(t *testing.T) {
	t.Parallel()
	path := testdb.SQLite(t)
	client := testdb.Client(t, path)
	fill(t, client, 6, "")
	var log, runs transcript
	locked := make(chan struct{})
	for range 2 {
		config := worker.Config{Concurrency: 2, Lease: time.Second, Logger: log.logger()}
		work(t, testdb.Client(t, path), config, func(ctx context.Context, _ *jobs.Job[string]) error {
			fmt.Fprintln(&runs, "run")
			select {
			case <-locked:
			case <-t.Context().Done():
			}
			return ctx.Err()
		})
	}
	runs.await(t, "run", 4)
	p := spawn(t, script{Role: locker, Address: path})
	p.await(t, "locked", 1)
	close(locked)

	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := task.Enqueue(ctx, client, ""); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, jobs.ErrBusy) {
		t.Errorf("Enqueue = %v", err)
	}
	log.await(t, "waiting for the database's write lock", 2)
	time.Sleep(size(0, time.Minute))
	p.proceed()

	awaitCount(t, client, 6, jobs.Done)
	if ran, stored := runs.count("run"), count(client); ran != 6 || stored != 6 {
		t.Errorf("6 jobs ran %d times, and %d are stored:\n%s", ran, stored, &log)
	}
}

func TestEnqueueBehindTheCallersOwnTransactionNamesTheCause(t *testing.T) {
	t.Parallel()
	db := testdb.Open(t, testdb.SQLite(t))
	client, tx := jobs.NewClient(db), get(db.SQL().Begin())
	hurried, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	for _, ctx := range size([]context.Context{hurried}, []context.Context{hurried, t.Context()}) { // with no deadline it takes 20 s
		if _, err := task.Enqueue(ctx, client, ""); !errors.Is(err, jobs.ErrBusy) || !strings.Contains(err.Error(), "jobs.InTx") {
			t.Errorf("Enqueue = %v", err)
		}
	}
	must(tx.Commit())
	if enqueue(t, client, ""); count(client) != 1 {
		t.Errorf("%d jobs are stored, want only the last", count(client))
	}
}

func TestEnqueueInsideListings(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, at string) {
		client := testdb.Client(t, at)
		fill(t, client, 3, "")
		var inside, listings sync.WaitGroup
		const n = 40 // more than any pool of readers
		inside.Add(n)
		for range n {
			listings.Go(func() {
				entered := sync.OnceFunc(inside.Done)
				for job, err := range client.List(t.Context(), jobs.Filter{Queue: "task"}) {
					must(err)
					entered()
					inside.Wait()
					get(task.Enqueue(t.Context(), client, string(get(client.Get(t.Context(), job.ID)).Payload), jobs.Queue("copy")))
				}
			})
		}
		listings.Wait()
		if copies := count(client) - 3; copies != 3*n {
			t.Errorf("%d copies, want %d", copies, 3*n)
		}
	})
}

func TestAPurgeLeavesGapsForOtherProcesses(t *testing.T) {
	t.Parallel()
	path := testdb.SQLite(t)
	client, other := testdb.Client(t, path), testdb.Client(t, path)
	backlog := size(30_000, 1_000_000)
	fill(t, client, backlog, "", jobs.Queue("doomed"))
	fill(t, client, 2, "")
	var held []*worker.Delivery
	for _, client := range []*jobs.Client{client, other} {
		held = append(held, testdb.Next(t, testdb.Consume(t, client, worker.ConsumeConfig{Prefetch: 1, Lease: time.Second})))
	}

	var steps, largest, before int64
	stop := repeat(t, func(ctx context.Context) error {
		_, err := task.Enqueue(ctx, other, "", jobs.Queue("meanwhile"))
		return err
	})
	seen := map[int64]bool{}
	report := get(client.PurgeQueue(t.Context(), "doomed", jobs.OnProgress(func(changed int64) {
		steps, largest, before = steps+1, max(largest, changed-before), changed
		seen[get(client.Count(t.Context(), jobs.Filter{Queue: "meanwhile"}))] = true
	})))
	if stop(); len(seen) < 3 {
		t.Errorf("another writer got in %d times during %d transactions", len(seen)-1, steps)
	}
	if report.Changed != int64(backlog) || largest > 1000 {
		t.Errorf("purged %d jobs of %d in %d transactions, the largest of %d", report.Changed, backlog, steps, largest)
	}
	for _, d := range held {
		if err := d.Ack(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestBusyWritersCauseNoLockErrors(t *testing.T) {
	t.Parallel()
	path := testdb.SQLite(t)
	db := testdb.Open(t, path)
	must(jobs.NewClient(db).DeclareQueue(t.Context(), "task", jobs.Transient(true)))
	busy := testdb.Client(t, path)
	for range 4 {
		repeat(t, func(ctx context.Context) error {
			_, err := task.EnqueueMany(ctx, busy, make([]string, 50))
			return err
		})
	}
	for range size(3, 100) {
		enqueue(t, jobs.NewClient(db), "", jobs.Queue("other"))
		must(get(db.SQL().Begin()).Commit())
	}
}

func TestClosingAnswersAnAckThatWaitsForALock(t *testing.T) {
	t.Parallel()
	path := testdb.SQLite(t)
	db := testdb.Open(t, path)
	client := jobs.NewClient(db)
	enqueue(t, client, "")
	d := testdb.Next(t, testdb.Consume(t, client, worker.ConsumeConfig{}))
	lock := get(testdb.Open(t, path).SQL().Begin())
	acked := make(chan error, 1)
	go func() { acked <- d.Ack(d.Context()) }()
	time.Sleep(50 * time.Millisecond) // an ack that comes after Close must fail too
	must(db.Close())
	if err := <-acked; !errors.Is(err, store.ErrClosed) && !errors.Is(err, worker.ErrClosed) {
		t.Errorf("Ack = %v", err)
	}
	must(lock.Rollback())
}
