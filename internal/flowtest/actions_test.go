package flowtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

func TestFlowControlFollowsTheModel(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(outer *testing.T, at string) {
		rapid.Check(outer, func(t *rapid.T) {
			s := newSystem(outer.Context(), t, at)
			defer func() { must(t, s.close()) }()
			claim := func(t *rapid.T) {
				s.take(t, either(t, "writer"), either(t, "queue"), rapid.IntRange(1, 5).Draw(t, "slots"))
			}
			t.Repeat(map[string]func(*rapid.T){
				"":        s.compare,
				"enqueue": s.enqueueBatch, "enqueue more": s.enqueueBatch, "enqueue yet more": s.enqueueBatch,
				"claim": claim, "claim more": claim,
				"settle": s.settleAny, "settle more": s.settleAny, "settle yet more": s.settleAny,
				"cancel":  s.operate((*jobs.Client).Cancel, s.cancel),
				"retry":   s.operate((*jobs.Client).Retry, s.retry),
				"delete":  s.operate((*jobs.Client).Delete, s.delete),
				"limit":   s.changeLimit,
				"tick":    s.runSchedule,
				"disrupt": s.disrupt,
			})
			s.audit(t)
			s.drain(t)
			s.audit(t)
		})
	})
}

func either(t *rapid.T, what string) int { return rapid.IntRange(0, 1).Draw(t, what) }

func oneOf[V any](t *rapid.T, what string, values ...V) V {
	return rapid.SampledFrom(values).Draw(t, what)
}

func seldom(t *rapid.T, what string) bool { return oneOf(t, what, false, false, false, true) }

func (s *system) drawSpec(t *rapid.T, step int) spec {
	c := spec{
		Queue: oneOf(t, "queue", 0, 0, 1), Priority: oneOf(t, "priority", 0, 0, 1, -1), Attempts: oneOf(t, "attempts", 3, 2, 1),
		Kind: oneOf(t, "kind", "a", "b"), Payload: fmt.Sprint(rapid.IntRange(0, 999).Draw(t, "payload")), Later: seldom(t, "later"),
		Unique: oneOf(t, "unique", "", "", "", "u", "v"), Order: oneOf(t, "order", "", "", "o", "p"), Limit: oneOf(t, "limit", "", "k", "k", "l"),
	}
	if c.Unique != "" {
		c.Debounce, c.WhileKept = rapid.Bool().Draw(t, "debounce"), seldom(t, "while kept")
	}
	if len(s.jobs) > 0 && seldom(t, "after jobs") {
		c.After = rapid.SliceOfN(rapid.IntRange(max(0, len(s.jobs)-8), len(s.jobs)-1), 1, 3).Draw(t, "after")
	}
	if step > 0 && seldom(t, "after steps") {
		c.AfterSteps = rapid.SliceOfN(rapid.IntRange(0, step-1), 1, 2).Draw(t, "steps")
	}
	c.Anyhow = seldom(t, "any outcome")
	return c
}

func (s *system) options(c spec, steps []jobs.Step) []jobs.Option {
	options := []jobs.Option{jobs.Queue(s.queues[c.Queue]), jobs.Priority(c.Priority), jobs.Attempts(c.Attempts), jobs.Backoff(time.Hour)}
	add := func(wanted bool, option jobs.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	add(c.Unique != "", jobs.Unique(c.Unique))
	add(c.Order != "", jobs.OrderKey(c.Order))
	add(c.Limit != "", jobs.LimitKey(c.Limit))
	add(c.Debounce, jobs.Debounce(0))
	add(c.Later, jobs.In(time.Hour))
	add(c.WhileKept, jobs.UniqueWhileKept())
	add(c.Anyhow, jobs.AnyOutcome())
	for _, parent := range c.After {
		add(true, jobs.After(s.jobs[parent].id))
	}
	for _, step := range c.AfterSteps {
		add(true, jobs.AfterSteps(steps[step]))
	}
	return options
}

func (s *system) enqueueBatch(t *rapid.T) {
	var batch jobs.Batch
	var specs []spec
	var steps []jobs.Step
	for step := range rapid.IntRange(1, 4).Draw(t, "jobs") {
		c := s.drawSpec(t, step)
		specs, steps = append(specs, c), append(steps, jobs.Define[string](c.Kind).Add(&batch, c.Payload, s.options(c, steps)...))
	}
	receipts, err := s.client(either(t, "writer")).EnqueueBatch(s.ctx, &batch)
	placed, want := s.enqueue(specs)
	if !errors.Is(err, want) {
		t.Fatalf("enqueueing %+v gave %v, and should give %v", specs, err, want)
	}
	for n, i := range placed {
		j := &s.jobs[i]
		if receipts[n].Duplicate != (j.id != 0) || j.id != 0 && j.id != receipts[n].ID {
			t.Fatalf("%+v gave %+v, and the model has %+v", specs[n], receipts[n], *j)
		}
		j.id = receipts[n].ID
	}
}

// runSchedule fires a schedule whose jobs wait for each other, and count against a limit.
func (s *system) runSchedule(t *rapid.T) {
	c := spec{Queue: either(t, "queue"), Attempts: 2, Kind: "a", Payload: "tick", Limit: "k"}
	client, name := s.client(either(t, "writer")), s.queues[c.Queue]
	cron := jobs.Cron{Spec: "@every 1000h", Overlap: jobs.OverlapWait}
	must(t, jobs.Define[string](c.Kind).Schedule(s.ctx, client, name, cron, c.Payload, s.options(c, nil)...))
	receipt, err := client.RunSchedule(s.ctx, name)
	c.Order = "schedule"
	placed, want := s.enqueue([]spec{c})
	if !errors.Is(err, want) {
		t.Fatalf("running a schedule gave %v, and should give %v", err, want)
	}
	for _, i := range placed {
		s.jobs[i].id = receipt.ID
	}
}

func (s *system) operate(real func(*jobs.Client, context.Context, ...int64) error, modelled func(int) error) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(s.jobs) == 0 {
			t.Skip("no jobs")
		}
		i := len(s.jobs) - 1 - rapid.IntRange(0, len(s.jobs)-1).Draw(t, "job from the end")
		if err, want := real(s.client(either(t, "writer")), s.ctx, s.jobs[i].id), modelled(i); !errors.Is(err, want) {
			t.Fatalf("%+v gave %v, and should give %v", s.jobs[i], err, want)
		}
	}
}

func (s *system) anyHeld(t *rapid.T) int {
	if len(s.held) == 0 {
		t.Skip("nothing runs")
	}
	return oneOf(t, "job", slices.Sorted(maps.Keys(s.held))...)
}

func (s *system) settleAny(t *rapid.T) {
	s.settle(t, s.anyHeld(t), oneOf(t, "outcome",
		rules.Outcome{Event: rules.Succeeded}, rules.Outcome{Event: rules.Failed}, rules.Outcome{Event: rules.Requeued},
		rules.Outcome{Event: rules.Rejected}, rules.Outcome{Event: rules.Snoozed}, rules.Outcome{Event: rules.Snoozed, Delay: time.Hour}))
}

func (s *system) settle(t *rapid.T, i int, outcome rules.Outcome) {
	must(t, s.held[i].SetResult([]byte(s.jobs[i].Payload)))
	must(t, s.held[i].SettleAndWait(s.ctx, outcome, false))
	if event := outcome.Event; event == rules.Succeeded {
		s.end(i, done)
	} else {
		s.giveBack(i, event != rules.Snoozed, event == rules.Rejected, event == rules.Failed || outcome.Delay > 0)
	}
	s.forget(t, i)
}

func (s *system) changeLimit(t *rapid.T) {
	queue, n := oneOf(t, "queue", 0, 0, 1), rapid.IntRange(0, 3).Draw(t, "limit")
	l := &s.limits[queue]
	var setting jobs.QueueSetting
	switch oneOf(t, "setting", "per key", "per key", "concurrency", "length", "rate") {
	case "per key":
		l.perKey, setting = n, jobs.KeyConcurrency(n)
	case "concurrency":
		l.concurrency, setting = n, jobs.Concurrency(n)
	case "length":
		l.maxLength, setting = 8*n, jobs.MaxLength(8*n)
	case "rate":
		if l.oneStart, l.started, setting = !l.oneStart, false, jobs.Rate(0, 0); l.oneStart {
			setting = jobs.Rate(1, time.Hour)
		}
	}
	must(t, s.client(either(t, "writer")).ConfigureQueue(s.ctx, s.queues[queue], setting))
}

func (s *system) disrupt(t *rapid.T) { oneOf(t, "disruption", s.loseLease, s.restart, s.outliveTTL)(t) }

func (s *system) loseLease(t *rapid.T) {
	i := s.anyHeld(t)
	s.orphan(t, s.jobs[i].id)
	if err := s.held[i].SettleAndWait(s.ctx, rules.Outcome{Event: rules.Succeeded}, false); !errors.Is(err, engine.ErrLeaseLost) {
		t.Fatalf("an ack without the lease gave %v", err)
	}
	s.jobs[i].lost++
	s.giveBack(i, true, false, false)
	s.awaitLeases(t, s.jobs[i].Queue)
	s.forget(t, i)
}

func (s *system) restart(t *rapid.T) {
	writer := either(t, "writer")
	must(t, s.writers[writer].Close())
	s.writers[writer] = s.open(t)
	for i, h := range s.held {
		if h.writer == writer {
			s.giveBack(i, s.jobs[i].Attempts == 1, false, false)
			delete(s.held, i)
		}
	}
}

// outliveTTL gives a queue a time-to-live that every job has passed, until none is ready.
func (s *system) outliveTTL(t *rapid.T) {
	writer, queue := either(t, "writer"), either(t, "queue")
	if s.count(func(j *job) bool { return j.Queue == queue && j.phase == running }) > 0 {
		t.Skip("which jobs a running one keeps from being ready is the engine's choice")
	}
	// A job that is due in this very microsecond has not outlived anything, so the queue rests first.
	time.Sleep(time.Millisecond)
	must(t, s.client(writer).ConfigureQueue(s.ctx, s.queues[queue], jobs.TTL(time.Microsecond)))
	consumer := s.consume(t, writer, queue, 1)
	s.await(t, "ready jobs expire", func() bool { return s.counts(t, queue)[jobs.Ready] == 0 })
	must(t, consumer.Close(s.ctx))
	must(t, s.client(writer).ConfigureQueue(s.ctx, s.queues[queue], jobs.TTL(0)))
	s.expire(queue)
}

// drain shows that no job is stuck: each ends once time passes, unless it waits for a parent that needs an operator.
func (s *system) drain(t *rapid.T) {
	for queue, name := range s.queues {
		must(t, s.client(0).ConfigureQueue(s.ctx, name, jobs.Rate(0, 0)))
		s.limits[queue].oneStart = false
	}
	for {
		s.compare(t)
		oldest := slices.IndexFunc(s.jobs, func(j job) bool { return j.live() })
		delayed := slices.IndexFunc(s.jobs, func(j job) bool { return j.unblocked() && j.Later })
		switch {
		case oldest < 0:
			return
		case len(s.held) > 0:
			s.settle(t, slices.Min(slices.Collect(maps.Keys(s.held))), rules.Outcome{Event: rules.Succeeded})
		case delayed >= 0:
			must(t, errors.Join(s.client(0).Retry(s.ctx, s.jobs[delayed].id), s.retry(delayed)))
		case s.startable(0):
			s.take(t, 0, 0, 8)
		case s.startable(1):
			s.take(t, 1, 1, 8)
		case slices.ContainsFunc(s.jobs[oldest].unmet, func(p int) bool { return s.jobs[p].phase == dead || s.jobs[p].phase == cancelled }):
			must(t, errors.Join(s.client(1).Cancel(s.ctx, s.jobs[oldest].id), s.cancel(oldest)))
		default:
			t.Fatalf("%+v is stuck", s.jobs[oldest])
		}
	}
}
