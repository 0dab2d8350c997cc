package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"modernc.org/sqlite/vfs"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

var errDevice = errors.New("input/output error")

// fail makes the disk let skip operations of a kind pass, and then fail the next times.
func (d *disk) fail(kind operation, skip, times int, err error) (struck func() bool) {
	calls := 0
	d.intercept(func(op operation, _ string) error {
		if op != kind {
			return nil
		}
		if calls++; calls > skip && calls <= skip+times {
			return err
		}
		return nil
	})
	return func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return calls > skip
	}
}

// Whichever write of a commit fails, the caller's answer is true of the running
// program, of the next one after a crash, and of the disk after a power cut.
func TestAnEnqueueThatFailsTellsTheTruth(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{errDevice, vfs.ErrFull} {
		for _, late := range []bool{false, true} {
			d, l := newDisk(), newLedger()
			client := d.client(t)
			declareLedgerQueues(client)
			d.failsLate = late
			for skip, struck := 0, func() bool { return true }; struck(); skip++ {
				struck = d.fail(writing, skip, 1000, cause)
				produceShape(client, nil, fmt.Sprint(fanOut, " ", skip), l.add)
				d.intercept(nil)
				l.audit(client)
				d.afterCrash().visit(t, func(client *jobs.Client) { l.audit(client) })
			}
			d.afterCut(dropAll).visit(t, func(client *jobs.Client) { l.audit(client) })
			if l.report(t); l.events[refused]+l.events[unknown] < 4 || l.events[confirmed] != 2 {
				t.Errorf("the calls ended as %v; want all but the last to fail", l.events)
			}
		}
	}
}

// TestDiskErrors fails some operations under a mixed load, lets the disk recover, and then cuts the power.
func TestDiskErrors(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		op   operation
		err  error
		span int // the failure starts within this many operations
	}{
		{"read", reading, errDevice, 8},
		{"write", writing, errDevice, 400},
		{"full", writing, vfs.ErrFull, 400},
		{"sync after a commit", syncingAfter, errDevice, 10},
		{"sync in a checkpoint", syncing, errDevice, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for n := uint64(0); n < size[uint64](3, 100) && !t.Failed(); n++ {
				synctest.Test(t, func(t *testing.T) {
					m := newMachine(t, n)
					m.stumble(c.op, m.random.IntN(c.span), 1<<m.random.IntN(4), c.err)
					m.finish()
					m.ledger.report(t)
				})
			}
		})
	}
}

// stumble works through a failure of the disk, and on until enqueues succeed again.
func (m *machine) stumble(kind operation, skip, times int, cause error) {
	d := m.disk
	client, closeDisk, err := d.open()
	must(err)
	var mu sync.Mutex
	record := func(e entry) {
		mu.Lock()
		defer mu.Unlock()
		m.ledger.add(e)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { must(ledgerWorker(client, record).Run(ctx)) })
	time.Sleep(10 * d.syncTime) // a worker that cannot even start fails, as it should

	struck := d.fail(kind, skip, times, cause)
	for n, since := 0, 0; since < 5+times; n++ {
		if struck() {
			since++
		} else if kind == syncing || kind == reading { // both take a checkpoint
			_, _ = task.Enqueue(ctx, client, strings.Repeat("x", mib), jobs.Queue("ballast"))
		}
		produce(client, nil, fmt.Sprint(n), m.random, record)
	}
	d.intercept(nil)
	if _, err := task.Enqueue(ctx, client, "", jobs.Queue("ballast")); err != nil && !errors.Is(err, jobs.ErrOutcomeUnknown) {
		m.t.Errorf("after the disk recovered: %v", err)
	}
	record(entry{Event: confirmed, Token: plain + " last", ID: enqueue(m.t, client, plain+" last")})
	awaitTasks(m.t, client)
	stop()
	running.Wait()
	m.disk = d.afterCut(randomFate(rand.New(rand.NewPCG(m.random.Uint64(), 0))))
	must(closeDisk())
}

func awaitTasks(t *testing.T, client *jobs.Client) {
	testdb.Eventually(t, "the worker has recovered", func() bool {
		return get(client.Count(t.Context(), jobs.Filter{Queue: "task", States: unfinished})) == 0
	})
}

// The system reports a failed sync once. A process that starts later is told
// nothing, so the one that was told must not leave the hole in the log to it.
func TestAFailedSyncIsRepairedAtOnce(t *testing.T) {
	t.Parallel()
	d := newDisk()
	client := d.client(t)
	enqueue(t, client, "before")
	d.fail(syncingAfter, 0, 1, errDevice)
	if _, err := task.Enqueue(t.Context(), client, "during"); !errors.Is(err, jobs.ErrOutcomeUnknown) {
		t.Fatalf("Enqueue = %v, want an unknown outcome", err)
	}
	d.afterCut(dropAll).visit(t, func(client *jobs.Client) {
		if count(client) != 2 {
			t.Error("the commit is still missing from the disk, and would take every later one with it")
		}
	})
}

// Of two syncs that overlap, the system would tell only one that the data of both is lost.
func TestSyncsDoNotOverlap(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var turn sync.Mutex
		db := get(sqlite.Open(t.Context(), testdb.SQLite(t), sqlite.OnVFS(sqlite.VFS{SyncLog: func() error {
			if !turn.TryLock() {
				return errors.New("another sync is under way")
			}
			defer turn.Unlock()
			time.Sleep(time.Millisecond)
			return nil
		}})))
		var syncs sync.WaitGroup
		for range 2 {
			syncs.Go(func() {
				if err := db.Sync(); err != nil {
					t.Error(err)
				}
			})
		}
		syncs.Wait()
		must(db.Close())
	})
}

// A transaction that changes nothing is not synced by its commit, and the twin's
// own process may have been killed between its commit and its sync.
func TestADuplicateInATransactionWaitsForItsTwinsSync(t *testing.T) {
	t.Parallel()
	db := testdb.Open(t, testdb.SQLite(t))
	enqueue(t, jobs.NewClient(db), "twin", jobs.Unique("key"))
	p := newPeer(jobs.NewClient(db))
	defer p.stop()
	tx := get(db.SQL().Begin())
	defer func() { must(tx.Commit()) }()
	if receipt := get(task.Enqueue(t.Context(), p.client, "", jobs.Unique("key"), jobs.InTx(tx))); !receipt.Duplicate || p.syncs.Load() == 0 {
		t.Errorf("got %+v after %d syncs", receipt, p.syncs.Load())
	}
}

func TestAFullDiskIsReportedAndOutlasted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		client := d.client(t)
		fill(t, client, 20, "")
		var log, runs transcript
		full := make(chan struct{})
		work(t, client, worker.Config{Concurrency: 4, Logger: log.logger()}, func(context.Context, *jobs.Job[string]) error {
			fmt.Fprintln(&runs, "run")
			<-full
			return nil
		})
		runs.await(t, "run", 4)

		d.fail(writing, 0, 1<<30, vfs.ErrFull)
		close(full)
		if _, err := task.Enqueue(t.Context(), client, ""); err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("Enqueue = %v", err)
		}
		before := d.count(writing)
		time.Sleep(10 * time.Minute)
		if tries := d.count(writing) - before; tries > 5*600 {
			t.Errorf("the worker tried to write %d times in 600 s", tries)
		}
		if lines := log.count("\n"); log.count("the disk is full") == 0 || lines > 25 {
			t.Errorf("in 10 minutes the worker logged %d lines:\n%s", lines, &log)
		}

		d.intercept(nil)
		awaitCount(t, client, 20, jobs.Done)
		log.await(t, "can be written again", 1)
		if n := runs.count("run"); n != 20 {
			t.Errorf("20 jobs ran %d times", n)
		}
		check(t, client)
	})
}

func TestACancelledContextNeverHidesACommit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		client := d.client(t)
		enqueue(t, client, "first")
		d.syncTime = time.Millisecond
		// Cancelling at any operation of the commit is too late to stop it.
		for skip, calls := 0, 1; skip < calls; skip++ {
			ctx, cancel := context.WithCancel(t.Context())
			calls = 0
			d.intercept(func(operation, string) error {
				if calls++; calls > skip {
					cancel()
				}
				return nil
			})
			_, err := task.Enqueue(ctx, client, "")
			d.intercept(nil)
			if cancel(); err != nil || count(client) != skip+2 {
				t.Fatalf("cancelled at operation %d: %v, with %d jobs stored", skip, err, count(client))
			}
		}

		// A caller whose deadline passes during a slow sync, its own or another's, is told that the outcome is unknown.
		d.syncTime = time.Minute
		alone, cancelAlone := context.WithTimeout(t.Context(), time.Second)
		defer cancelAlone()
		if _, err := task.Enqueue(alone, client, "alone"); !errors.Is(err, jobs.ErrOutcomeUnknown) {
			t.Errorf("Enqueue = %v, want an unknown outcome", err)
		}
		go func() { _, _ = task.Enqueue(t.Context(), client, "ahead") }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := task.Enqueue(ctx, client, "behind"); !errors.Is(err, jobs.ErrOutcomeUnknown) {
			t.Errorf("Enqueue = %v, want an unknown outcome", err)
		}

		before := count(client)
		if _, err := task.Enqueue(ctx, client, "too late"); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jobs.ErrOutcomeUnknown) || count(client) != before {
			t.Errorf("with a context that has ended, Enqueue = %v and stored %d jobs", err, count(client)-before)
		}
	})
}
