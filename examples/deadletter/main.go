// Deadletter acks, nacks and rejects by hand, and reads what died from a dead-letter exchange.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/warren-queue/warren/examples/internal/scratch"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

var fetch = jobs.Define[string]("fetch")

func main() {
	if err := scratch.Run(run); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db *sqlite.DB, _ string) error {
	client := jobs.NewClient(db)
	err := errors.Join(
		client.DeclareExchange(ctx, "failures", jobs.Fanout),
		client.Bind(ctx, "failures", "review"),
		client.DeclareQueue(ctx, "fetch", jobs.DefaultAttempts(3), jobs.DeadLetterExchange("failures")))
	if err != nil {
		return err
	}
	if _, err := fetch.EnqueueMany(ctx, client, []string{"flaky", "malformed", "down"}); err != nil {
		return err
	}
	if err := consume(ctx, client, "fetch", 6, attempt); err != nil {
		return err
	}
	return consume(ctx, client, "review", 2, review)
}

// consume gives the first n deliveries of a queue to settle.
func consume(ctx context.Context, client *jobs.Client, queue string, n int, settle func(context.Context, *worker.Delivery) error) error {
	consumer, err := worker.Consume(ctx, client, worker.ConsumeConfig{Prefetch: 1}, queue)
	if err != nil {
		return err
	}
	defer consumer.Close()
	for delivery, err := range consumer.All(ctx) {
		if err == nil {
			err = settle(ctx, delivery)
		}
		if n--; err != nil || n == 0 {
			return err
		}
	}
	return ctx.Err()
}

func attempt(ctx context.Context, d *worker.Delivery) error {
	fmt.Printf("%s, attempt %d: ", d.Payload, d.Attempt)
	switch page := string(d.Payload); {
	case page == "malformed":
		fmt.Println("reject") // dead at once
		return d.Reject(ctx, errors.New("not a URL"))
	case page == "down" || !d.Redelivered:
		fmt.Println("nack") // back in its place, while it has attempts left
		return d.Nack(ctx, errors.New("connection refused"))
	}
	fmt.Println("ack")
	return d.Ack(ctx)
}

func review(ctx context.Context, d *worker.Delivery) error {
	fmt.Printf("dead letter: %s died in %s: %s\n", d.Payload, d.Headers["x-death-queue"], d.Headers["x-death-reason"])
	return d.Ack(ctx)
}
