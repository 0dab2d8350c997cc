package jobs_test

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

// openExample opens a temporary database. A program calls sqlite.Open on a path of its own.
func openExample(ctx context.Context) (db *sqlite.DB, remove func()) {
	dir, err := os.MkdirTemp("", "warren")
	check(err)
	db, err = sqlite.Open(ctx, filepath.Join(dir, "warren.db"))
	check(err)
	return db, func() { check(errors.Join(db.Close(), os.RemoveAll(dir))) }
}

// work runs a kind's jobs, one at a time, until none is left. A program calls Worker.Run.
func work[T any](ctx context.Context, client *jobs.Client, kind jobs.Kind[T], handler func(context.Context, *jobs.Job[T]) error) {
	w := worker.New(client, worker.Config{Concurrency: 1, Logger: slog.New(slog.DiscardHandler)})
	worker.Handle(w, kind, handler)
	_, err := w.Drain(ctx)
	check(err)
}

func printArgs[T any](_ context.Context, job *jobs.Job[T]) error {
	fmt.Println(job.Args)
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	type Email struct{ To string }
	welcome := jobs.Define[Email]("welcome", jobs.Attempts(5))

	_, err := welcome.Enqueue(ctx, client, Email{To: "ada@example.com"}, jobs.Header("lang", "en"))
	check(err)

	work(ctx, client, welcome, func(_ context.Context, job *jobs.Job[Email]) error {
		fmt.Println("to", job.Args.To, "in", job.Headers["lang"], "on attempt", job.Attempt, "of", job.Policy.Attempts)
		return nil
	})
	// Output: to ada@example.com in en on attempt 1 of 5
}

func ExampleKind_EnqueueMany() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	resize := jobs.Define[string]("resize")
	_, err := resize.EnqueueMany(ctx, client, []string{"a.png", "b.png"})
	check(err)
	_, err = resize.Enqueue(ctx, client, "urgent.png", jobs.Priority(1))
	check(err)
	_, err = resize.Enqueue(ctx, client, "later.png", jobs.In(time.Hour))
	check(err)

	work(ctx, client, resize, printArgs)
	// Output:
	// urgent.png
	// a.png
	// b.png
}

// dateCodec stores a time as its date.
type dateCodec struct{}

func (dateCodec) Encode(day time.Time) ([]byte, error) {
	return day.AppendFormat(nil, time.DateOnly), nil
}

func (dateCodec) Decode(payload []byte) (time.Time, error) {
	return time.Parse(time.DateOnly, string(payload))
}

func ExampleKind_WithCodec() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	report := jobs.Define[time.Time]("report").WithCodec(dateCodec{})
	_, err := report.Enqueue(ctx, client, time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC))
	check(err)

	work(ctx, client, report, func(_ context.Context, job *jobs.Job[time.Time]) error {
		fmt.Printf("%s is a %s\n", job.Payload, job.Args.Weekday())
		return nil
	})
	// Output: 2027-03-01 is a Monday
}

// The order and its job are stored together or not at all.
func ExampleInTx() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)
	_, err := db.SQL().ExecContext(ctx, `CREATE TABLE orders (item TEXT)`)
	check(err)

	ship := jobs.Define[string]("ship")
	tx, err := db.SQL().BeginTx(ctx, nil)
	check(err)
	_, err = tx.ExecContext(ctx, `INSERT INTO orders VALUES ('teapot')`)
	check(err)
	_, err = ship.Enqueue(ctx, client, "teapot", jobs.InTx(tx))
	check(err)
	check(tx.Commit())

	work(ctx, client, ship, printArgs)
	// Output: teapot
}

func ExampleClient_RetryAll() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	charge := jobs.Define[int]("charge")
	_, err := charge.EnqueueMany(ctx, client, []int{41, 42})
	check(err)
	work(ctx, client, charge, func(_ context.Context, job *jobs.Job[int]) error {
		return jobs.Reject(fmt.Errorf("card %d was declined", job.Args))
	})

	dead := jobs.Filter{Queue: "charge", States: []jobs.State{jobs.Dead}}
	for job, err := range client.List(ctx, dead) {
		check(err)
		fmt.Println(job.State, "because", job.LastError())
	}
	report, err := client.RetryAll(ctx, dead, jobs.Spread(time.Minute))
	check(err)
	fmt.Println(report.Changed, "retried")
	// Output:
	// dead because card 41 was declined
	// dead because card 42 was declined
	// 2 retried
}

func ExampleResult() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	square := jobs.Define[int]("square")
	receipt, err := square.Enqueue(ctx, client, 12)
	check(err)
	work(ctx, client, square, func(ctx context.Context, job *jobs.Job[int]) error {
		return worker.SetResult(ctx, job.Args*job.Args)
	})

	fmt.Println(jobs.Result[int](ctx, client, receipt.ID))
	// Output: 144 <nil>
}

func ExampleClient_Why() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	receipts, err := jobs.Define[string]("sync").EnqueueMany(ctx, client, []string{"create", "update"}, jobs.OrderKey("account-7"))
	check(err)

	why, err := client.Why(ctx, receipts[1].ID)
	check(err)
	fmt.Println(why)
	// Output: behind job 1, which has the same key, "account-7"; no live worker takes kind "sync" from queue "sync"
}
