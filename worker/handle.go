package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

// Handler runs a job of any kind. Its error is the outcome: nil acks,
// jobs.Reject dead-letters, jobs.Snooze postpones, and any other retries.
type Handler func(ctx context.Context, job *jobs.Info) error

// Middleware wraps a Handler, for logging, tracing and the like.
type Middleware func(next Handler) Handler

// A HandleOption changes where a handler takes its jobs from.
type HandleOption func(*route)

// route is a handler with its queue and kind.
type route struct {
	queue, kind           string // the kind "" stands for all
	handler               Handler
	policy                jobs.Policy
	concurrency, prefetch int
	declarations          []func(context.Context, *jobs.Client, string) error
	err                   error
}

// Queue takes the kind's jobs from this queue instead of its own.
func Queue(name string) HandleOption { return func(r *route) { r.queue = name } }

// Declare declares the handler's queue when the worker starts, as jobs.Client.DeclareQueue does.
func Declare(settings ...jobs.QueueSetting) HandleOption {
	return func(r *route) {
		r.declarations = append(r.declarations, func(ctx context.Context, client *jobs.Client, queue string) error {
			return client.DeclareQueue(ctx, queue, settings...)
		})
	}
}

// Bind declares an exchange and binds the handler's queue to it when the worker starts.
func Bind(exchange string, typ jobs.ExchangeType, patterns ...string) HandleOption {
	return func(r *route) {
		r.declarations = append(r.declarations, func(ctx context.Context, client *jobs.Client, queue string) error {
			if err := client.DeclareExchange(ctx, exchange, typ); err != nil {
				return err
			}
			return client.Bind(ctx, exchange, queue, patterns...)
		})
	}
}

// Concurrency limits how many jobs of the handler's queue this worker runs at
// once, within Config.Concurrency. For a limit over all workers, see jobs.Concurrency.
func Concurrency(n int) HandleOption { return func(r *route) { r.concurrency = n } }

// Prefetch limits how many jobs of the handler's queue this worker holds, within Config.Prefetch.
func Prefetch(n int) HandleOption { return func(r *route) { r.prefetch = n } }

// Handle makes w run the jobs of a kind. Call it before Run, which reports any mistake.
// A job whose payload does not decode fails as any other attempt does.
func Handle[T any](w *Worker, kind jobs.Kind[T], handler func(context.Context, *jobs.Job[T]) error, options ...HandleOption) {
	r := route{queue: kind.Queue(), kind: kind.Name()}
	r.policy, r.err = kind.Policy()
	r.err = cmp.Or(r.err, rules.CheckName("kind name", r.kind))
	if handler != nil {
		r.handler = func(ctx context.Context, info *jobs.Info) error {
			args, err := kind.Decode(info.Payload)
			if err != nil {
				return err
			}
			return handler(ctx, &jobs.Job[T]{Info: *info, Args: args})
		}
	}
	w.add(r, options)
}

// HandleQueue makes w run a queue's jobs of every kind that has no handler of its own.
func HandleQueue(w *Worker, queue string, handler Handler, options ...HandleOption) {
	w.add(route{queue: queue, handler: handler}, options)
}

func (w *Worker) add(r route, options []HandleOption) {
	for _, option := range options {
		option(&r)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.abort != nil {
		panic("worker: a handler was added while the worker runs; call Handle before Run")
	}
	w.routes = append(w.routes, r)
}

type routeKey struct{ queue, kind string }

// plan checks the routes, and returns their handlers and subscriptions.
func plan(routes []route, middleware []Middleware, fallback jobs.Policy) (map[routeKey]Handler, []engine.Subscription, error) {
	if len(routes) == 0 {
		return nil, nil, rules.Invalid("the worker has no handlers; call worker.Handle before Run")
	}
	handlers, position := map[routeKey]Handler{}, map[string]int{}
	var subscriptions []engine.Subscription
	for _, r := range routes {
		key := routeKey{r.queue, r.kind}
		err := errors.Join(r.err, rules.CheckName("queue name", r.queue), rules.NotNegative("concurrency", r.concurrency), rules.NotNegative("prefetch", r.prefetch))
		handler := wrap(r.handler, middleware)
		switch {
		case r.handler == nil:
			err = errors.Join(err, rules.Invalid("it is nil"))
		case handler == nil:
			err = errors.Join(err, rules.Invalid("a middleware is nil, or returned nil"))
		case handlers[key] != nil:
			err = errors.Join(err, rules.Invalid("there are two"))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the handler for kind %.64q in queue %.64q: %w", r.kind, r.queue, err)
		}
		handlers[key] = handler
		if _, seen := position[r.queue]; !seen {
			position[r.queue] = len(subscriptions)
			subscriptions = append(subscriptions, engine.Subscription{Queue: r.queue, Kinds: map[string]jobs.Policy{}})
		}
		s := &subscriptions[position[r.queue]]
		s.Kinds[r.kind], s.Slots, s.Prefetch = r.policy.Or(fallback), stricter(s.Slots, r.concurrency), stricter(s.Prefetch, r.prefetch)
	}
	return handlers, subscriptions, nil
}

// wrap returns nil if anything in the chain is.
func wrap(handler Handler, middleware []Middleware) Handler {
	for _, around := range slices.Backward(middleware) {
		if around == nil || handler == nil {
			return nil
		}
		handler = around(handler)
	}
	return handler
}

// stricter returns the lower of two limits, of which zero is none.
func stricter(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }
