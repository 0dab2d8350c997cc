package testdb

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// Background calls run until stop is called or the test ends, and fails the test if it fails.
func Background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Consume takes jobs from the queue "task", without logging, until the test ends.
func Consume(t testing.TB, client *jobs.Client, config worker.ConsumeConfig) *worker.Consumer {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	consumer, err := worker.Consume(t.Context(), client, config, "task")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := consumer.Close(); err != nil {
			t.Error(err)
		}
	})
	return consumer
}

// Next waits for a delivery, and fails the test if that takes far too long.
func Next(t testing.TB, consumer *worker.Consumer) *worker.Delivery {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	d, err := consumer.Next(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return d
}
