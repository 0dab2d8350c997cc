package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

// openWith returns a temporary database with a job of a kind for each argument.
func openWith[T any](ctx context.Context, kind jobs.Kind[T], args ...T) (db *sqlite.DB, client *jobs.Client, remove func()) {
	dir := must(os.MkdirTemp("", "warren"))
	db = must(sqlite.Open(ctx, filepath.Join(dir, "warren.db")))
	client = jobs.NewClient(db)
	must(kind.EnqueueMany(ctx, client, args))
	return db, client, func() { must(0, errors.Join(db.Close(), os.RemoveAll(dir))) }
}

func must[V any](value V, err error) V {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

var silent = slog.New(slog.DiscardHandler)

func Example() {
	ctx, stop := context.WithCancel(context.Background()) // a service uses signal.NotifyContext
	defer stop()
	greet := jobs.Define[string]("greet")
	_, client, remove := openWith(ctx, greet, "ada")
	defer remove()

	w := worker.New(client, worker.Config{Concurrency: 4, Grace: time.Minute})
	worker.Handle(w, greet, func(ctx context.Context, job *jobs.Job[string]) error {
		stop() // the shutdown waits for this job
		fmt.Println("hello,", job.Args)
		return ctx.Err()
	})
	fmt.Println("stopped:", w.Run(ctx))
	// Output:
	// hello, ada
	// stopped: <nil>
}

// A handler's error decides what becomes of its job.
func ExampleHandle() {
	ctx := context.Background()
	fetch := jobs.Define[int]("fetch", jobs.Backoff(time.Millisecond))
	_, client, remove := openWith(ctx, fetch, 200, 404, 429, 503)
	defer remove()

	w := worker.New(client, worker.Config{Logger: silent})
	worker.Handle(w, fetch, func(_ context.Context, job *jobs.Job[int]) error {
		switch job.Args {
		case 200:
			return nil
		case 404:
			return jobs.Reject(errors.New("no such page"))
		case 429:
			return jobs.Snooze(time.Hour)
		}
		return errors.New("the server failed")
	})
	must(w.Drain(ctx))
	for job, err := range client.List(ctx, jobs.Filter{}) {
		fmt.Printf("%s: %s, attempts spent: %d\n", must(job, err).Payload, job.State, job.Attempt)
	}
	// Output:
	// 200: done, attempts spent: 1
	// 404: dead, attempts spent: 1
	// 429: scheduled, attempts spent: 0
	// 503: dead, attempts spent: 3
}

func ExampleMiddleware() {
	ctx := context.Background()
	greet := jobs.Define[string]("greet")
	_, client, remove := openWith(ctx, greet, "ada")
	defer remove()

	audit := func(next worker.Handler) worker.Handler {
		return func(ctx context.Context, job *jobs.Info) error {
			err := next(ctx, job)
			fmt.Println("job", job.ID, "of kind", job.Kind, "returned", err)
			return err
		}
	}
	w := worker.New(client, worker.Config{Middleware: []worker.Middleware{audit}})
	worker.Handle(w, greet, func(context.Context, *jobs.Job[string]) error { return nil })
	must(w.Drain(ctx))
	// Output: job 1 of kind greet returned <nil>
}

func ExampleBind() {
	ctx := context.Background()
	event := jobs.Define[int]("event")
	_, client, remove := openWith(ctx, event)
	defer remove()

	w := worker.New(client, worker.Config{})
	worker.Handle(w, event, func(_ context.Context, job *jobs.Job[int]) error {
		fmt.Println(job.Queue, "got", job.RoutingKey, job.Args)
		return nil
	}, worker.Queue("billing"), worker.Bind("shop", jobs.Topic, "order.*"), worker.Declare(jobs.MaxLength(10_000)))
	must(w.Drain(ctx)) // starting declares the exchange, the queue and the binding

	must(event.Publish(ctx, client, "shop", "order.paid", 42))
	must(w.Drain(ctx))
	// Output: billing got order.paid 42
}

func ExampleConsume() {
	ctx := context.Background()
	_, client, remove := openWith(ctx, jobs.Define[string]("rows"), "a", "b", "c")
	defer remove()

	consumer := must(worker.Consume(ctx, client, worker.ConsumeConfig{Prefetch: 100}, "rows"))
	defer consumer.Close()
	var batch []string
	for delivery, err := range consumer.All(ctx) {
		if batch = append(batch, string(must(delivery, err).Payload)); len(batch) == 3 {
			fmt.Println("wrote", batch, "and acked:", delivery.Ack(ctx, worker.Multiple()))
			break
		}
	}
	fmt.Println(must(client.QueueStats(ctx, "rows")).Counts[jobs.Done], "done")
	// Output:
	// wrote [a b c] and acked: <nil>
	// 3 done
}

// The first attempt fails after its write, and the deposit is still made once.
func ExampleAckIn() {
	ctx := context.Background()
	deposit := jobs.Define[int]("deposit", jobs.Backoff(time.Millisecond))
	db, client, remove := openWith(ctx, deposit, 100)
	defer remove()
	must(db.SQL().ExecContext(ctx, `CREATE TABLE deposits (cents INTEGER)`))

	w := worker.New(client, worker.Config{Logger: silent})
	worker.Handle(w, deposit, func(ctx context.Context, job *jobs.Job[int]) error {
		tx, err := db.SQL().BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, `INSERT INTO deposits VALUES (?)`, job.Args); err != nil {
			return err
		}
		if job.Attempt == 1 {
			return errors.New("interrupted")
		}
		if err := worker.AckIn(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	})
	summary := must(w.Drain(ctx))

	var balance int
	must(0, db.SQL().QueryRowContext(ctx, `SELECT sum(cents) FROM deposits`).Scan(&balance))
	fmt.Printf("%+v, balance %d\n", summary, balance)
	// Output: {Done:1 Retried:1 Dead:0 Cancelled:0}, balance 100
}
