package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// NoExchange is the error for an exchange that does not exist.
func NoExchange(name string) error {
	return fmt.Errorf("exchange %q: %w; declare it first", name, ErrNotFound)
}

// maxCopies keeps a small call from multiplying into more jobs than memory holds.
const maxCopies = 1_000_000

// route replaces each published draft with a copy for every queue that it reaches.
func (t *txn) route(drafts []Draft) ([]Draft, error) {
	if len(drafts) == 0 || drafts[0].Queue != "" {
		return drafts, nil
	}
	var routed []Draft
	var last *store.Options
	var queues []string
	for i, d := range drafts {
		if d.Options != last {
			router := t.router(d.Options.Exchange)
			if router == nil {
				return nil, NoExchange(d.Options.Exchange)
			}
			last, queues = d.Options, router.Route(d.Options.RoutingKey)
		}
		if len(queues) == 0 && !d.AllowUnrouted {
			return nil, fmt.Errorf("%w the key %q in exchange %q; bind a queue, or allow unrouted jobs", ErrUnroutable, last.RoutingKey, last.Exchange)
		}
		if len(queues) > 1 && len(drafts)*len(queues) > maxCopies {
			return nil, rules.Invalid("%d jobs for each of %d queues are over the limit of %d copies in one call; publish them in parts", len(drafts), len(queues), maxCopies)
		}
		if routed == nil {
			routed = make([]Draft, 0, len(drafts)*len(queues))
		}
		for _, d.Queue = range queues {
			d.index = i
			routed = append(routed, d)
		}
	}
	return routed, nil
}

type deadLetter struct {
	job    *store.Job
	reason string
}

// routeDeadLetters publishes a copy of each job that died. A copy never goes
// to a queue that it has died in, so cycles end. Where it cannot be delivered
// nothing is lost, because the dead job stays.
func (t *txn) routeDeadLetters() {
	letters := t.deadLetters
	t.deadLetters = nil
	for _, letter := range letters {
		from := t.lane(letter.job.Lane)
		router := t.router(from.queue.DeadLetterExchange)
		if router == nil {
			continue
		}
		original := &store.Job{ID: letter.job.ID} // read again, since a handler may have changed its copy
		t.check(t.Payloads([]*store.Job{original}, 0))
		options := deadLetterOptions(letter, from.queue, t.Now())
		for _, name := range router.Route(options.RoutingKey) {
			if !slices.Contains(options.DiedIn, name) {
				_, _ = t.enqueue([]Draft{{Queue: name, Kind: from.kind, Payload: original.Payload, Priority: letter.job.Priority, Options: options}})
			}
		}
		t.flush()
	}
}

func deadLetterOptions(letter deadLetter, from *queue, now store.Time) *store.Options {
	old := letter.job.Options
	o := &store.Options{
		Exchange: from.DeadLetterExchange, RoutingKey: cmp.Or(old.RoutingKey, from.Name),
		DiedIn: append(slices.Clone(old.DiedIn), from.Name), Headers: map[string]string{},
	}
	maps.Copy(o.Headers, old.Headers)
	o.Headers["x-death-count"] = strconv.Itoa(len(o.DiedIn))
	o.Headers["x-death-reason"] = rules.Cut(letter.reason, 1024)
	o.Headers["x-death-queue"] = from.Name
	o.Headers["x-death-time"] = now.Time().UTC().Format(time.RFC3339)
	o.Headers["x-death-job"] = strconv.FormatInt(letter.job.ID, 10)
	return o
}

// DeclareExchange creates an exchange unless it exists with that type.
func (e *Engine) DeclareExchange(ctx context.Context, name string, typ store.ExchangeType) error {
	return e.change(ctx, func(t *txn) error {
		if existing, ok := t.exchange(name); ok {
			if existing.Type != typ {
				return fmt.Errorf("%w: exchange %q is of type %s, not %s", ErrConflict, name, existing.Type, typ)
			}
			return nil
		}
		t.check(t.AddExchange(name, typ))
		return nil
	})
}

// bindingsOf returns a queue's bindings, by exchange.
func (t *txn) bindingsOf(queue string) map[string][]store.Binding {
	exchanges, err := t.Exchanges(nil)
	t.check(err)
	found := map[string][]store.Binding{}
	for _, exchange := range exchanges {
		for _, b := range exchange.Bindings {
			if b.Queue == queue {
				found[exchange.Name] = append(found[exchange.Name], b)
			}
		}
	}
	return found
}

// DeleteExchange removes an exchange and its bindings.
func (e *Engine) DeleteExchange(ctx context.Context, name string) error {
	return e.change(ctx, func(t *txn) error {
		if _, ok := t.exchange(name); !ok {
			return NoExchange(name)
		}
		t.check(t.DeleteExchange(name))
		t.reroute(name)
		return nil
	})
}

func (t *txn) reroute(exchange string) {
	t.revise()
	delete(t.catalog.routers, exchange)
}

// patternsOf returns the patterns that bind a queue to an exchange, and how many bindings the exchange has in all.
func (t *txn) patternsOf(name, queue string) (patterns map[string]bool, total int, err error) {
	exchange, ok := t.exchange(name)
	if !ok {
		return nil, 0, NoExchange(name)
	}
	patterns = map[string]bool{}
	for _, b := range exchange.Bindings {
		if b.Queue == queue {
			patterns[b.Pattern] = true
		}
	}
	return patterns, len(exchange.Bindings), nil
}

// Bind adds bindings, and creates their queue. The patterns are distinct.
func (e *Engine) Bind(ctx context.Context, name, queue string, patterns []string) error {
	return e.declare(ctx, queue, func(t *txn) error {
		bound, total, err := t.patternsOf(name, queue)
		adding := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return bound[pattern] })
		if err != nil || len(adding) == 0 {
			return err
		}
		if total+len(adding) > rules.MaxBindings {
			return rules.Invalid("exchange %q would have over %d bindings, which is the limit", name, rules.MaxBindings)
		}
		t.ensureQueue(queue)
		for _, pattern := range adding {
			t.check(t.Bind(name, store.Binding{Queue: queue, Pattern: pattern}))
		}
		t.reroute(name)
		return nil
	})
}

// Unbind removes bindings, all of which must exist.
func (e *Engine) Unbind(ctx context.Context, name, queue string, patterns []string) error {
	return e.change(ctx, func(t *txn) error {
		bound, _, err := t.patternsOf(name, queue)
		if err != nil {
			return err
		}
		for _, pattern := range patterns {
			if !bound[pattern] {
				return fmt.Errorf("binding of queue %q to exchange %q with pattern %q: %w", queue, name, pattern, ErrNotFound)
			}
		}
		for _, pattern := range patterns {
			t.check(t.Unbind(name, store.Binding{Queue: queue, Pattern: pattern}))
		}
		t.reroute(name)
		return nil
	})
}
