package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func (r *rig) bind(exchange string, typ jobs.ExchangeType, queue string, patterns ...string) {
	r.Helper()
	r.ok(r.client.DeclareExchange(r.ctx, exchange, typ))
	r.ok(r.client.Bind(r.ctx, exchange, queue, patterns...))
}

// publish returns the queues that got a copy, having checked that Route foretold them.
func (r *rig) publish(exchange, key string) (queues []string) {
	r.Helper()
	foretold, err := r.client.Route(r.ctx, exchange, key)
	r.ok(err)
	receipts, err := task.Publish(r.ctx, r.client, exchange, key, "news", jobs.AllowUnrouted())
	r.ok(err)
	for _, receipt := range receipts {
		queues = append(queues, r.job(receipt.ID).Queue)
	}
	if !slices.Equal(foretold, queues) {
		r.Fatalf("Route gave %q for the key %q, and Publish reached %q", foretold, key, queues)
	}
	return queues
}

func TestEnqueueByNameCreatesTheQueue(t *testing.T) {
	eachStore(t, func(r *rig) {
		equal(r, "the queue exists", r.hasQueue("new"), false)
		r.enqueue("", jobs.Queue("new"))
		r.counts("new", jobs.Counts{jobs.Ready: 1})
	})
}

func TestFanoutReachesEveryQueueWhateverTheKey(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("news", jobs.Fanout, "a")
		r.bind("news", jobs.Fanout, "b", "ignored")
		for _, key := range []string{"", "any.key"} {
			equal(r, "the queues", r.publish("news", key), []string{"a", "b"})
		}
	})
}

func TestPublishStoresEveryCopyOrNone(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("news", jobs.Fanout, "roomy")
		r.bind("news", jobs.Fanout, "task")
		r.declare(jobs.MaxLength(2))
		_, err := task.PublishMany(r.ctx, r.client, "news", "", []string{"1", "2", "3"})
		r.fails(err, jobs.ErrQueueFull)
		r.counts("roomy", jobs.Counts{})

		receipts, err := task.PublishMany(r.ctx, r.client, "news", "", []string{"1", "2"})
		r.ok(err)
		var got []string
		for i, copies := range receipts {
			for _, receipt := range copies {
				got = append(got, fmt.Sprintf("%d %s %s", i, receipt.Queue, r.job(receipt.ID).Payload))
			}
		}
		equal(r, "the copies", got, []string{"0 roomy 1", "0 task 1", "1 roomy 2", "1 task 2"})
	})
}

func TestDirectMatchesEqualKeysAndWildcardsAreLiteral(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("logs", jobs.Direct, "pager", "error")
		r.bind("logs", jobs.Direct, "file", "error", "info")
		r.bind("logs", jobs.Direct, "odd", "#", "a.*")
		for key, want := range map[string][]string{"error": {"file", "pager"}, "info": {"file"}, "Error": nil, "a.b": nil, "a.*": {"odd"}, "#": {"odd"}, "": nil} {
			equal(r, "the queues for "+key, r.publish("logs", key), want)
		}
	})
}

func TestTopicRoutesByWordsWithOneCopyForAQueue(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("shop", jobs.Topic, "orders", "order.*", "order.#", "*.paid")
		r.bind("shop", jobs.Topic, "audit", "#")
		r.bind("shop", jobs.Topic, "europe", "*.*.eu")
		for key, want := range map[string][]string{"order.paid": {"audit", "orders"}, "order.paid.eu": {"audit", "europe", "orders"}, "": {"audit"}} {
			equal(r, "the queues for "+key, r.publish("shop", key), want)
		}
		r.counts("orders", jobs.Counts{jobs.Ready: 2})
	})
}

func TestUnroutablePublishIsAnErrorUnlessAllowed(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("logs", jobs.Direct, "task", "error")
		_, err := task.Publish(r.ctx, r.client, "logs", "typo", "")
		r.fails(err, jobs.ErrUnroutable, `"typo"`, `"logs"`)
		equal(r, "the queues", r.publish("logs", "typo"), nil)
		r.counts("task", jobs.Counts{})
	})
}

func TestMissingExchangeIsAnError(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("gone", jobs.Fanout, "task")
		r.publish("gone", "")
		r.ok(r.client.DeleteExchange(r.ctx, "gone"))
		_, err := task.Publish(r.ctx, r.client, "gone", "", "", jobs.AllowUnrouted())
		r.fails(err, jobs.ErrNotFound, `exchange "gone"`)
		r.fails(r.client.Bind(r.ctx, "gone", "other"), jobs.ErrNotFound)
		equal(r, "a refused Bind made its queue", r.hasQueue("other"), false)
		r.counts("task", jobs.Counts{jobs.Ready: 1})

		r.ok(r.client.DeclareExchange(r.ctx, "gone", jobs.Fanout))
		equal(r, "the queues of the new exchange", r.publish("gone", ""), nil)
	})
}

func TestDeclaringAnExchangeAgainChangesNothingAndAnotherTypeIsAnError(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("logs", jobs.Direct, "task", "error", "error")
		r.bind("logs", jobs.Direct, "task", "error")
		r.fails(r.client.DeclareExchange(r.ctx, "logs", jobs.Topic), jobs.ErrConflict, "direct", "topic")
		r.fails(r.client.DeclareExchange(r.ctx, "new", "headers"), jobs.ErrInvalid)
		exchanges, err := r.client.Exchanges(r.ctx)
		r.ok(err)
		equal(r, "the exchanges", exchanges, []jobs.Exchange{{Name: "logs", Type: jobs.Direct, Bindings: []jobs.Binding{{Queue: "task", Pattern: "error"}}}})
	})
}

func TestBindingsApplyToTheNextPublishOfAnotherProcess(t *testing.T) {
	eachStore(t, func(r *rig) {
		publisher := r.elsewhere()
		r.bind("shop", jobs.Topic, "a", "#")
		equal(r, "the queues", publisher.publish("shop", "x"), []string{"a"})
		r.bind("shop", jobs.Topic, "b", "*")
		equal(r, "the queues", publisher.publish("shop", "x"), []string{"a", "b"})
		r.fails(r.client.Unbind(r.ctx, "shop", "a", "#", "never bound"), jobs.ErrNotFound)
		equal(r, "the queues", publisher.publish("shop", "x"), []string{"a", "b"})
		r.ok(r.client.Unbind(r.ctx, "shop", "a", "#"))
		equal(r, "the queues", publisher.publish("shop", "x"), []string{"b"})
	})
}

func TestBindingsPastTheLimitAreRefused(t *testing.T) {
	eachStore(t, func(r *rig) {
		patterns := make([]string, jobs.MaxBindings+1)
		for i := range patterns {
			patterns[i] = fmt.Sprint(i)
		}
		r.ok(r.client.DeclareExchange(r.ctx, "shop", jobs.Topic))
		r.fails(r.client.Bind(r.ctx, "shop", "task", patterns...), jobs.ErrInvalid, "limit")
		r.fails(r.client.Bind(r.ctx, "shop", "task", strings.Repeat("#.", 200)), jobs.ErrInvalid, "limit")
		equal(r, "the queues", r.publish("shop", "0"), nil)
	})
}

func TestPublishThatMultipliesPastTheLimitIsRefused(t *testing.T) {
	eachStore(t, func(r *rig) {
		for i := range 20 {
			r.bind("news", jobs.Fanout, fmt.Sprint(i))
		}
		_, err := task.PublishMany(r.ctx, r.client, "news", "", make([]string, 50_001))
		r.fails(err, jobs.ErrInvalid, "limit", "in parts")
		r.counts("0", jobs.Counts{})
	})
}

func TestHandlersDeclareTheirOwnQueuesAndBindings(t *testing.T) {
	eachStore(t, func(r *rig) {
		ran := make(chan string, 3)
		w := r.worker(worker.Config{})
		for queue, pattern := range map[string]string{"mail": "order.*", "points": "*.paid", "refunds": "order.refunded"} {
			worker.Handle(w, task, func(context.Context, *jobs.Job[string]) error { ran <- queue; return nil },
				worker.Queue(queue), worker.Bind("shop", jobs.Topic, pattern), worker.Declare(jobs.MaxLength(9)))
		}
		r.run(w)
		equal(r, "the queues", r.publish("shop", "order.paid"), []string{"mail", "points"})
		first, second := receive(r, ran), receive(r, ran)
		equal(r, "the handlers", []string{min(first, second), max(first, second)}, []string{"mail", "points"})
		equal(r, "the setting", r.stats("refunds").Settings.MaxLength, 9)
	})
}

func TestHeadersExchangeAndKeyAreOnTheJob(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("shop", jobs.Topic, "task", "#")
		_, err := task.Publish(r.ctx, r.client, "shop", "order.paid", "\x1f\x8b\x00", jobs.Header("content-type", "text/csv"), jobs.Header("content-encoding", "gzip"))
		r.ok(err)
		d := r.next(r.consume(worker.ConsumeConfig{}))
		equal(r, "the headers", d.Headers, map[string]string{"content-type": "text/csv", "content-encoding": "gzip"})
		equal(r, "the rest", []string{d.Exchange, d.RoutingKey, d.Queue, d.Kind, string(d.Payload)}, []string{"shop", "order.paid", "task", "task", "\x1f\x8b\x00"})
	})
}

func TestDeadLetterExchangeGetsACopyWithTheFacts(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("shop", jobs.Direct, "task", "paid")
		r.bind("graveyard", jobs.Direct, "morgue", "paid", "task")
		r.declare(jobs.DeadLetterExchange("graveyard"))
		body := strings.Repeat("large ", 10_000)
		_, err := task.Publish(r.ctx, r.client, "shop", "paid", body, jobs.Header("tenant", "7"))
		r.ok(err)
		consumer, morgue := r.consume(worker.ConsumeConfig{}), r.consume(worker.ConsumeConfig{}, "morgue")
		d := r.next(consumer)
		clear(d.Payload) // what a handler does to its copy stays there
		r.ok(d.Reject(r.ctx, errBroken))

		dead, letter := r.is(d.ID, jobs.Dead, 1), r.next(morgue)
		equal(r, "the body is intact", string(letter.Payload) == body, true)
		equal(r, "the route", []string{letter.Exchange, letter.RoutingKey, letter.Kind}, []string{"graveyard", "paid", "task"})
		equal(r, "the headers", letter.Headers, map[string]string{
			"tenant": "7", "x-death-count": "1", "x-death-reason": "broken", "x-death-queue": "task",
			"x-death-time": dead.FinishedAt.UTC().Format(time.RFC3339), "x-death-job": fmt.Sprint(d.ID),
		})

		r.enqueue("not published")
		r.ok(r.next(consumer).Reject(r.ctx, nil))
		equal(r, "the key of a job that had none", r.next(morgue).RoutingKey, "task")
	})
}

func TestDeadLetterCyclesEnd(t *testing.T) {
	fakeTime(t, func(r *rig) {
		counts := make(chan string, 100)
		w := r.worker(worker.Config{})
		for _, queue := range []string{"task", "second"} {
			worker.Handle(w, task, func(_ context.Context, job *jobs.Job[string]) error {
				counts <- job.Headers["x-death-count"]
				return jobs.Reject(errBroken)
			}, worker.Queue(queue), worker.Bind("loop", jobs.Fanout), worker.Declare(jobs.DeadLetterExchange("loop")))
		}
		r.run(w)
		r.enqueue("")
		r.pass(time.Second)
		equal(r, "the death counts", drained(counts), []string{"", "1"})
		r.counts("task", jobs.Counts{jobs.Dead: 1})
		r.counts("second", jobs.Counts{jobs.Dead: 1})
	})
}

func TestDeadLetterThatCannotBeRoutedStillLeavesTheDeadJob(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.DeadLetterExchange("graveyard"))
		ids := r.fill(3)
		consumer := r.consume(worker.ConsumeConfig{})
		r.ok(r.next(consumer).Reject(r.ctx, nil)) // there is no such exchange
		r.bind("graveyard", jobs.Fanout, "morgue")
		r.ok(r.client.DeclareQueue(r.ctx, "morgue", jobs.MaxLength(1)))
		r.next(consumer)
		r.ok(r.next(consumer).Reject(r.ctx, nil, worker.Multiple())) // there is room for one
		r.counts("task", jobs.Counts{jobs.Dead: int64(len(ids))})
		r.counts("morgue", jobs.Counts{jobs.Ready: 1})
	})
}
