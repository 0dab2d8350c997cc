package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

const mib = 1 << 20

// gauge is something that must level off, give or take slack.
type gauge struct {
	name    string
	slack   float64
	read    func() float64
	samples []float64
}

func fileMiB(path string) float64 { return float64(get(os.Stat(path)).Size()) / mib }

func heapMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / mib
}

// TestSoak runs every kind of job through two writers, with retention on, while workers come and go.
func TestSoak(t *testing.T) {
	if !isolated(t) {
		return
	}
	path := testdb.SQLite(t)
	db := testdb.Open(t, path)
	client, other := jobs.NewClient(db), testdb.Client(t, path)
	retention := size(time.Millisecond, 5*time.Second)
	must(client.DeclareExchange(t.Context(), "events", jobs.Fanout))
	for _, queue := range []string{"task", "copy"} {
		must(client.DeclareQueue(t.Context(), queue, jobs.Retention(retention), jobs.DeadRetention(retention), jobs.KeyConcurrency(2)))
		must(client.Bind(t.Context(), "events", queue))
	}
	must(task.Schedule(t.Context(), client, "tick", jobs.Cron{Spec: "@every 1s"}, "tick"))

	handle := soakHandler(db.SQL())
	work(t, client, worker.Config{}, handle)
	repeat(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, size(300*time.Millisecond, 3*time.Second))
		defer cancel()
		w := newWorker(other, worker.Config{Prefetch: 64}, handle)
		worker.Handle(w, task, handle, worker.Queue("copy"))
		return w.Run(ctx)
	})
	repeat(t, func(ctx context.Context) error {
		time.Sleep(100 * time.Millisecond)
		_, err := other.Page(ctx, jobs.Filter{Newest: true})
		return err
	})

	gauges := []*gauge{
		{name: "heap (MiB)", slack: 2, read: heapMiB},
		{name: "goroutines", slack: 25, read: func() float64 { return float64(runtime.NumGoroutine()) }},
		{name: "open files", slack: 8, read: openFiles},
		{name: "resident memory (MiB)", slack: 32, read: func() float64 { return memoryMiB("VmRSS") }},
		{name: "database (MiB)", slack: 4, read: func() float64 { return fileMiB(path) }},
		{name: "log (MiB)", slack: 32, read: func() float64 { return fileMiB(path + "-wal") }}, // long readers leave it at that size
	}
	const samples = 30
	random, start := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	pace := time.NewTicker(size(40*time.Millisecond, 20*time.Millisecond))
	defer pace.Stop()
	for round := 0; len(gauges[0].samples) < samples; round++ {
		<-pace.C
		testdb.Eventually(t, "the workers catch up", func() bool { return count(client, unfinished...) < 500 })
		soakRound(t, client, db.SQL(), random, round)
		if due := len(gauges[0].samples) + 1; size(round >= 3*due, time.Since(start) >= time.Duration(due)*20*time.Minute/samples) {
			for _, g := range gauges {
				g.samples = append(g.samples, g.read())
			}
		}
	}

	totals := get(client.Totals(t.Context()))
	t.Logf("%d jobs in %v", totals["task"].Enqueued+totals["copy"].Enqueued, time.Since(start).Round(time.Second))
	for _, g := range gauges {
		median := func(third int) float64 {
			return slices.Sorted(slices.Values(g.samples[third*samples/3:][:samples/3]))[samples/6]
		}
		first, middle, last := median(0), median(1), median(2)
		t.Logf("%-22s median of each third: %6.1f %6.1f %6.1f; highest: %6.1f", g.name, first, middle, last, slices.Max(g.samples))
		if last > 1.1*max(first, middle)+g.slack {
			t.Errorf("%s does not level off: %.1f", g.name, g.samples)
		}
	}

	// A leak too slow for the gauges still leaves rows behind.
	must(client.RemoveSchedule(t.Context(), "tick"))
	awaitCount(t, client, 0)
	for _, table := range strings.Fields("jobs marks ready leases done parked gates unique dependencies failures causes outputs") {
		var rows int
		must(db.SQL().QueryRow(`SELECT count(*) FROM warren_` + table).Scan(&rows))
		if rows > 0 {
			t.Errorf("with no jobs left, warren_%s has %d rows", table, rows)
		}
	}
}

func soakRound(t *testing.T, client *jobs.Client, app *sql.DB, random *rand.Rand, round int) {
	key := fmt.Sprint(round / 2) // keys never come back, so whatever remembers them grows
	var batch jobs.Batch
	for range size(5, 40) {
		task.Add(&batch, strings.Repeat("x", 1<<random.IntN(12)), jobs.Priority(random.IntN(3)), jobs.Header("round", key))
	}
	task.Add(&batch, strings.Repeat("x", 32<<10), jobs.In(20*time.Millisecond), jobs.Timeout(time.Minute))
	task.Add(&batch, "retry", jobs.OrderKey(key))
	task.Add(&batch, "reject", jobs.LimitKey(key))
	task.Add(&batch, "ack in", jobs.Unique(key))
	task.Add(&batch, "last", jobs.AfterSteps(task.Add(&batch, "result"), task.Add(&batch, "result")))
	get(client.EnqueueBatch(t.Context(), &batch))
	get(task.Publish(t.Context(), client, "events", key, "event"))
	must(client.Cancel(t.Context(), enqueue(t, client, "never", jobs.In(time.Hour))))
	must(inTransaction(app, func(tx *sql.Tx) error {
		_, err := task.Enqueue(t.Context(), client, "joined", jobs.InTx(tx))
		return err
	}))
}

func soakHandler(app *sql.DB) taskHandler {
	return func(ctx context.Context, job *jobs.Job[string]) error {
		switch {
		case job.Args == "retry" && job.Attempt == 1:
			return fmt.Errorf("job %d is not ready", job.ID)
		case job.Args == "reject":
			return jobs.Reject(errors.New("rejected"))
		case job.Args == "result":
			return errors.Join(worker.Progress(ctx, 0.5, "half"), worker.SetResult(ctx, job.ID))
		case job.Args == "ack in":
			return inTransaction(app, func(tx *sql.Tx) error { return worker.AckIn(ctx, tx) })
		}
		return nil
	}
}

func inTransaction(db *sql.DB, write func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := write(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// memoryMiB reads a field of /proc/self/status, which also counts SQLite's memory outside the Go heap. Off Linux it is zero.
func memoryMiB(field string) (kib float64) {
	status, _ := os.ReadFile("/proc/self/status")
	if _, rest, found := strings.Cut(string(status), field+":"); found {
		get(fmt.Sscan(rest, &kib))
	}
	return kib / 1024
}

// openFiles is zero off Linux.
func openFiles() float64 {
	files, _ := os.ReadDir("/proc/self/fd")
	return float64(len(files))
}
