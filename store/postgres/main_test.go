package postgres_test

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

func TestMain(m *testing.M) {
	ok(flag.Set("test.parallel", "6")) // most of these tests wait; the command line still overrides it
	testdb.Main(m)
}

var (
	task  = jobs.Define[string]("task", jobs.Backoff(0))
	quiet = slog.New(slog.DiscardHandler)
)

// ok is for steps that only set the scene, in any goroutine.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func enqueue(t *testing.T, client *jobs.Client, payload string, options ...jobs.Option) jobs.Receipt {
	t.Helper()
	receipt, err := task.Enqueue(t.Context(), client, payload, options...)
	if err != nil {
		t.Fatal(err)
	}
	return receipt
}

func wantState(t *testing.T, client *jobs.Client, id int64, state jobs.State) *jobs.Record {
	t.Helper()
	job, err := client.Get(t.Context(), id)
	if err != nil || job.State != state {
		t.Fatalf("job %d is %+v, %v; want it %s", id, job, err, state)
	}
	return job
}

func count(client *jobs.Client, states ...jobs.State) int {
	return int(must(client.Count(context.Background(), jobs.Filter{States: states})))
}

// work runs a worker of tasks until stop is called or the test ends.
func work(t *testing.T, client *jobs.Client, config worker.Config, handle func(context.Context, *jobs.Job[string]) error) (stop func()) {
	if config.Logger == nil {
		config.Logger = quiet
	}
	w := worker.New(client, config)
	worker.Handle(w, task, handle)
	return testdb.Background(t, w.Run)
}

func succeed(context.Context, *jobs.Job[string]) error { return nil }

// beginWriting waits its turn, since an engine writes now and then by itself.
func beginWriting(t *testing.T, db store.Store, alone bool) store.Tx {
	for {
		if tx, err := db.Begin(t.Context(), alone); !errors.Is(err, store.ErrBusy) {
			return must(tx, err)
		}
	}
}
