package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

// ErrSettled is returned for a delivery that was acked or nacked before. Other deliveries are not affected.
var ErrSettled = engine.ErrSettled

// Delivery is a job that a Consumer holds until it is acked, nacked or rejected.
// Those calls return after the commit, or with ErrLeaseLost if the job was taken
// away, or with ErrTimeout if its timeout has failed the attempt already.
type Delivery struct {
	jobs.Info
	client *jobs.Client
	lease  *engine.Delivery
	ctx    jobContext
}

// jobContext carries its delivery without another allocation.
type jobContext struct {
	context.Context
	delivery *Delivery
}

type deliveryKey struct{}

func (c *jobContext) Value(key any) any {
	if key == (deliveryKey{}) {
		return c.delivery
	}
	return c.Context.Value(key)
}

func newDelivery(client *jobs.Client, lease *engine.Delivery) *Delivery {
	d := &Delivery{Info: jobs.Info(engine.Describe(lease.Job, lease.Queue, lease.Kind, lease.Policy)), client: client, lease: lease}
	d.ctx = jobContext{lease.Context, d}
	return d
}

// limit applies the job's timeout to its context.
func (d *Delivery) limit() context.CancelFunc {
	if d.Policy.Timeout == 0 {
		return func() {}
	}
	var cancel context.CancelFunc
	d.ctx.Context, cancel = context.WithTimeoutCause(d.lease.Context, d.Policy.Timeout, fmt.Errorf("%w after %v", ErrTimeout, d.Policy.Timeout))
	return cancel
}

// Context ends when the job is cancelled, times out, is lost or is settled, or
// the consumer closes. Give it to SetResult, Progress, AckIn and the like.
func (d *Delivery) Context() context.Context { return &d.ctx }

// A SettleOption changes what Ack, Nack or Reject does.
type SettleOption func(*settlement)

type settlement struct {
	multiple, requeue bool
	delay             time.Duration
}

func (s settlement) with(options []SettleOption) settlement {
	if len(options) == 0 { // saves a plain ack an allocation
		return s
	}
	changed := s
	for _, option := range options {
		option(&changed)
	}
	return changed
}

// Multiple also covers every earlier delivery of the consumer that is outstanding, in one commit.
func Multiple() SettleOption { return func(s *settlement) { s.multiple = true } }

// Requeue says whether Nack or Reject puts the job back.
func Requeue(requeue bool) SettleOption { return func(s *settlement) { s.requeue = requeue } }

// Delay makes a requeued job wait for d.
func Delay(d time.Duration) SettleOption { return func(s *settlement) { s.delay = d } }

// Ack marks the job done.
func (d *Delivery) Ack(ctx context.Context, options ...SettleOption) error {
	s := settlement{}.with(options)
	if s.requeue || s.delay != 0 {
		return rules.Invalid("an acked job is done, and cannot be requeued or delayed; use Nack")
	}
	return d.settle(ctx, rules.Outcome{Event: rules.Succeeded}, s.multiple)
}

// Nack records reason and puts the job back in its place, flagged as
// redelivered. That spends an attempt, so a job that is always nacked ends dead.
// A reason from jobs.Reject or jobs.Snooze acts as it does from a handler.
func (d *Delivery) Nack(ctx context.Context, reason error, options ...SettleOption) error {
	return d.fail(ctx, cmp.Or(reason, errNacked), settlement{requeue: true}.with(options))
}

// Reject records reason and makes the job dead. It is Nack with Requeue(false).
func (d *Delivery) Reject(ctx context.Context, reason error, options ...SettleOption) error {
	return d.fail(ctx, cmp.Or(reason, errRejected), settlement{}.with(options))
}

// These are recorded when the caller gives no reason.
var errNacked, errRejected = errors.New("nacked"), errors.New("rejected")

func (d *Delivery) fail(ctx context.Context, reason error, s settlement) error {
	if err := rules.NotNegative("the delay", s.delay); err != nil {
		return err
	}
	outcome := rules.OutcomeOf(reason)
	switch {
	case !s.requeue && s.delay > 0:
		return rules.Invalid("only a job that is put back can be delayed; add Requeue(true)")
	case !s.requeue:
		outcome = rules.Outcome{Event: rules.Rejected, Error: reason.Error()}
	case outcome.Event == rules.Failed:
		outcome.Event, outcome.Delay = rules.Requeued, s.delay
	}
	return d.settle(ctx, outcome, s.multiple)
}

func (d *Delivery) settle(ctx context.Context, outcome rules.Outcome, multiple bool) error {
	if ctx == d.Context() { // a job whose context has ended must still be able to report that
		ctx = context.Background()
	}
	return d.explain(d.lease.SettleAndWait(ctx, outcome, multiple))
}

// explain names the timeout if that, and not the caller, settled the delivery.
func (d *Delivery) explain(err error) error {
	if errors.Is(err, ErrSettled) {
		if cause := context.Cause(d.Context()); errors.Is(cause, ErrTimeout) {
			return cause
		}
	}
	return err
}
