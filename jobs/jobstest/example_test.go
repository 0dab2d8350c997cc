package jobstest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/jobs/jobstest"
	"github.com/warren-queue/warren/worker"
)

// A reminder is sent after three days, and retried until the mail server is back. The test takes milliseconds.
func Example() {
	t := new(standIn) // in a test, its *testing.T
	defer t.end()

	type Email struct{ To string }
	remind := jobs.Define[Email]("remind", jobs.In(72*time.Hour), jobs.Backoff(time.Hour))
	q := jobstest.New(t)

	if _, err := remind.Enqueue(context.Background(), q.Client, Email{To: "ada@example.com"}); err != nil {
		t.Fatalf("%v", err)
	}
	jobstest.ExpectEnqueued(q, remind, Email{To: "ada@example.com"})

	w := worker.New(q.Client, worker.Config{Logger: slog.New(slog.DiscardHandler)})
	worker.Handle(w, remind, func(_ context.Context, job *jobs.Job[Email]) error {
		if job.Attempt < 3 {
			return errors.New("the mail server is down")
		}
		return nil
	})
	q.RunFor(w, 71*time.Hour)
	q.ExpectCounts(jobs.Counts{jobs.Scheduled: 1})
	q.Run(w)

	job := jobstest.Jobs(q, remind)[0]
	fmt.Println(job.State, "at attempt", job.Attempt, "after", job.FinishedAt.Sub(job.CreatedAt).Round(time.Hour))
	// Output: done at attempt 3 after 74h0m0s
}
