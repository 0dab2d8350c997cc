package faults

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

var (
	long = flag.Bool("long", false, "run the tests at full size")
	seed = flag.Uint64("seed", 1, "the seed of the tests' random choices")
)

func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVariable); script != "" {
		play(script)
	}
	must(flag.Set("test.parallel", "8")) // most of these tests wait; the command line still overrides it
	testdb.Main(m)
}

// size returns quick, or with -long full.
func size[T any](quick, full T) T {
	if *long {
		return full
	}
	return quick
}

// must is for steps that only set the scene, in any goroutine or process.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

var (
	task  = jobs.Define[string]("task", jobs.Backoff(0))
	quiet = slog.New(slog.DiscardHandler)
)

type taskHandler = func(context.Context, *jobs.Job[string]) error

func succeed(context.Context, *jobs.Job[string]) error { return nil }

func enqueue(t *testing.T, client *jobs.Client, args string, options ...jobs.Option) int64 {
	t.Helper()
	receipt, err := task.Enqueue(t.Context(), client, args, options...)
	if err != nil {
		t.Fatal(err)
	}
	return receipt.ID
}

// fill enqueues n tasks.
func fill(t *testing.T, client *jobs.Client, n int, args string, options ...jobs.Option) {
	t.Helper()
	part := make([]string, min(n, 5000))
	for i := range part {
		part[i] = args
	}
	for ; n > 0; n -= len(part) {
		if _, err := task.EnqueueMany(t.Context(), client, part[:min(n, len(part))], options...); err != nil {
			t.Fatal(err)
		}
	}
}

func newWorker(client *jobs.Client, config worker.Config, handle taskHandler) *worker.Worker {
	if config.Logger == nil {
		config.Logger = quiet
	}
	w := worker.New(client, config)
	worker.Handle(w, task, handle)
	return w
}

// work runs a worker of tasks until stop is called or the test ends.
func work(t *testing.T, client *jobs.Client, config worker.Config, handle taskHandler) (stop func()) {
	return testdb.Background(t, newWorker(client, config, handle).Run)
}

// repeat calls step in the background again and again. A step that stop cuts short may fail.
func repeat(t *testing.T, step func(context.Context) error) (stop func()) {
	return testdb.Background(t, func(ctx context.Context) error {
		for ctx.Err() == nil {
			if err := step(ctx); err != nil && ctx.Err() == nil {
				return err
			}
		}
		return nil
	})
}

func count(client *jobs.Client, states ...jobs.State) int {
	return int(get(client.Count(context.Background(), jobs.Filter{States: states})))
}

var unfinished = []jobs.State{jobs.Scheduled, jobs.Blocked, jobs.Ready, jobs.Running}

func awaitCount(t *testing.T, client *jobs.Client, want int, states ...jobs.State) {
	t.Helper()
	testdb.Eventually(t, fmt.Sprintf("%d jobs are %v", want, states), func() bool { return count(client, states...) == want })
}

// awaitJob waits until a job is in a state, and checks its attempt.
func awaitJob(t *testing.T, client *jobs.Client, id int64, state jobs.State, attempt int) (job *jobs.Record) {
	t.Helper()
	testdb.Eventually(t, fmt.Sprintf("job %d is %s", id, state), func() bool {
		job = get(client.Get(t.Context(), id))
		return job.State == state || job.State.Finished()
	})
	if job.State != state || job.Attempt != attempt {
		t.Fatalf("job %d is %s at attempt %d with the errors %v; want %s at attempt %d", id, job.State, job.Attempt, job.Failures, state, attempt)
	}
	return job
}

func check(t *testing.T, client *jobs.Client) {
	t.Helper()
	if problems, err := client.Check(t.Context()); err != nil || len(problems) > 0 {
		t.Errorf("Check = %q, %v", problems, err)
	}
}

// transcript collects a log or a process's output.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) logger() *slog.Logger  { return slog.New(slog.NewTextHandler(l, nil)) }
func (l *transcript) count(text string) int { return strings.Count(l.String(), text) }

func (l *transcript) await(t *testing.T, text string, n int) {
	t.Helper()
	defer func() {
		if l.count(text) < n {
			t.Log(l)
		}
	}()
	testdb.Eventually(t, fmt.Sprintf("%q is printed %d times", text, n), func() bool { return l.count(text) >= n })
}
