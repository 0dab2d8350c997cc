package worker_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestDrainWorksRetriesAndDeadLetters(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		client := testdb.Client(t, address)
		number := jobs.Define[int]("number", jobs.Backoff(0))
		if _, err := number.EnqueueMany(t.Context(), client, []int{0, 1, 2, 99}); err != nil {
			t.Fatal(err)
		}
		w := worker.New(client, worker.Config{Logger: slog.New(slog.DiscardHandler)})
		worker.Handle(w, number, func(_ context.Context, job *jobs.Job[int]) error {
			if job.Attempt <= job.Args {
				return errors.New("not yet")
			}
			return nil
		})
		summary, err := w.Drain(t.Context())
		if want := (worker.Summary{Done: 3, Retried: 5, Dead: 1}); err != nil || summary != want {
			t.Fatalf("Drain = %+v, %v; want %+v", summary, err, want)
		}
		dead, err := client.Get(t.Context(), 4)
		if err != nil || dead.State != jobs.Dead || dead.Attempt != 3 || len(dead.Failures) != 3 {
			t.Fatalf("the job that always fails = %+v, %v", dead, err)
		}
	})
}
