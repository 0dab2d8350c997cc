package worker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

var errBroken = errors.New("broken")

func TestManualAckNackAndReject(t *testing.T) {
	eachStore(t, func(r *rig) {
		consumer := r.consume(worker.ConsumeConfig{})
		type delivery = *worker.Delivery
		for _, c := range []struct {
			settle  func(delivery) error
			state   jobs.State
			attempt int
			errors  []string
		}{
			{func(d delivery) error { return d.Ack(r.ctx) }, jobs.Done, 1, nil},
			{func(d delivery) error { return d.Nack(r.ctx, errBroken) }, jobs.Running, 2, []string{"broken"}},
			{func(d delivery) error { return d.Nack(r.ctx, nil, worker.Requeue(false)) }, jobs.Dead, 1, []string{"nacked"}},
			{func(d delivery) error { return d.Nack(r.ctx, nil, worker.Delay(time.Hour)) }, jobs.Scheduled, 1, []string{"nacked"}},
			{func(d delivery) error { return d.Nack(r.ctx, jobs.Reject(errBroken)) }, jobs.Dead, 1, []string{"broken"}},
			{func(d delivery) error { return d.Nack(r.ctx, jobs.Snooze(time.Hour)) }, jobs.Scheduled, 0, nil},
			{func(d delivery) error { return d.Reject(r.ctx, errBroken) }, jobs.Dead, 1, []string{"broken"}},
			{func(d delivery) error { return d.Reject(r.ctx, nil, worker.Requeue(true)) }, jobs.Running, 2, []string{"rejected"}},
		} {
			id := r.enqueue("")
			r.ok(c.settle(r.next(consumer)))
			if c.state == jobs.Running {
				equal(r, "the requeued job", r.next(consumer).ID, id)
			}
			equal(r, "the errors", errorsOf(r.is(id, c.state, c.attempt)), c.errors)
		}
	})
}

func TestContradictorySettleOptionsAreRefusedAndSettleNothing(t *testing.T) {
	eachStore(t, func(r *rig) {
		id := r.enqueue("")
		d := r.next(r.consume(worker.ConsumeConfig{}))
		r.fails(d.Ack(r.ctx, worker.Requeue(true)), jobs.ErrInvalid, "Nack")
		r.fails(d.Ack(r.ctx, worker.Delay(time.Second)), jobs.ErrInvalid)
		r.fails(d.Reject(r.ctx, nil, worker.Delay(time.Second)), jobs.ErrInvalid, "Requeue")
		r.fails(d.Nack(r.ctx, nil, worker.Delay(-time.Second)), jobs.ErrInvalid, "negative")
		r.is(id, jobs.Running, 1)
		r.ok(d.Ack(r.ctx))
	})
}

func TestMultipleCoversEarlierDeliveriesOfThatConsumerOnly(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(7)
		foreign := r.next(r.consume(worker.ConsumeConfig{Prefetch: 1}))
		consumer := r.consume(worker.ConsumeConfig{})
		var held []*worker.Delivery
		for range 6 {
			held = append(held, r.next(consumer))
		}
		r.ok(held[1].Nack(r.ctx, nil, worker.Delay(time.Hour)))
		r.ok(held[2].Ack(r.ctx, worker.Multiple()))
		r.ok(held[4].Reject(r.ctx, errBroken, worker.Multiple()))
		for i, state := range []jobs.State{jobs.Running, jobs.Done, jobs.Scheduled, jobs.Done, jobs.Dead, jobs.Dead, jobs.Running} {
			r.is(ids[i], state, 1)
		}
		r.fails(held[0].Ack(r.ctx), worker.ErrSettled)
		r.ok(foreign.Ack(r.ctx))
	})
}

func TestMultipleNackIsOneCommitAndKeepsTheOrder(t *testing.T) {
	fakeTime(t, func(r *rig) {
		ids := r.fill(5, jobs.Attempts(2))
		consumer := r.consume(worker.ConsumeConfig{})
		var last *worker.Delivery
		takeAll := func() {
			for _, id := range ids {
				last = r.next(consumer)
				equal(r, "the next job", last.ID, id)
			}
		}
		takeAll()
		r.ok(last.Nack(r.ctx, errBroken, worker.Multiple()))
		takeAll()
		r.pass(0)
		before := r.syncs.Load()
		r.ok(last.Nack(r.ctx, errBroken, worker.Multiple())) // a death is always synced
		equal(r, "syncs", r.syncs.Load()-before, 1)
		r.counts("task", jobs.Counts{jobs.Dead: 5})
	})
}

func TestDoubleAckFailsThatCallOnly(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.fill(3)
		consumer := r.consume(worker.ConsumeConfig{})
		first, second := r.next(consumer), r.next(consumer)
		r.ok(second.Ack(r.ctx))
		r.fails(second.Ack(r.ctx), worker.ErrSettled)
		r.fails(second.Nack(r.ctx, nil, worker.Multiple()), worker.ErrSettled)
		r.is(first.ID, jobs.Running, 1)
		r.ok(first.Ack(r.ctx))
		r.ok(r.next(consumer).Ack(r.ctx))
		r.counts("task", jobs.Counts{jobs.Done: 3})
	})
}

func TestNoAckJobsAreDoneOnDeliveryAndNotLostByClose(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(10)
		consumer := r.consume(worker.ConsumeConfig{NoAck: true, Prefetch: 3})
		first := r.next(consumer)
		r.is(first.ID, jobs.Done, 1)
		r.fails(first.Nack(r.ctx, nil), worker.ErrSettled)
		r.ok(consumer.Close())
		got := []int64{first.ID}
		for d, err := range consumer.All(r.ctx) {
			r.ok(err)
			got = append(got, d.ID)
		}
		equal(r, "the jobs delivered", got, ids[:r.stats("task").Counts[jobs.Done]])
	})
}

func TestNackedJobReturnsInItsPlaceFlaggedAndEndsDead(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(2)
		consumer := r.consume(worker.ConsumeConfig{Prefetch: 1})
		for attempt := 1; attempt <= 20; attempt++ {
			d := r.next(consumer)
			equal(r, "id, attempt and flag", []any{d.ID, d.Attempt, d.Redelivered}, []any{ids[0], attempt, attempt > 1})
			r.ok(d.Nack(r.ctx, errBroken))
		}
		equal(r, "errors kept", len(r.is(ids[0], jobs.Dead, 20).Failures), 20)
		d := r.next(consumer)
		equal(r, "id and flag", []any{d.ID, d.Redelivered}, []any{ids[1], false})
	})
}

func TestNackWithADelayWaitsThatLong(t *testing.T) {
	fakeTime(t, func(r *rig) {
		r.enqueue("")
		consumer := r.consume(worker.ConsumeConfig{})
		start := time.Now()
		r.ok(r.next(consumer).Nack(r.ctx, nil, worker.Delay(7*time.Second)))
		r.next(consumer)
		equal(r, "the wait", time.Since(start), 7*time.Second)
	})
}

func TestRejectedJobIsDeadWithEveryError(t *testing.T) {
	eachStore(t, func(r *rig) {
		id := r.enqueue("")
		consumer := r.consume(worker.ConsumeConfig{})
		r.ok(r.next(consumer).Nack(r.ctx, errors.New("first")))
		r.ok(r.next(consumer).Reject(r.ctx, errors.New("second")))
		equal(r, "the errors", errorsOf(r.is(id, jobs.Dead, 2)), []string{"first", "second"})
	})
}

func TestLongJobKeepsItsLeaseWhileItsConsumerLives(t *testing.T) {
	fakeTime(t, func(r *rig) {
		id := r.enqueue("")
		d := r.next(r.consume(worker.ConsumeConfig{Prefetch: 1}))
		r.consume(worker.ConsumeConfig{})
		r.pass(31 * time.Minute)
		r.ok(d.Context().Err())
		r.ok(d.Ack(r.ctx))
		r.is(id, jobs.Done, 1)
	})
}

func TestDeliveryThatTimesOutFailsAndSaysSo(t *testing.T) {
	fakeTime(t, func(r *rig) {
		id := r.enqueue("", jobs.Timeout(time.Second), jobs.Backoff(time.Hour))
		d := r.next(r.consume(worker.ConsumeConfig{}))
		r.pass(time.Second)
		r.fails(context.Cause(d.Context()), worker.ErrTimeout)
		r.mentions(r.is(id, jobs.Scheduled, 1).LastError(), "timed out after 1s")
		r.fails(d.Ack(r.ctx), worker.ErrTimeout)
	})
}

func TestCancelledDeliveryIsSettledWithItsOwnContext(t *testing.T) {
	eachStore(t, func(r *rig) {
		id := r.enqueue("")
		d := r.next(r.consume(worker.ConsumeConfig{}))
		r.ok(r.client.Cancel(r.ctx, id))
		receive(r, d.Context().Done())
		r.fails(context.Cause(d.Context()), jobs.ErrCancelled)
		r.ok(d.Nack(d.Context(), d.Context().Err()))
		equal(r, "the state", r.job(id).State, jobs.Cancelled)
	})
}

func TestCloseGivesJobsBackWithTheirAttempts(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(2)
		consumer := r.consume(worker.ConsumeConfig{})
		d := r.next(consumer)
		r.ok(consumer.Close())
		equal(r, "the started job's flag", r.is(ids[0], jobs.Ready, 0).Redelivered, true)
		equal(r, "the prefetched job's flag", r.is(ids[1], jobs.Ready, 0).Redelivered, false)
		r.fails(d.Context().Err(), context.Canceled)
		r.fails(d.Ack(r.ctx), worker.ErrClosed)
		_, err := consumer.Next(r.ctx)
		r.fails(err, worker.ErrClosed)
	})
}

func TestNextThatGivesUpLosesNoJob(t *testing.T) {
	fakeTime(t, func(r *rig) {
		consumer := r.consume(worker.ConsumeConfig{})
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		_, err := consumer.Next(ctx)
		r.fails(err, context.DeadlineExceeded)
		id := r.enqueue("", jobs.Attempts(1))
		r.pass(time.Second)
		r.is(id, jobs.Ready, 0) // a last attempt is not prefetched
		equal(r, "the job", r.next(consumer).ID, id)
	})
}

func TestAllReportsAClosedDatabase(t *testing.T) {
	eachStore(t, func(r *rig) {
		consumer := r.consume(worker.ConsumeConfig{})
		r.ok(r.client.Store().Close())
		var errs []error
		for _, err := range consumer.All(r.ctx) {
			errs = append(errs, err)
		}
		equal(r, "errors yielded", len(errs), 1)
		r.fails(errs[0], store.ErrClosed)
	})
}

func TestConsumerTakesOnlyItsKindsFromAllItsQueues(t *testing.T) {
	eachStore(t, func(r *rig) {
		other, err := jobs.Define[string]("other").Enqueue(r.ctx, r.client, "", jobs.Queue("a"))
		r.ok(err)
		want := []int64{r.enqueue("", jobs.Queue("a")), r.enqueue("", jobs.Queue("b"))}
		consumer := r.consume(worker.ConsumeConfig{Kinds: []string{"task"}}, "a", "b", "a")
		first, second := r.next(consumer).ID, r.next(consumer).ID
		equal(r, "the jobs", []int64{min(first, second), max(first, second)}, want)
		r.is(other.ID, jobs.Ready, 0)
	})
}

func TestConsumeRefusesBadInput(t *testing.T) {
	eachStore(t, func(r *rig) {
		refuses := func(phrase string, client *jobs.Client, config worker.ConsumeConfig, queues ...string) {
			r.Helper()
			_, err := worker.Consume(r.ctx, client, config, queues...)
			r.fails(err, jobs.ErrInvalid, phrase)
		}
		refuses("at least one queue", r.client, worker.ConsumeConfig{})
		refuses("queue name is empty", r.client, worker.ConsumeConfig{}, "task", "")
		refuses("kind name is empty", r.client, worker.ConsumeConfig{Kinds: []string{""}}, "task")
		refuses("negative", r.client, worker.ConsumeConfig{Prefetch: -1}, "task")
		refuses("at most 65535", r.client, worker.ConsumeConfig{Prefetch: 1 << 16}, "task")
		refuses("client is nil", nil, worker.ConsumeConfig{}, "task")
		equal(r, "the queue exists", r.hasQueue("task"), false)
	})
}
