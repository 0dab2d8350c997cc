package worker_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

// task is the kind that most tests use. Its queue has the same name.
var task = jobs.Define[string]("task")

// rig is an empty database, with shorthands that fail the test on an error.
type rig struct {
	*testing.T
	ctx     context.Context
	client  *jobs.Client
	address string
	logs    *transcript
	syncs   *atomic.Int64 // counted under fakeTime only
}

// eachStore runs a test on every store, in real time.
func eachStore(t *testing.T, test func(r *rig)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, address string) { test(newRig(t, address)) })
}

func newRig(t *testing.T, address string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &rig{T: t, ctx: ctx, client: testdb.Client(t, address), address: address, logs: &transcript{}}
}

// fakeTime runs a test on SQLite with a clock that moves only when every goroutine waits.
func fakeTime(t *testing.T, test func(r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		t.Cleanup(cancel)
		r := &rig{T: t, ctx: ctx, logs: &transcript{}, syncs: &atomic.Int64{}}
		db, err := sqlite.Open(ctx, testdb.SQLite(t), sqlite.OnVFS(sqlite.VFS{SyncLog: func() error { r.syncs.Add(1); return nil }}))
		r.ok(err)
		r.client = jobs.NewClient(db)
		t.Cleanup(func() {
			if problems, _ := r.client.Check(context.Background()); len(problems) > 0 { // the test may have closed it
				t.Errorf("the database is inconsistent: %q", problems)
			}
			r.ok(db.Close())
		})
		test(r)
	})
}

// elsewhere opens the database again, with a writer of its own as another process has.
func (r *rig) elsewhere() *rig { return newRig(r.T, r.address) }

// pass lets fake time go by, and then lets everything that is due happen.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails checks that err matches want and mentions each of the phrases.
func (r *rig) fails(err, want error, phrases ...string) {
	r.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		r.Fatalf("got the error %v, want %v %q", err, want, phrases)
	}
	r.mentions(err.Error(), phrases...)
}

func (r *rig) mentions(text string, phrases ...string) {
	r.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.Fatalf("%q does not mention %q", text, phrase)
		}
	}
}

func equal[V any](r *rig, what string, got, want V) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func receive[V any](r *rig, from <-chan V) (value V) {
	r.Helper()
	select {
	case value = <-from:
	case <-r.ctx.Done():
		r.Fatal("gave up waiting")
	}
	return value
}

func (r *rig) enqueue(payload string, options ...jobs.Option) int64 {
	r.Helper()
	receipt, err := task.Enqueue(r.ctx, r.client, payload, options...)
	r.ok(err)
	return receipt.ID
}

// fill enqueues n jobs in one commit.
func (r *rig) fill(n int, options ...jobs.Option) (ids []int64) {
	r.Helper()
	receipts, err := task.EnqueueMany(r.ctx, r.client, make([]string, n), options...)
	r.ok(err)
	for _, receipt := range receipts {
		ids = append(ids, receipt.ID)
	}
	return ids
}

func (r *rig) declare(settings ...jobs.QueueSetting) {
	r.Helper()
	r.ok(r.client.DeclareQueue(r.ctx, "task", settings...))
}

func (r *rig) job(id int64) *jobs.Record {
	r.Helper()
	record, err := r.client.Get(r.ctx, id)
	r.ok(err)
	return record
}

// is checks a job's state and attempt now.
func (r *rig) is(id int64, state jobs.State, attempt int) *jobs.Record {
	r.Helper()
	record := r.job(id)
	if record.State != state || record.Attempt != attempt {
		r.Fatalf("job %d is %v at attempt %d, want %v at attempt %d; its errors are %q", id, record.State, record.Attempt, state, attempt, errorsOf(record))
	}
	return record
}

// ends waits for a job to finish, and checks how.
func (r *rig) ends(id int64, state jobs.State, attempt int) *jobs.Record {
	r.Helper()
	_, err := r.client.Wait(r.ctx, id)
	r.ok(err)
	return r.is(id, state, attempt)
}

func errorsOf(record *jobs.Record) (texts []string) {
	for _, failure := range record.Failures {
		texts = append(texts, failure.Error)
	}
	return texts
}

func (r *rig) stats(queue string) jobs.QueueStats {
	r.Helper()
	stats, err := r.client.QueueStats(r.ctx, queue)
	r.ok(err)
	return stats
}

func (r *rig) counts(queue string, want jobs.Counts) {
	r.Helper()
	equal(r, "the counts of "+queue, r.stats(queue).Counts, want)
}

func (r *rig) hasQueue(name string) bool {
	_, err := r.client.QueueStats(r.ctx, name)
	return !errors.Is(err, jobs.ErrNotFound)
}

// consume starts a consumer of the queues, by default "task", until the test ends.
func (r *rig) consume(config worker.ConsumeConfig, queues ...string) *worker.Consumer {
	r.Helper()
	if config.Logger = r.logs.logger(); len(queues) == 0 {
		queues = []string{"task"}
	}
	consumer, err := worker.Consume(r.ctx, r.client, config, queues...)
	r.ok(err)
	r.Cleanup(func() { r.ok(consumer.Close()) })
	return consumer
}

func (r *rig) next(consumer *worker.Consumer) *worker.Delivery {
	r.Helper()
	delivery, err := consumer.Next(r.ctx)
	r.ok(err)
	return delivery
}

type taskHandler = func(context.Context, *jobs.Job[string]) error

func succeed(context.Context, *jobs.Job[string]) error { return nil }

func (r *rig) worker(config worker.Config) *worker.Worker {
	config.Logger = r.logs.logger()
	return worker.New(r.client, config)
}

// work runs a worker with one handler.
func (r *rig) work(config worker.Config, handler taskHandler, options ...worker.HandleOption) (stop func()) {
	w := r.worker(config)
	worker.Handle(w, task, handler, options...)
	return r.run(w)
}

// run returns once the worker has started. It works until stop is called or the test ends.
func (r *rig) run(w *worker.Worker) (stop func()) {
	r.Helper()
	newest := func() (id int64) {
		workers, err := r.client.Workers(r.ctx)
		r.ok(err)
		for _, registered := range workers {
			id = registered.ID
		}
		return id
	}
	before := newest()
	ctx, cancel := context.WithCancel(r.ctx)
	running, ended := context.WithCancel(context.Background())
	go func() {
		defer ended()
		if err := w.Run(ctx); err != nil {
			r.Errorf("Run: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-running.Done()
	}
	r.Cleanup(stop)
	if r.syncs != nil {
		synctest.Wait()
	}
	testdb.Eventually(r, "the worker has started", func() bool { return running.Err() != nil || newest() > before })
	return stop
}

// sql returns the application's pool on the database.
func (r *rig) sql() *sql.DB { return r.client.Store().(interface{ SQL() *sql.DB }).SQL() }

// transcript keeps what is logged at any level.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
