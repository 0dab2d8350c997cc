package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// pool is one run of a Worker: goroutines that are all fed by one consumer.
// They are started as they are needed, up to one for each slot, because short
// jobs go fastest on a few goroutines whose stacks stay warm.
type pool struct {
	client   *jobs.Client
	consumer *engine.Consumer
	handlers map[routeKey]Handler
	logger   *slog.Logger
	slots    []slot
	stopping atomic.Bool
	failed   chan error

	started atomic.Int64  // slots that have a goroutine
	idle    atomic.Int64  // goroutines that are not in a handler
	working atomic.Int64  // goroutines that have not ended and are not stuck
	changed chan struct{} // signalled when working falls

	done, retried, dead, cancelled atomic.Int64
}

// slot is what one goroutine is doing, for the supervisor to inspect.
type slot struct {
	mu       sync.Mutex
	job      *Delivery
	seenAt   time.Time // when the supervisor first saw this job
	doomedAt time.Time // when it first saw its context ended
	reported bool      // as running long
	returned func()    // set if the job was settled without its handler
}

func (p *pool) start() {
	p.changed = make(chan struct{}, 1)
	p.grow()
}

func (p *pool) grow() {
	if n := p.started.Add(1); n <= int64(len(p.slots)) {
		p.working.Add(1)
		p.idle.Add(1)
		go p.work(&p.slots[n-1])
	}
}

func (p *pool) work(s *slot) {
	ended := false
	defer func() {
		if !ended { // the handler called runtime.Goexit
			p.finish(s, rules.OutcomeOf(errors.New("the handler's goroutine exited without returning")))
			go p.work(s)
		}
	}()
	for {
		lease, err := p.consumer.Next(context.Background())
		if err != nil {
			if !errors.Is(err, engine.ErrConsumerDone) {
				select {
				case p.failed <- err:
				default:
				}
			}
			ended = true
			p.leave()
			return
		}
		if p.idle.Add(-1) == 0 {
			p.grow()
		}
		d := newDelivery(p.client, lease)
		cancel := d.limit()
		s.mu.Lock()
		s.job = d
		s.mu.Unlock()
		outcome := p.call(d)
		cancel()
		p.finish(s, outcome)
	}
}

func (p *pool) leave() {
	p.working.Add(-1)
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// call runs a job's handler, and turns whatever comes of it into an outcome.
func (p *pool) call(d *Delivery) (outcome rules.Outcome) {
	defer func() {
		if value := recover(); value != nil {
			outcome = rules.OutcomeOf(fmt.Errorf("panic: %.2000v\n\n%s", value, debug.Stack()))
		}
	}()
	handler := p.handlers[routeKey{d.Queue, d.Kind}]
	if handler == nil {
		handler = p.handlers[routeKey{queue: d.Queue}]
	}
	err := handler(d.Context(), &d.Info)
	if outcome = rules.OutcomeOf(err); outcome.Event != rules.Failed {
		return outcome
	}
	switch cause := context.Cause(d.Context()); {
	case errors.Is(cause, ErrShutdown), p.stopping.Load() && errors.Is(err, ErrShutdown):
		return rules.Outcome{Event: rules.Interrupted}
	case cause != nil && !errors.Is(err, cause):
		return rules.OutcomeOf(fmt.Errorf("%w: %w", cause, err))
	}
	return outcome
}

func (p *pool) finish(s *slot, outcome rules.Outcome) {
	s.mu.Lock()
	d, returned := s.job, s.returned
	s.job, s.seenAt, s.doomedAt, s.reported, s.returned = nil, time.Time{}, time.Time{}, false, nil
	s.mu.Unlock()
	defer p.idle.Add(1)
	if returned != nil {
		p.working.Add(1)
		p.log(slog.LevelInfo, "a stuck handler has returned, and its slot is free again", d.lease)
		returned()
		return
	}
	if !d.lease.AckedIn() { // otherwise only the verdict says whether it failed
		p.logFailure(d.lease, outcome, store.Running)
	}
	d.lease.Settle(outcome)
}

func (p *pool) logFailure(d *engine.Delivery, outcome rules.Outcome, state store.State) {
	if outcome.Event != rules.Failed && outcome.Event != rules.Rejected {
		return
	}
	switch cause := context.Cause(d.Context); {
	case state == store.Done:
		p.log(slog.LevelWarn, "job is done, but its handler failed after committing the ack", d, "error", outcome.Error)
	case errors.Is(cause, jobs.ErrCancelled), errors.Is(cause, ErrLeaseLost):
	case outcome.Event == rules.Rejected || d.Job.Lease.Last:
		p.log(slog.LevelError, "job is dead", d, "error", outcome.Error)
	default:
		p.log(slog.LevelWarn, "job failed and will be retried", d, "error", outcome.Error)
	}
}

func (p *pool) log(level slog.Level, message string, d *engine.Delivery, args ...any) {
	p.logger.Log(d.Context, level, message, append([]any{"job", d.Job.ID, "queue", d.Queue, "kind", d.Kind, "attempt", d.Job.Attempt()}, args...)...)
}

// settled is called by the engine, and must not block.
func (p *pool) settled(d *engine.Delivery, verdict store.State, err error) {
	event := d.Outcome().Event
	if event == rules.Succeeded && err == nil && verdict != store.Done && verdict != store.Cancelled {
		go p.log(slog.LevelWarn, "job failed: its handler acked in a transaction that was not committed", d)
	}
	if event != rules.Succeeded && err == nil && d.AckedIn() {
		go p.logFailure(d, d.Outcome(), verdict)
	}
	switch {
	case errors.Is(err, ErrLeaseLost):
		if event != rules.Returned {
			go p.log(slog.LevelWarn, "the lease was lost, so this attempt's outcome was not recorded", d)
		}
	case verdict == store.Done:
		p.done.Add(1)
	case verdict == store.Dead:
		p.dead.Add(1)
	case verdict == store.Cancelled:
		p.cancelled.Add(1)
	case event == rules.Failed || event == rules.Succeeded:
		p.retried.Add(1)
	}
}

func (p *pool) summary() Summary {
	return Summary{Done: p.done.Load(), Retried: p.retried.Load(), Dead: p.dead.Load(), Cancelled: p.cancelled.Load()}
}

// longRun is how long a job runs before that is logged.
const longRun = 30 * time.Minute

// inspect reports long runs, and settles the jobs whose handlers ignore an
// ended context. Such a handler keeps its slot, so concurrency is never exceeded.
func (p *pool) inspect() {
	now := time.Now()
	for i := range min(int(p.started.Load()), len(p.slots)) {
		s := &p.slots[i]
		s.mu.Lock()
		if s.job != nil && s.returned == nil {
			p.inspectSlot(s, now)
		}
		s.mu.Unlock()
	}
}

func (p *pool) inspectSlot(s *slot, now time.Time) {
	cause := context.Cause(s.job.Context())
	switch {
	case s.seenAt.IsZero():
		s.seenAt = now
	case !s.reported && now.Sub(s.seenAt) > longRun:
		s.reported = true
		p.log(slog.LevelWarn, "job has been running for a long time", s.job.lease, "for", longRun)
	}
	switch {
	case cause == nil || errors.Is(cause, ErrShutdown):
	case s.doomedAt.IsZero():
		s.doomedAt = now
	case now.Sub(s.doomedAt) >= windDown-windDown/8:
		p.log(slog.LevelError, "a handler is stuck: it ignores its context, and keeps its slot until it returns", s.job.lease, "cause", cause)
		s.returned = s.job.lease.Abandon(rules.OutcomeOf(fmt.Errorf("%w, and the handler did not return", cause)))
		p.leave()
	}
}

// wait reports whether every handler that is not stuck returned before ctx ended.
func (p *pool) wait(ctx context.Context) bool {
	inspect := time.NewTicker(windDown / 4)
	defer inspect.Stop()
	for p.working.Load() > 0 {
		select {
		case <-p.changed:
		case <-inspect.C:
			p.inspect()
		case <-ctx.Done():
			return false
		}
	}
	return true
}
