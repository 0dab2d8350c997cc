package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

// ErrClosed is returned by a Consumer, and its deliveries, after Close.
var ErrClosed = engine.ErrConsumerDone

// ConsumeConfig sets up a Consumer. The zero ConsumeConfig works.
type ConsumeConfig struct {
	// Prefetch is the most jobs that the consumer holds unacked. The default is
	// 16; with 1, a fast consumer gets more jobs than a slow one.
	Prefetch int
	// Kinds limits the consumer to these kinds. By default it takes all.
	Kinds []string
	// NoAck marks each job done when it is claimed, so it runs at most once. A
	// consumer that dies loses up to Prefetch jobs.
	NoAck bool

	// These are as in Config.
	MaxBytes int
	Lease    time.Duration
	Name     string
	Logger   *slog.Logger
}

// Consumer hands out jobs for the caller to ack. It is safe for concurrent use.
type Consumer struct {
	client   *jobs.Client
	consumer *engine.Consumer
}

// Consume starts taking jobs from the queues, and keeps their leases renewed
// until Close. Idle consumers of a queue take turns. The context bounds only
// the start, and gives its values to each delivery's.
func Consume(ctx context.Context, client *jobs.Client, config ConsumeConfig, queues ...string) (*Consumer, error) {
	inner, err := Config{Prefetch: config.Prefetch, MaxBytes: config.MaxBytes, Lease: config.Lease, Name: config.Name, Logger: config.Logger}.consumerConfig(ctx, client)
	inner.Slots, inner.NoAck = 0, config.NoAck
	kinds := map[string]jobs.Policy{}
	for _, kind := range config.Kinds {
		kinds[kind], err = jobs.Policy{}, cmp.Or(err, rules.CheckName("kind name", kind))
	}
	if len(kinds) == 0 {
		kinds[""] = jobs.Policy{}
	}
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
		err = cmp.Or(err, rules.CheckName("queue name", queue))
		inner.Subscriptions = append(inner.Subscriptions, engine.Subscription{Queue: queue, Kinds: kinds})
	}
	if len(queues) == 0 {
		err = cmp.Or(err, rules.Invalid("name at least one queue"))
	}
	c := &Consumer{client: client}
	if err == nil {
		share(&inner)
		c.consumer, err = engine.For(client.Store()).Consume(ctx, inner)
	}
	if err != nil {
		return nil, fmt.Errorf("consume: %w", err)
	}
	return c, nil
}

// Next waits for the next job.
func (c *Consumer) Next(ctx context.Context) (*Delivery, error) {
	lease, err := c.consumer.Next(ctx)
	if err != nil {
		return nil, err
	}
	d := newDelivery(c.client, lease)
	if d.Policy.Timeout > 0 && lease.Context.Done() != nil {
		d.limit() // settling the delivery ends the context
		context.AfterFunc(d.Context(), func() {
			if cause := context.Cause(d.Context()); errors.Is(cause, ErrTimeout) {
				lease.Settle(rules.OutcomeOf(cause))
			}
		})
	}
	return d, nil
}

// All yields jobs until ctx ends or the consumer is closed. It yields an error only if the database becomes unusable.
func (c *Consumer) All(ctx context.Context) iter.Seq2[*Delivery, error] {
	return func(yield func(*Delivery, error) bool) {
		for {
			d, err := c.Next(ctx)
			if err != nil && (ctx.Err() != nil || errors.Is(err, ErrClosed)) || !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// Close gives back the jobs that are not yet acked, with their attempts
// refunded. With NoAck, Next goes on returning those that were claimed already.
func (c *Consumer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), leavePatience)
	defer cancel()
	return c.consumer.Close(ctx)
}
