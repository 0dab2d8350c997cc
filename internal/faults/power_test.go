package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// moment is when the power fails: always just before a sync completes, when the most is at stake.
type moment string

const (
	atCommit     moment = "at a commit"
	atRecovery   moment = "while recovering from the last"
	atCheckpoint moment = "in a checkpoint"
	atRestart    moment = "as the log starts over"
	pastRestart  moment = "on a reused log"
)

// A series of cuts hits one database, which carries on from whatever each leaves.
var series = []moment{atCommit, atCommit, atRecovery, atCommit, atCheckpoint, atCommit, atRecovery, atRestart, atCommit, pastRestart}

func TestPowerCuts(t *testing.T) {
	t.Parallel()
	start, cuts, confirmedJobs, starts := time.Now(), map[moment]int{}, 0, 0
	total := size(20, 2000)
	for n := 0; n < total/len(series) && !t.Failed(); n++ {
		synctest.Test(t, func(t *testing.T) {
			m := newMachine(t, uint64(n))
			for _, when := range series {
				m.live(when)
				cuts[when]++
			}
			m.finish()
			m.ledger.auditCalls()
			m.ledger.report(t)
			confirmedJobs, starts = confirmedJobs+m.ledger.events[confirmed], starts+m.ledger.events[started]
		})
	}
	t.Logf("%d power cuts in %v: %d jobs confirmed, %d started; cuts by moment: %v", total, time.Since(start).Round(time.Second), confirmedJobs, starts, cuts)
}

// The test above would be worthless if it passed on any disk.
func TestPowerCutsLoseJobsWithoutSyncing(t *testing.T) {
	t.Parallel()
	missing := map[string]bool{lostJob: true, startedTwice: true, reusedID: true}
	for n := uint64(0); len(missing) > 0; n++ {
		if n == 100 {
			t.Fatalf("with syncing off, the ledger never showed that %v", missing)
		}
		synctest.Test(t, func(t *testing.T) {
			m := newMachine(t, n)
			m.disk.deaf = true
			for range 4 {
				m.live(atCommit)
			}
			for kind := range m.ledger.violations {
				delete(missing, kind)
			}
		})
	}
}

// machine runs producers and workers on a disk that loses power.
type machine struct {
	t      *testing.T
	disk   *disk
	random *rand.Rand
	ledger *ledger
	lives  int
}

func newMachine(t *testing.T, n uint64) *machine {
	m := &machine{t: t, disk: newDisk(), random: rand.New(rand.NewPCG(*seed, n)), ledger: newLedger()}
	client, closeDisk, err := m.disk.open()
	must(err)
	declareLedgerQueues(client)
	must(closeDisk())
	m.disk.syncTime = time.Millisecond
	return m
}

// trigger returns a function that is told of each sync, and reports whether the moment has come.
func (m *machine) trigger(when moment, opened *bool) func(op operation, name string) bool {
	left, checkpoints := m.random.IntN(24), 0
	if when == atRecovery {
		left = m.random.IntN(3)
	}
	return func(op operation, name string) bool {
		if *opened && op == syncing && name == dbName {
			checkpoints++
		}
		switch {
		case when == atCheckpoint:
			return checkpoints > 0
		case when == atRestart:
			return checkpoints > 0 && op == syncing && name == logName
		case when == atRecovery, when == atCommit && *opened, when == pastRestart && checkpoints > 0:
			left--
		}
		return left < 0
	}
}

// live starts the machine, audits what it finds, and works until the power fails.
// The old program is then shut down unseen, on a disk that is thrown away.
func (m *machine) live(when moment) {
	d, opened := m.disk, false
	ctx, cut := context.WithCancel(context.Background())
	defer cut()
	come, outcome := m.trigger(when, &opened), randomFate(rand.New(rand.NewPCG(m.random.Uint64(), 0)))
	d.intercept(func(op operation, name string) error {
		if op >= syncing && ctx.Err() == nil && come(op, name) {
			m.disk = d.afterCutLocked(outcome)
			cut()
		}
		return nil
	})
	record := func(e entry) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if ctx.Err() == nil {
			m.ledger.add(e)
		}
	}

	client, closeDisk, err := d.open()
	if err != nil {
		m.t.Fatalf("after %d cuts: %v", m.lives, err)
	}
	m.ledger.audit(client)
	check(m.t, client)
	opened = true
	m.lives++

	// A second process can see, and act on, commits that the first has not yet synced.
	other := newPeer(client)
	var running sync.WaitGroup
	for _, client := range []*jobs.Client{client, other.client} {
		running.Go(func() { must(ledgerWorker(client, record).Run(ctx)) })
	}
	for p, client := range []*jobs.Client{client, client, other.client} {
		random := rand.New(rand.NewPCG(m.random.Uint64(), 0))
		running.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				produce(client, nil, fmt.Sprintf("%d-%d-%d", m.lives, p, n), random, record)
			}
		})
	}
	for ballast := strings.Repeat("x", mib); when != atCommit && when != atRecovery && ctx.Err() == nil; {
		must(client.Delete(context.Background(), enqueue(m.t, client, ballast, jobs.Queue("ballast")))) // fills the log
	}
	running.Wait()
	other.stop()
	must(closeDisk())
}

func ledgerWorker(client *jobs.Client, record func(entry)) *worker.Worker {
	w := worker.New(client, worker.Config{Lease: 100 * time.Millisecond, Concurrency: 4, Prefetch: 8, Logger: quiet})
	for _, queue := range ledgerQueues {
		worker.HandleQueue(w, queue, func(_ context.Context, job *jobs.Info) error {
			record(entry{Event: started, Token: string(job.Payload), ID: job.ID, Attempt: job.Attempt})
			time.Sleep(time.Duration(job.ID%3) * time.Millisecond)
			return nil
		})
	}
	return w
}

// finish lets the machine work off what is left, and checks how every job ended.
func (m *machine) finish() {
	client := m.disk.client(m.t)
	m.ledger.audit(client)
	var recording sync.Mutex
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	get(ledgerWorker(client, func(e entry) {
		recording.Lock()
		defer recording.Unlock()
		m.ledger.add(e)
	}).Drain(ctx))
	for _, job := range m.ledger.audit(client) {
		m.ledger.auditEnding(job)
	}
	check(m.t, client)
}

func TestMigrationSurvivesAPowerCutAtEverySync(t *testing.T) {
	t.Parallel()
	d, random := newDisk(), rand.New(rand.NewPCG(*seed, 0))
	var outcomes []*disk
	d.intercept(func(op operation, _ string) error {
		for i := 0; op >= syncing && i < size(3, 100); i++ {
			outcomes = append(outcomes, d.afterCutLocked(randomFate(random)))
		}
		return nil
	})
	d.client(t)
	if len(outcomes) == 0 {
		t.Fatal("creating the database synced nothing")
	}
	for _, after := range outcomes {
		after.visit(t, func(client *jobs.Client) { enqueue(t, client, "first") })
	}
}

func TestAcksThatSkipTheSyncReachTheDiskSoon(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		client := d.client(t)
		fill(t, client, 10, "")
		work(t, client, worker.Config{}, succeed)
		awaitCount(t, client, 10, jobs.Done)
		time.Sleep(1100 * time.Millisecond)
		if done := count(d.afterCut(dropAll).client(t), jobs.Done); done != 10 {
			t.Errorf("after a power cut %d jobs are done, want 10", done)
		}
	})
}

func TestConfirmedChangesSurviveAPowerCut(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d, ctx := newDisk(), t.Context()
		client := d.client(t)
		survives := func(id int64, want jobs.State) {
			t.Helper()
			if job := get(d.afterCut(dropAll).client(t).Get(ctx, id)); job.State != want {
				t.Errorf("after a power cut job %d is %s, want %s", id, job.State, want)
			}
		}
		id := enqueue(t, client, "cancelled")
		must(client.Cancel(ctx, id))
		survives(id, jobs.Cancelled)

		consumer := testdb.Consume(t, client, worker.ConsumeConfig{})
		id = enqueue(t, client, "rejected")
		must(testdb.Next(t, consumer).Reject(ctx, nil))
		survives(id, jobs.Dead)

		id = enqueue(t, client, "with a result")
		delivery := testdb.Next(t, consumer)
		must(worker.SetResult(delivery.Context(), 1))
		must(delivery.Ack(ctx))
		survives(id, jobs.Done)

		for _, option := range []jobs.Option{jobs.Attempts(1), jobs.Unique("key"), jobs.OrderKey("key"), jobs.After(id)} {
			id = enqueue(t, client, "must not repeat", option)
			delivery = testdb.Next(t, consumer)
			survives(id, jobs.Running)
			must(delivery.Ack(ctx))
			survives(id, jobs.Done)
		}
	})
}

// Another process can see a commit before its sync, which never comes if the producer is killed.
func TestAJobIsOnDiskBeforeItStarts(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		client := d.client(t)
		producer := newPeer(client)
		defer producer.stop()
		consumer := testdb.Consume(t, client, worker.ConsumeConfig{})
		producer.deaf.Store(true)
		id := enqueue(t, producer.client, "")
		testdb.Next(t, consumer)
		if _, err := d.afterCut(dropAll).client(t).Get(t.Context(), id); err != nil {
			t.Errorf("a job has started, and after a power cut its id is free again: %v", err)
		}
	})
}
