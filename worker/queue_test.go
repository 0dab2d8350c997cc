package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestDeclaringAgainUpdatesWhatItNamesButKeepsAnOperatorsChange(t *testing.T) {
	eachStore(t, func(r *rig) {
		has := func(maxLength int, ttl time.Duration) {
			r.Helper()
			equal(r, "the settings", r.stats("task").Settings, jobs.QueueSettings{MaxLength: maxLength, TTL: ttl})
		}
		r.declare(jobs.MaxLength(1), jobs.TTL(time.Hour))
		r.declare(jobs.MaxLength(2))
		has(2, time.Hour)
		r.ok(r.client.ConfigureQueue(r.ctx, "task", jobs.MaxLength(9)))
		r.ok(r.client.PauseQueue(r.ctx, "task"))
		r.elsewhere().declare(jobs.MaxLength(1), jobs.MaxLength(2), jobs.TTL(0))
		has(9, 0)
		equal(r, "paused", r.stats("task").Paused, true)
		r.declare(jobs.MaxLength(3))
		has(3, 0)
	})
}

func TestBadQueueSettingsAndMissingQueuesAreErrors(t *testing.T) {
	eachStore(t, func(r *rig) {
		for phrase, setting := range map[string]jobs.QueueSetting{
			"maximum length": jobs.MaxLength(-1), "time-to-live": jobs.TTL(-1), "retention": jobs.Retention(-1), "attempts": jobs.DefaultAttempts(-1),
			"period": jobs.Rate(1, 0), "dead-letter exchange": jobs.DeadLetterExchange("\xff"), "sets nothing": {},
		} {
			r.fails(r.client.DeclareQueue(r.ctx, "task", jobs.Exclusive(true), setting), jobs.ErrInvalid, phrase)
		}
		r.fails(r.client.DeclareQueue(r.ctx, ""), jobs.ErrInvalid, "empty")
		_, purgeErr := r.client.PurgeQueue(r.ctx, "task")
		for _, err := range []error{purgeErr, r.client.PauseQueue(r.ctx, "task"), r.client.ResumeQueue(r.ctx, "task"), r.client.DeleteQueue(r.ctx, "task")} {
			r.fails(err, jobs.ErrNotFound, `queue "task"`)
		}
	})
}

func TestExclusiveQueueHasOneActiveConsumerAndKeepsItsJobs(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.Exclusive(true))
		active := r.consume(worker.ConsumeConfig{Prefetch: 1})
		standby, third := r.elsewhere().consume(worker.ConsumeConfig{Prefetch: 1}), r.consume(worker.ConsumeConfig{})
		ids := r.fill(4)
		r.ok(r.next(active).Ack(r.ctx))
		equal(r, "the active consumer's job", r.next(active).ID, ids[1])
		r.counts("task", jobs.Counts{jobs.Done: 1, jobs.Running: 1, jobs.Ready: 2})
		r.ok(active.Close())
		equal(r, "the standby's job", r.next(standby).ID, ids[1])
		r.counts("task", jobs.Counts{jobs.Done: 1, jobs.Running: 1, jobs.Ready: 2})
		r.ok(third.Close())
		r.ok(standby.Close())
		r.counts("task", jobs.Counts{jobs.Done: 1, jobs.Ready: 3})
	})
}

func TestAutoDeleteQueueGoesWithItsLastConsumerOnly(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.AutoDelete(true))
		r.bind("news", jobs.Fanout, "task")
		id := r.enqueue("")
		r.ok(r.consume(worker.ConsumeConfig{}, "another").Close())
		r.is(id, jobs.Ready, 0) // it has never had a consumer

		first, last := r.consume(worker.ConsumeConfig{}), r.elsewhere().consume(worker.ConsumeConfig{})
		r.ok(first.Close())
		equal(r, "the job", r.next(last).ID, id)
		r.ok(last.Close())
		equal(r, "the queue exists", r.hasQueue("task"), false)
		equal(r, "the queues bound", r.publish("news", ""), nil)
		_, err := r.client.Get(r.ctx, id)
		r.fails(err, jobs.ErrNotFound)
	})
}

func TestOnlyATransientQueueSkipsTheSync(t *testing.T) {
	fakeTime(t, func(r *rig) {
		r.declare(jobs.Transient(true))
		r.bind("both", jobs.Fanout, "task")
		r.bind("both", jobs.Fanout, "durable")
		syncsOf := func(send func()) int64 {
			before := r.syncs.Load()
			send()
			return r.syncs.Load() - before
		}
		equal(r, "syncs by default", syncsOf(func() { r.enqueue("", jobs.Queue("durable")) }), 1)
		equal(r, "syncs of a mixed publish", syncsOf(func() { r.publish("both", "") }), 1)
		equal(r, "syncs when transient", syncsOf(func() { r.fill(3) }), 0)
		equal(r, "syncs a little later", syncsOf(func() { r.pass(time.Second) }), 1)
	})
}

func TestRetentionRemovesFinishedJobsAndSparesDeadOnesUnlessAsked(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(3)
		r.ok(r.client.Cancel(r.ctx, ids[0]))
		consumer := r.consume(worker.ConsumeConfig{})
		r.ok(r.next(consumer).Ack(r.ctx))
		r.ok(r.next(consumer).Reject(r.ctx, nil))
		r.counts("task", jobs.Counts{jobs.Cancelled: 1, jobs.Done: 1, jobs.Dead: 1})
		r.declare(jobs.Retention(ms))
		r.awaitCounts("task", jobs.Counts{jobs.Dead: 1})
		r.declare(jobs.DeadRetention(ms))
		r.awaitCounts("task", jobs.Counts{})
	})
}

func TestExpiredJobIsDeadAndDeadLettered(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.TTL(ms), jobs.DeadLetterExchange("graveyard"))
		r.bind("graveyard", jobs.Fanout, "morgue")
		id := r.enqueue("")
		letter := r.next(r.consume(worker.ConsumeConfig{}, "morgue"))
		r.mentions(letter.Headers["x-death-reason"], "expired")
		r.mentions(r.is(id, jobs.Dead, 0).LastError(), "time-to-live")
	})
}

func TestTimeToLiveCountsFromWhenAJobIsDueAndSparesOneThatRuns(t *testing.T) {
	fakeTime(t, func(r *rig) {
		r.declare(jobs.TTL(5 * time.Second))
		running, stale, delayed := r.enqueue(""), r.enqueue(""), r.enqueue("", jobs.In(4*time.Second))
		consumer := r.consume(worker.ConsumeConfig{Prefetch: 1})
		d := r.next(consumer)
		r.pass(5*time.Second + ms)
		r.ok(d.Ack(r.ctx))
		equal(r, "the next job", r.next(consumer).ID, delayed)
		r.is(running, jobs.Done, 1)
		r.is(stale, jobs.Dead, 0)
	})
}

func TestFullQueueRefusesTheEnqueueUntilThereIsRoom(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.MaxLength(5))
		r.enqueue("", jobs.In(time.Hour))
		errs := make(chan error)
		for _, client := range []*jobs.Client{r.client, r.elsewhere().client} {
			for range 10 {
				go func() { _, err := task.Enqueue(r.ctx, client, ""); errs <- err }()
			}
		}
		refused := 0
		for range 20 {
			if err := receive(r, errs); err != nil {
				r.fails(err, jobs.ErrQueueFull, `"task"`, "maximum length of 5")
				refused++
			}
		}
		equal(r, "enqueues refused", refused, 16)
		r.next(r.consume(worker.ConsumeConfig{Prefetch: 1}))
		r.enqueue("")
		r.counts("task", jobs.Counts{jobs.Scheduled: 1, jobs.Ready: 4, jobs.Running: 1})
	})
}

func TestPausedQueueTakesJobsAndGivesNoneUntilResumed(t *testing.T) {
	eachStore(t, func(r *rig) {
		operator := r.elsewhere()
		consumer := r.consume(worker.ConsumeConfig{}, "task", "other")
		r.enqueue("")
		held := r.next(consumer)
		r.ok(operator.client.PauseQueue(r.ctx, "task"))
		paused, other := r.enqueue(""), r.enqueue("", jobs.Queue("other"))
		r.ok(held.Ack(r.ctx))
		equal(r, "the next job", r.next(consumer).ID, other)
		r.is(paused, jobs.Ready, 0)
		r.ok(operator.client.ResumeQueue(r.ctx, "task"))
		equal(r, "the next job", r.next(consumer).ID, paused)
	})
}

func TestPurgeSparesRunningAndDeadJobsAndTheirAcksSucceed(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.fill(10)
		r.enqueue("", jobs.In(time.Hour))
		r.fill(2, jobs.OrderKey("key"))
		consumer := r.consume(worker.ConsumeConfig{Prefetch: 3})
		r.ok(r.next(consumer).Reject(r.ctx, nil))
		r.next(consumer)
		r.next(consumer)
		last := r.next(consumer)
		report, err := r.elsewhere().client.PurgeQueue(r.ctx, "task")
		r.ok(err)
		equal(r, "jobs purged", report.Changed, 9)
		r.ok(last.Ack(r.ctx, worker.Multiple()))
		r.counts("task", jobs.Counts{jobs.Dead: 1, jobs.Done: 3})
	})
}

func TestDeleteQueueTakesJobsSettingsAndBindings(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.DefaultAttempts(7))
		r.bind("news", jobs.Fanout, "task")
		r.fill(600) // more than one transaction deletes
		r.ok(r.client.DeleteQueue(r.ctx, "task"))
		equal(r, "the queue exists", r.hasQueue("task"), false)
		equal(r, "the queues bound", r.publish("news", ""), nil)
		r.enqueue("")
		r.counts("task", jobs.Counts{jobs.Ready: 1})
		equal(r, "the settings", r.stats("task").Settings, jobs.QueueSettings{})
	})
}

func TestDeleteQueueStopsItsRunningJobsAndNoOthers(t *testing.T) {
	eachStore(t, func(r *rig) {
		consumer := r.consume(worker.ConsumeConfig{}, "task", "other")
		r.enqueue("")
		doomed := r.next(consumer)
		id := r.enqueue("", jobs.Queue("other"))
		spared := r.next(consumer)
		r.ok(r.elsewhere().client.DeleteQueue(r.ctx, "task"))
		receive(r, doomed.Context().Done())
		r.fails(context.Cause(doomed.Context()), worker.ErrLeaseLost)
		r.fails(doomed.Ack(r.ctx), worker.ErrLeaseLost)
		r.ok(spared.Ack(r.ctx, worker.Multiple()))
		r.is(id, jobs.Done, 1)
		id = r.enqueue("")
		equal(r, "the consumer's next job", r.next(consumer).ID, id)
	})
}

func TestQueueThatIsBoundWhileItIsDeletedStays(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.bind("news", jobs.Fanout, "task")
		r.fill(3000)
		deleted := make(chan error, 1)
		go func() { deleted <- r.client.DeleteQueue(r.ctx, "task") }()
		testdb.Eventually(r, "the old binding is gone", func() bool {
			queues, err := r.client.Route(r.ctx, "news", "")
			return err == nil && queues == nil
		})
		r.ok(r.client.Bind(r.ctx, "news", "task"))
		r.ok(receive(r, deleted))
		r.counts("task", jobs.Counts{})
		equal(r, "the queues bound", r.publish("news", ""), []string{"task"})
	})
}
