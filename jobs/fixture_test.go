package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

// chore is the kind that a fixture enqueues.
var chore = jobs.Define[string]("chore")

// fixture is a database with two writers: the embedded client produces and operates, and the other works.
type fixture struct {
	*jobs.Client
	other *jobs.Client
	t     *testing.T
	ctx   context.Context
	at    string
	dbs   []address.DB
	open  func()
}

// eachFixture runs a test on every store, in parallel with other tests.
func eachFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	t.Parallel()
	testdb.Each(t, func(t *testing.T, at string) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		f := &fixture{t: t, ctx: ctx, at: at}
		f.open = func() {
			f.dbs = []address.DB{testdb.Open(t, at), testdb.Open(t, at)}
			f.Client, f.other = jobs.NewClient(f.dbs[0]), jobs.NewClient(f.dbs[1])
		}
		f.open()
		test(t, f)
	})
}

// inFakeTime runs a test on a clock that starts at midnight UTC on 2000-01-01 and jumps whenever all is idle. There is one writer.
func inFakeTime(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, path := &fixture{t: t, ctx: t.Context()}, testdb.SQLite(t)
		f.open = func() {
			db, err := sqlite.Open(f.ctx, path, sqlite.OnVFS(sqlite.VFS{SyncLog: func() error { return nil }}))
			f.ok(err)
			f.dbs, f.Client, f.other = []address.DB{db}, jobs.NewClient(db), jobs.NewClient(db)
		}
		f.open()
		defer func() { f.ok(f.dbs[0].Close()) }()
		test(t, f)
		f.wantSound()
	})
}

// restart closes every writer, and opens them again after a time.
func (f *fixture) restart(down time.Duration) {
	f.t.Helper()
	for _, db := range f.dbs {
		f.ok(db.Close())
	}
	time.Sleep(down)
	f.open()
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) fails(err, want error) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Fatalf("got error %v, want %v", err, want)
	}
}

// refused checks for an ErrInvalid that names its cause and does not repeat a long input.
func (f *fixture) refused(err error, cause string) {
	f.t.Helper()
	if f.fails(err, jobs.ErrInvalid); !strings.Contains(err.Error(), cause) || len(err.Error()) > 400 {
		f.t.Fatalf("got error %.500q, want a short one that says %q", err, cause)
	}
}

// either picks one of the two writers.
func (f *fixture) either(i int) *jobs.Client { return []*jobs.Client{f.Client, f.other}[i%2] }

func (f *fixture) wantSound() {
	f.t.Helper()
	problems, err := f.Check(f.ctx)
	if f.ok(err); len(problems) > 0 {
		f.t.Fatalf("the database is inconsistent: %q", problems)
	}
}

func (f *fixture) receipt(payload string, options ...jobs.Option) jobs.Receipt {
	f.t.Helper()
	receipt, err := chore.Enqueue(f.ctx, f.Client, payload, options...)
	f.ok(err)
	return receipt
}

// add enqueues a job that must not be a duplicate.
func (f *fixture) add(payload string, options ...jobs.Option) int64 {
	f.t.Helper()
	receipt := f.receipt(payload, options...)
	if receipt.Duplicate {
		f.t.Fatalf("%q is a duplicate of job %d", payload, receipt.ID)
	}
	return receipt.ID
}

func (f *fixture) addMany(n int, options ...jobs.Option) []int64 {
	f.t.Helper()
	receipts, err := chore.EnqueueMany(f.ctx, f.Client, make([]string, n), options...)
	f.ok(err)
	return receiptIDs(receipts)
}

// addEach enqueues a batch in which each job has its own option, and its index as its payload.
func (f *fixture) addEach(n int, option func(i int) jobs.Option) []int64 {
	f.t.Helper()
	var batch jobs.Batch
	for i := range n {
		chore.Add(&batch, strconv.Itoa(i), option(i))
	}
	return f.addBatch(&batch)
}

func (f *fixture) addBatch(batch *jobs.Batch) []int64 {
	f.t.Helper()
	receipts, err := f.EnqueueBatch(f.ctx, batch)
	f.ok(err)
	return receiptIDs(receipts)
}

func receiptIDs(receipts []jobs.Receipt) []int64 {
	ids := make([]int64, len(receipts))
	for i, receipt := range receipts {
		ids[i] = receipt.ID
	}
	return ids
}

func (f *fixture) get(id int64) *jobs.Record {
	f.t.Helper()
	record, err := f.Get(f.ctx, id)
	f.ok(err)
	return record
}

func (f *fixture) list(filter jobs.Filter) (records []*jobs.Record) {
	f.t.Helper()
	for record, err := range f.List(f.ctx, filter) {
		f.ok(err)
		records = append(records, record)
	}
	return records
}

func (f *fixture) count(states ...jobs.State) int {
	f.t.Helper()
	n, err := f.Count(f.ctx, jobs.Filter{States: states})
	f.ok(err)
	return int(n)
}

func (f *fixture) wantCount(state jobs.State, want int) {
	f.t.Helper()
	if got := f.count(state); got != want {
		f.t.Fatalf("%d jobs are %s, want %d", got, state, want)
	}
}

func (f *fixture) wantState(want jobs.State, ids ...int64) {
	f.t.Helper()
	for _, id := range ids {
		if got := f.get(id).State; got != want {
			f.t.Fatalf("job %d is %s, want %s", id, got, want)
		}
	}
}

func (f *fixture) wantGone(ids ...int64) {
	f.t.Helper()
	for _, id := range ids {
		_, err := f.Get(f.ctx, id)
		f.fails(err, jobs.ErrNotFound)
	}
}

func (f *fixture) why(id int64) string {
	f.t.Helper()
	why, err := f.Why(f.ctx, id)
	f.ok(err)
	return why
}

func (f *fixture) wantWhy(id int64, format string, args ...any) {
	f.t.Helper()
	if got, want := f.why(id), fmt.Sprintf(format, args...); !strings.Contains(got, want) {
		f.t.Fatalf("job %d is explained by %q, want %q", id, got, want)
	}
}

func (f *fixture) configure(settings ...jobs.QueueSetting) {
	f.t.Helper()
	f.ok(f.ConfigureQueue(f.ctx, "chore", settings...))
}

// held is a job that the other writer has claimed. Its consumer takes no further one.
type held struct {
	*worker.Delivery
	f        *fixture
	consumer *worker.Consumer
}

// claim takes the next chore, which must be the job with this id.
func (f *fixture) claim(id int64) held {
	f.t.Helper()
	consumer, err := worker.Consume(f.ctx, f.other, worker.ConsumeConfig{Prefetch: 1, Logger: slog.New(slog.DiscardHandler)}, "chore")
	f.ok(err)
	d, err := consumer.Next(f.ctx)
	if f.ok(err); d.ID != id {
		f.t.Fatalf("claimed job %d, want %d", d.ID, id)
	}
	return held{d, f, consumer}
}

// then checks how a job was settled and closes its consumer, giving back anything else that it has claimed since.
func (h held) then(err error) {
	h.f.t.Helper()
	h.f.ok(errors.Join(err, h.consumer.Close()))
}

func (h held) ack()             { h.then(h.Ack(h.f.ctx)) }
func (h held) kill(text string) { h.then(h.Reject(h.f.ctx, errors.New(text))) }

func newWorker(client *jobs.Client, handler func(context.Context, *jobs.Job[string]) error) *worker.Worker {
	w := worker.New(client, worker.Config{Prefetch: 256, Logger: slog.New(slog.DiscardHandler)})
	worker.Handle(w, chore, handler)
	return w
}

// drain runs chores until none is left to run. A nil handler acks.
func (f *fixture) drain(handler func(context.Context, *jobs.Job[string]) error) {
	f.t.Helper()
	if handler == nil {
		handler = func(context.Context, *jobs.Job[string]) error { return nil }
	}
	_, err := newWorker(f.other, handler).Drain(f.ctx)
	f.ok(errors.Join(err, f.ctx.Err()))
}

// drainInTurn runs chores one at a time, and returns their payloads in that order.
func (f *fixture) drainInTurn() (order []string) {
	f.t.Helper()
	w := worker.New(f.other, worker.Config{Concurrency: 1})
	worker.Handle(w, chore, func(_ context.Context, job *jobs.Job[string]) error {
		order = append(order, job.Args)
		return nil
	})
	_, err := w.Drain(f.ctx)
	f.ok(err)
	return order
}

// startsWithin runs a worker for a time, and returns how far into that each chore started.
func (f *fixture) startsWithin(d time.Duration) (starts []time.Duration) {
	f.t.Helper()
	var mu sync.Mutex
	start := time.Now()
	f.runFor(d, newWorker(f.other, func(context.Context, *jobs.Job[string]) error {
		mu.Lock()
		defer mu.Unlock()
		starts = append(starts, time.Since(start).Round(50*time.Millisecond))
		return nil
	}).Run)
	return starts
}

// runFor calls something that runs until its context ends, such as Maintain.
func (f *fixture) runFor(d time.Duration, run func(context.Context) error) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.ctx, d)
	defer cancel()
	f.ok(run(ctx))
}

func recordIDs(records []*jobs.Record) (ids []int64) {
	for _, record := range records {
		ids = append(ids, record.ID)
	}
	return ids
}

func payloads(records []*jobs.Record) (texts []string) {
	for _, record := range records {
		texts = append(texts, string(record.Payload))
	}
	return texts
}

func wantSlice[V comparable](t *testing.T, what string, got []V, want ...V) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
