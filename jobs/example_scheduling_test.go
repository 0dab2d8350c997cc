package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func ExampleKind_Schedule() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	report := jobs.Define[string]("report")
	weekdays := jobs.Cron{Spec: "0 9 * * mon-fri", Zone: "Europe/Paris", Overlap: jobs.OverlapSkip}
	check(report.Schedule(ctx, client, "morning-sales", weekdays, "sales"))

	// Any running worker fires the ticks. This runs the job without waiting for one.
	_, err := client.RunSchedule(ctx, "morning-sales")
	check(err)
	work(ctx, client, report, printArgs)
	// Output: sales
}

// New York has no 02:30 on 14 March 2027, so that day's tick comes when the clocks change.
func ExampleCron_Next() {
	nightly := jobs.Cron{Spec: "30 2 * * *", Zone: "America/New_York"}
	at := time.Date(2027, time.March, 13, 0, 0, 0, 0, time.UTC)
	for range 3 {
		next, err := nightly.Next(at)
		check(err)
		fmt.Println(next.Format(time.RFC3339))
		at = next
	}
	// Output:
	// 2027-03-13T02:30:00-05:00
	// 2027-03-14T03:00:00-04:00
	// 2027-03-15T02:30:00-04:00
}

func ExampleUnique() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	invoice := jobs.Define[int]("invoice")
	for range 2 {
		receipt, err := invoice.Enqueue(ctx, client, 7, jobs.Unique("order-7"))
		check(err)
		fmt.Println("job", receipt.ID, "duplicate:", receipt.Duplicate)
	}
	// Output:
	// job 1 duplicate: false
	// job 1 duplicate: true
}

func ExampleDebounce() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	index := jobs.Define[string]("index", jobs.Debounce(time.Minute))
	for _, text := range []string{"draft", "second draft", "final"} {
		_, err := index.Enqueue(ctx, client, text, jobs.Unique("page-3"))
		check(err)
	}

	for job, err := range client.List(ctx, jobs.Filter{}) {
		check(err)
		fmt.Printf("%s: %s\n", job.State, job.Payload)
	}
	// Output: scheduled: final
}

// The update waits while the job before it is retried.
func ExampleOrderKey() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	change := jobs.Define[string]("change", jobs.Backoff(10*time.Millisecond))
	_, err := change.EnqueueMany(ctx, client, []string{"create", "update"}, jobs.OrderKey("account-7"))
	check(err)

	work(ctx, client, change, func(_ context.Context, job *jobs.Job[string]) error {
		fmt.Println(job.Args, "attempt", job.Attempt)
		if job.Args == "create" && job.Attempt == 1 {
			return errors.New("try again")
		}
		return nil
	})
	// Output:
	// create attempt 1
	// create attempt 2
	// update attempt 1
}

// However many jobs one tenant has, only two of them compete for workers.
func ExampleLimitKey() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	check(client.DeclareQueue(ctx, "export", jobs.KeyConcurrency(2), jobs.Concurrency(20), jobs.Rate(100, time.Minute)))
	export := jobs.Define[string]("export")
	for _, tenant := range []string{"large", "large", "large", "small"} {
		_, err := export.Enqueue(ctx, client, tenant, jobs.LimitKey(tenant))
		check(err)
	}

	for job, err := range client.List(ctx, jobs.Filter{}) {
		check(err)
		fmt.Println(job.LimitKey, job.State)
	}
	// Output:
	// large ready
	// large ready
	// large blocked
	// small ready
}

// A fan-out whose final job reads the results of the others.
func ExampleBatch() {
	ctx := context.Background()
	db, remove := openExample(ctx)
	defer remove()
	client := jobs.NewClient(db)

	measure, sum := jobs.Define[string]("measure"), jobs.Define[struct{}]("sum")
	var batch jobs.Batch
	var parts []jobs.Step
	for _, word := range []string{"one", "two", "three"} {
		parts = append(parts, measure.Add(&batch, word))
	}
	sum.Add(&batch, struct{}{}, jobs.AfterSteps(parts...))
	_, err := client.EnqueueBatch(ctx, &batch)
	check(err)

	work(ctx, client, measure, func(ctx context.Context, job *jobs.Job[string]) error {
		return worker.SetResult(ctx, len(job.Args))
	})
	work(ctx, client, sum, func(ctx context.Context, job *jobs.Job[struct{}]) error {
		total := 0
		for parent, err := range jobs.Parents[int](ctx, client, job.ID) {
			if err != nil {
				return err
			}
			total += parent.Result
		}
		fmt.Println(total, "letters")
		return nil
	})
	// Output: 11 letters
}
