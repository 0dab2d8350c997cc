// Package sample gives tests a small database that has every kind of record, and a way to compare two.
package sample

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

const century = 100 * 365 * 24 * time.Hour // so that a stored sample never expires

var (
	mail   = jobs.Define[string]("mail")
	report = jobs.Define[string]("report", jobs.Queue("reports"))
	quiet  = slog.New(slog.DiscardHandler)
)

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

// Fill writes the sample to an empty database, and closes it.
func Fill(t testing.TB, at string) {
	t.Helper()
	ctx, db := t.Context(), testdb.Open(t, at)
	client := jobs.NewClient(db)
	declare(ctx, client)
	add := func(kind jobs.Kind[string], payload string, options ...jobs.Option) int64 {
		return must(kind.Enqueue(ctx, client, payload, options...)).ID
	}

	parent := add(mail, "done", jobs.Header("trace", "é\"\\"), jobs.Unique("kept"))
	add(mail, "retrying", jobs.Backoff(century), jobs.MaxBackoff(century), jobs.Timeout(time.Minute))
	dead, sentBack := add(mail, "dead"), add(mail, "sent back", jobs.Attempts(3))
	consumer := must(worker.Consume(ctx, client, worker.ConsumeConfig{Logger: quiet}, "mail"))
	d := must(consumer.Next(ctx))
	ok(errors.Join(worker.Progress(d.Context(), 0.5, "half"), worker.SetResult(d.Context(), int64(9007199254740993)), d.Ack(ctx)))
	d = must(consumer.Next(ctx))
	ok(errors.Join(worker.SaveCheckpoint(d.Context(), "page 2"), d.Nack(ctx, errors.New("try later"), worker.Delay(century/2))))
	for range 2 {
		ok(must(consumer.Next(ctx)).Reject(ctx, errors.New("no such user 42")))
	}
	ok(errors.Join(consumer.Close(), client.Retry(ctx, sentBack)))

	add(mail, "\x00\xff binary", jobs.Priority(-3))
	add(mail, "", jobs.Priority(7))
	add(mail, "scheduled", jobs.In(century))
	add(mail, "debounced", jobs.Unique("bounce"), jobs.Debounce(century))
	add(mail, "after done", jobs.After(parent))
	add(mail, "after dead", jobs.After(dead))
	add(mail, "after anything", jobs.After(sentBack, parent), jobs.AnyOutcome())
	for _, payload := range []string{"first", "second"} {
		add(mail, payload, jobs.OrderKey("顧客"))
		add(report, payload, jobs.LimitKey("tenant"))
	}
	ok(client.Cancel(ctx, add(mail, "cancelled")))
	must(mail.Publish(ctx, client, "events", "user.created", "published"))
	abandon(ctx, db, add(mail, "running"))
	ok(client.Delete(ctx, add(mail, "deleted, so that the last id is in no job")))
	ok(db.Close())
}

func declare(ctx context.Context, client *jobs.Client) {
	ok(errors.Join(
		client.DeclareExchange(ctx, "events", jobs.Topic), client.Bind(ctx, "events", "mail", "user.*", "#.urgent"),
		client.DeclareExchange(ctx, "losses", jobs.Fanout), client.Bind(ctx, "losses", "morgue"),
		client.DeclareExchange(ctx, "unbound", jobs.Direct),
		client.DeclareQueue(ctx, "mail", jobs.Retention(century), jobs.DeadLetterExchange("losses"), jobs.DefaultAttempts(5), jobs.MaxLength(100_000)),
		client.DeclareQueue(ctx, "reports", jobs.KeyConcurrency(1), jobs.Concurrency(4), jobs.Rate(1000, time.Second), jobs.Exclusive(true)),
		client.DeclareQueue(ctx, "morgue", jobs.Transient(true), jobs.TTL(century), jobs.DeadRetention(century)), client.PauseQueue(ctx, "morgue"),
		report.Schedule(ctx, client, "rare", jobs.Cron{Spec: "@every 400000h", CatchUp: 3, Overlap: jobs.OverlapSkip}, "tick", jobs.Priority(1)),
		report.Schedule(ctx, client, "paused", jobs.Cron{Spec: "30 2 * * *", Zone: "UTC"}, ""), client.PauseSchedule(ctx, "paused")))
}

// abandon leases a job to a worker that has died.
func abandon(ctx context.Context, db store.Store, id int64) {
	tx, err := db.Begin(ctx, true)
	for errors.Is(err, store.ErrBusy) {
		tx, err = db.Begin(ctx, true)
	}
	ok(err)
	consumer := must(tx.AddConsumer(store.Consumer{
		Process: "GONE", Name: "mailer", Host: "host", PID: 1, Started: tx.Now(), Lease: 50 * time.Millisecond, Concurrency: 1, Prefetch: 1,
		Subscriptions: []store.Subscription{{Queue: "mail", Kinds: []string{"mail"}}},
	}))
	job := must(tx.Jobs([]int64{id}))[0]
	move := store.Move{Job: job, From: job.Place}
	job.Place = store.Place{State: store.Running, At: tx.Now(), Lease: store.Lease{Consumer: consumer, Token: math.MaxInt64}}
	ok(errors.Join(tx.Move([]store.Move{move}), tx.Revise(), tx.Commit(true)))
}

// Describe returns every record in a database, as read through the store's contract, a line for each.
func Describe(t testing.TB, db store.Store) string {
	t.Helper()
	var text []byte
	line := func(what string, parts ...any) {
		text = append(append(append(text, what+" "...), must(json.Marshal(parts))...), '\n')
	}
	ok(db.Read(t.Context(), func(r store.Reader) error {
		describeCatalog(r, line)
		describeJobs(r, line)
		return nil
	}))
	return string(text)
}

func describeCatalog(r store.Reader, line func(string, ...any)) {
	line("last id", must(r.LastID()))
	names := []string{""}
	for _, q := range must(r.Queues(nil)) {
		names = append(names, q.Name)
		line("queue", q.Name, q, q.PacedTo)
	}
	for _, lane := range must(r.Lanes(nil)) {
		line("lane", lane)
	}
	for _, exchange := range must(r.Exchanges(nil)) {
		line("exchange", exchange)
	}
	for _, s := range must(r.Schedules(nil)) {
		line("schedule", s.Name, s, s.Payload, s.Next)
	}
	for _, c := range must(r.Consumers()) {
		line("consumer", c.ID, c, c.Beat)
	}
	for _, name := range names {
		line("history", must(r.History([]string{name}, 0, store.Never)))
	}
	for _, name := range slices.Sorted(slices.Values(must(r.GatesUnder("")))) {
		line("gate", must(r.Gates([]string{name})))
	}
	causes := must(r.Causes())
	slices.SortFunc(causes, func(a, b store.CauseCount) int {
		return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Cause, b.Cause))
	})
	line("causes", causes)
}

func describeJobs(r store.Reader, line func(string, ...any)) {
	all := must(r.Jobs(must(r.Find(store.Query{Below: math.MaxInt64, Limit: math.MaxInt32}))))
	ok(r.Payloads(all, 0))
	for _, job := range all {
		id := []int64{job.ID}
		outputs := map[store.Slot][]byte{}
		for _, slot := range []store.Slot{store.Result, store.Progress, store.Checkpoint} {
			if data, stored := must(r.Outputs(id, slot))[job.ID]; stored {
				outputs[slot] = data
			}
		}
		line("job", job, must(r.Failures(id)), outputs, must(r.Parents(id)))
	}
}

// Use works off the sample in a database, and checks that each of its records still does its job.
func Use(t testing.TB, client *jobs.Client) {
	t.Helper()
	ctx := t.Context()
	var last int64
	ok(client.Store().Read(ctx, func(r store.Reader) (err error) {
		last, err = r.LastID()
		return err
	}))
	if twin := must(mail.Enqueue(ctx, client, "", jobs.Unique("kept"), jobs.UniqueWhileKept())); !twin.Duplicate || must(jobs.Result[int64](ctx, client, twin.ID)) != 9007199254740993 {
		t.Errorf("the kept unique key gave %+v, want the done job and its result", twin)
	}
	if fresh := must(jobs.Define[string]("new kind").Publish(ctx, client, "events", "user.left", "new")); len(fresh) != 1 || fresh[0].ID <= last {
		t.Errorf("publishing gave %+v, want one job with an id above %d", fresh, last)
	}

	w := worker.New(client, worker.Config{Logger: quiet})
	for _, queue := range []string{"mail", "reports"} {
		worker.HandleQueue(w, queue, func(context.Context, *jobs.Info) error { return nil })
	}
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- w.Run(running) }()
	// What is left is delayed, retrying or debounced; behind the dead job; and in the paused queue.
	want := jobs.Counts{jobs.Scheduled: 3, jobs.Blocked: 1, jobs.Ready: 2, jobs.Done: 13, jobs.Dead: 1, jobs.Cancelled: 1}
	defer func() {
		stop()
		ok(<-stopped)
	}()
	testdb.Eventually(t, "the sample is worked off", func() bool {
		var sum jobs.Counts
		for _, q := range must(client.Stats(ctx)) {
			sum.Add(q.Counts)
		}
		return sum == want
	})
}
