package flowtest

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// system is two writers on one database beside the model. Consumers claim only
// during a call of take, so that between actions both must agree exactly.
type system struct {
	model
	ctx     context.Context
	address string
	writers [2]address.DB
	queues  [2]string
	held    map[int]holding // by job
}

type holding struct {
	*engine.Delivery
	consumer *engine.Consumer
	writer   int
}

func newSystem(ctx context.Context, t *rapid.T, at string) *system {
	s := &system{model: model{unique: map[key]int{}}, ctx: ctx, address: at, held: map[int]holding{}}
	for i := range s.writers {
		s.writers[i], s.queues[i] = s.open(t), rand.Text()
		must(t, s.client(i).DeclareQueue(ctx, s.queues[i]))
	}
	return s
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *system) open(t *rapid.T) address.DB {
	db, err := address.Open(s.ctx, s.address, true)
	must(t, err)
	return db
}

func (s *system) close() (err error) {
	for i, db := range s.writers {
		err = errors.Join(err, s.client(i).DeleteQueue(s.ctx, s.queues[i]), db.Close())
	}
	return err
}

func (s *system) client(writer int) *jobs.Client { return jobs.NewClient(s.writers[writer]) }

func (s *system) await(t *rapid.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(200*time.Microsecond + time.Since(start)/10) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *system) counts(t *rapid.T, queue int) jobs.Counts {
	stats, err := s.client(0).QueueStats(s.ctx, s.queues[queue])
	must(t, err)
	return stats.Counts
}

// awaitLeases waits until no job of a queue is running but those that the model knows of.
func (s *system) awaitLeases(t *rapid.T, queue int) {
	want := int64(s.count(func(j *job) bool { return j.Queue == queue && j.phase == running }))
	s.await(t, "leases end", func() bool { return s.counts(t, queue)[jobs.Running] <= want })
}

func (s *system) consume(t *rapid.T, writer, queue, slots int) *engine.Consumer {
	consumer, err := engine.For(s.writers[writer]).Consume(s.ctx, engine.ConsumerConfig{
		Prefetch: slots, Slots: slots, MaxBytes: 1 << 20, Lease: time.Minute, Base: s.ctx, Logger: slog.New(slog.DiscardHandler),
		Subscriptions: []engine.Subscription{{Queue: s.queues[queue], Kinds: map[string]store.Policy{"": {}}, Prefetch: slots, Slots: slots}},
	})
	must(t, err)
	return consumer
}

// take starts as many jobs as the model allows, up to slots, and checks each.
func (s *system) take(t *rapid.T, writer, queue, slots int) {
	consumer := s.consume(t, writer, queue, slots)
	ctx, cancel := context.WithTimeout(s.ctx, 30*time.Second)
	defer cancel()
	taken, suspect := 0, false
	for ; taken < slots && !suspect && s.startable(queue); taken++ {
		d, err := consumer.Next(ctx)
		if err != nil {
			t.Fatalf("a job could start and did not: %v", err)
		}
		i := slices.IndexFunc(s.jobs, func(j job) bool { return j.id == d.Job.ID })
		s.checkStart(t, &s.jobs[i], d)
		s.jobs[i].phase, s.limits[queue].started, s.held[i] = running, true, holding{d, consumer, writer}
		suspect = s.jobs[i].lost > 0 // a consumer need not take a second job that has lost a lease
	}
	if !suspect {
		must(t, s.client(writer).DeclareQueue(s.ctx, s.queues[queue])) // one more transaction in which to claim too much
		want := s.count(func(j *job) bool { return j.Queue == queue && j.phase == running })
		if got := s.counts(t, queue)[jobs.Running]; got != int64(want) {
			t.Fatalf("%d jobs are running, and the limits allow %d", got, want)
		}
	}
	consumer.Stop()
	s.closeIfIdle(t, consumer)
	s.awaitLeases(t, queue)
}

func (s *system) checkStart(t *rapid.T, j *job, d *engine.Delivery) {
	if obstacle := s.obstacle(j); obstacle != "" {
		t.Fatalf("%+v started, but %s", *j, obstacle)
	}
	if string(d.Job.Payload) != j.Payload || d.Kind != j.Kind || d.Job.Attempt() != j.spent+1 {
		t.Fatalf("%+v started as attempt %d of %s %q", *j, d.Job.Attempt(), d.Kind, d.Job.Payload)
	}
	for _, o := range s.jobs {
		if o.Queue == j.Queue && o.eligible() && o.Limit == "" && (o.Priority > j.Priority || o.Priority == j.Priority && o.turn < j.turn) {
			t.Fatalf("%+v started before %+v", *j, o)
		}
	}
}

func (s *system) forget(t *rapid.T, i int) {
	consumer := s.held[i].consumer
	delete(s.held, i)
	s.closeIfIdle(t, consumer)
}

func (s *system) closeIfIdle(t *rapid.T, consumer *engine.Consumer) {
	for _, h := range s.held {
		if h.consumer == consumer {
			return
		}
	}
	must(t, consumer.Close(s.ctx))
}

// orphan hands a job's lease to a consumer that will never send a heartbeat.
func (s *system) orphan(t *rapid.T, id int64) {
	db := s.open(t)
	defer func() { must(t, db.Close()) }()
	tx, err := db.Begin(s.ctx, true)
	for errors.Is(err, store.ErrBusy) {
		tx, err = db.Begin(s.ctx, true)
	}
	must(t, err)
	defer tx.Rollback()
	ghost, err := tx.AddConsumer(store.Consumer{Process: rand.Text(), Lease: 6 * time.Millisecond})
	must(t, err)
	found, err := tx.Jobs([]int64{id})
	must(t, err)
	from := found[0].Place
	found[0].Lease.Consumer, found[0].Lease.Token = ghost, from.Lease.Token^1
	must(t, errors.Join(tx.Move([]store.Move{{Job: found[0], From: from}}), tx.Revise(), tx.Commit(false)))
}

// compare checks every job against the model.
func (s *system) compare(t *rapid.T) {
	s.formLines()
	ids := make([]int64, len(s.jobs))
	for i, j := range s.jobs {
		ids[i] = j.id
	}
	states := map[int64]jobs.State{}
	must(t, s.writers[0].Read(s.ctx, func(r store.Reader) error {
		stored, err := r.Jobs(ids)
		for _, j := range stored {
			states[j.ID] = j.State
		}
		return err
	}))
	for _, j := range s.jobs {
		if !slices.Contains(j.states(), states[j.id]) {
			t.Fatalf("%+v is %q, and should be %v", j, states[j.id], j.states())
		}
		if !j.eligible() || states[j.id] != jobs.Blocked {
			continue
		}
		ahead := s.count(func(o *job) bool {
			return o.Queue == j.Queue && o.Limit == j.Limit && (states[o.id] == jobs.Ready || states[o.id] == jobs.Running)
		})
		if limit := s.limits[j.Queue].perKey; limit == 0 || ahead < limit {
			t.Fatalf("%+v is blocked behind %d jobs under a limit of %d", j, ahead, limit)
		}
	}
}

// audit checks the database's invariants, that only done jobs have a result, and that every unfinished one has an explanation.
func (s *system) audit(t *rapid.T) {
	for _, j := range s.jobs {
		if j.phase == deleted {
			continue
		}
		record, err := s.client(0).Get(s.ctx, j.id)
		why, whyErr := s.client(0).Why(s.ctx, j.id)
		if must(t, errors.Join(err, whyErr)); (string(record.Result) == j.Payload) != (j.phase == done) || (why != "") != j.live() {
			t.Fatalf("%+v has the result %q and is explained by %q", j, record.Result, why)
		}
		if j.phase == waiting && len(j.unmet) == 0 && !j.unblocked() && !strings.Contains(why, "behind job") {
			t.Fatalf("%+v waits for its key, and is explained by %q", j, why)
		}
	}
	problems, err := s.client(1).Check(s.ctx)
	if must(t, err); len(problems) > 0 {
		t.Fatalf("the database is inconsistent: %q", problems)
	}
}
