package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// ExchangeType says how an exchange routes: Fanout, Direct or Topic.
type ExchangeType = store.ExchangeType

// The types of exchange.
const (
	// Fanout sends each job to every bound queue.
	Fanout = store.Fanout
	// Direct sends a job to the queues bound with a pattern equal to its key.
	Direct = store.Direct
	// Topic matches keys against patterns of words separated by dots, in which
	// "*" stands for one word and "#" for any number.
	Topic = store.Topic
)

// Exchange is an exchange's name, type and bindings.
type Exchange = store.Exchange

// Binding is a queue and a pattern.
type Binding = store.Binding

// Publish enqueues a copy of the job in every queue that the exchange routes
// key to, all in one transaction. It fails with ErrUnroutable if there is none.
func (k Kind[T]) Publish(ctx context.Context, client *Client, exchange, key string, args T, options ...Option) ([]Receipt, error) {
	receipts, err := k.PublishMany(ctx, client, exchange, key, []T{args}, options...)
	if err != nil {
		return nil, err
	}
	return receipts[0], nil
}

// PublishMany is Publish for each element of args, all or none. It returns the
// receipts of each element. One call may fan out into at most a million copies.
func (k Kind[T]) PublishMany(ctx context.Context, client *Client, exchange, key string, args []T, options ...Option) ([][]Receipt, error) {
	s := k.defaults.with(options)
	s.stored.Exchange, s.stored.RoutingKey = exchange, key
	s.check(rules.CheckName("exchange name", exchange))
	placed, err := k.send(ctx, client, args, &s)
	if err != nil {
		return nil, fmt.Errorf("publish %.64q: %w", k.name, err)
	}
	receipts := make([][]Receipt, len(args))
	for _, p := range placed {
		receipts[p.Draft] = append(receipts[p.Draft], receiptOf(p))
	}
	return receipts, nil
}

// DeclareExchange creates an exchange. It does nothing if the exchange exists
// with that type, and fails with ErrConflict if it has another.
func (c *Client) DeclareExchange(ctx context.Context, name string, typ ExchangeType) error {
	if typ != Fanout && typ != Direct && typ != Topic {
		return rules.Invalid("unknown exchange type %.64q: use fanout, direct or topic", typ)
	}
	if err := rules.CheckName("exchange name", name); err != nil {
		return err
	}
	return c.engine.DeclareExchange(ctx, name, typ)
}

// DeleteExchange removes an exchange and its bindings. Queues and jobs stay.
func (c *Client) DeleteExchange(ctx context.Context, name string) error {
	if err := rules.CheckName("exchange name", name); err != nil {
		return err
	}
	return c.engine.DeleteExchange(ctx, name)
}

// Bind routes an exchange's jobs that match any of the patterns to a queue,
// which it creates if need be. No pattern means the empty one, which suits a
// fanout. The next publish of every process follows the new bindings.
func (c *Client) Bind(ctx context.Context, exchange, queue string, patterns ...string) error {
	return changeBindings(ctx, c.engine.Bind, exchange, queue, patterns)
}

// Unbind removes bindings that Bind made.
func (c *Client) Unbind(ctx context.Context, exchange, queue string, patterns ...string) error {
	return changeBindings(ctx, c.engine.Unbind, exchange, queue, patterns)
}

func changeBindings(ctx context.Context, change func(context.Context, string, string, []string) error, exchange, queue string, patterns []string) error {
	if len(patterns) == 0 {
		patterns = []string{""}
	}
	err := cmp.Or(rules.CheckName("exchange name", exchange), rules.CheckName("queue name", queue))
	for _, pattern := range patterns {
		err = cmp.Or(err, rules.CheckKey("pattern", pattern))
	}
	if err != nil {
		return err
	}
	return change(ctx, exchange, queue, slices.Compact(slices.Sorted(slices.Values(patterns))))
}

// Exchanges returns every exchange, in name order.
func (c *Client) Exchanges(ctx context.Context) ([]Exchange, error) {
	return read(ctx, c, func(r store.Reader) ([]Exchange, error) { return r.Exchanges(nil) })
}

// Route returns the queues that a job published with key would reach, in name order.
func (c *Client) Route(ctx context.Context, exchange, key string) ([]string, error) {
	if err := cmp.Or(rules.CheckName("exchange name", exchange), rules.CheckKey("routing key", key)); err != nil {
		return nil, err
	}
	found, err := read(ctx, c, func(r store.Reader) ([]Exchange, error) { return r.Exchanges([]string{exchange}) })
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, engine.NoExchange(exchange)
	}
	return rules.NewRouter(found[0]).Route(key), nil
}
