package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

// ErrSettled is returned for a delivery that was acked or nacked before. Other deliveries are not affected.
var ErrSettled = engine.ErrSettled

// Delivery is a job that a Consumer holds until it is acked, nacked or rejected.
// Those calls return after the commit, or with ErrLeaseLost if the job was taken away.
type Delivery struct {
	jobs.Info
	client *jobs.Client
	lease  *engine.Delivery
	ctx    jobContext
}

// jobContext carries its delivery without another allocation.
type jobContext struct {
	context.Context //nolint:containedctx // it is one
	delivery        *Delivery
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

// Multiple also covers every earlier delivery of the consumer that is outstanding, in one commit.
func Multiple() SettleOption { return func(s *settlement) { s.multiple = true } }

// Requeue says whether Nack or Reject puts the job back.
func Requeue(requeue bool) SettleOption { return func(s *settlement) { s.requeue = requeue } }

// Delay makes a requeued job wait for d.
func Delay(d time.Duration) SettleOption { return func(s *settlement) { s.delay = d } }

// Ack marks the job done.
func (d *Delivery) Ack(ctx context.Context, options ...SettleOption) error {
	return d.settle(ctx, settlement{}, options, func(settlement) rules.Outcome { return rules.Outcome{Event: rules.Succeeded} })
}

// Nack records reason and puts the job back in its place, flagged as
// redelivered. That spends an attempt, so a job that is always nacked ends dead.
func (d *Delivery) Nack(ctx context.Context, reason error, options ...SettleOption) error {
	return d.fail(ctx, reason, "nacked", settlement{requeue: true}, options)
}

// Reject records reason and makes the job dead. It is Nack with Requeue(false).
func (d *Delivery) Reject(ctx context.Context, reason error, options ...SettleOption) error {
	return d.fail(ctx, reason, "rejected", settlement{}, options)
}

func (d *Delivery) fail(ctx context.Context, reason error, text string, defaults settlement, options []SettleOption) error {
	if reason != nil {
		text = reason.Error()
	}
	return d.settle(ctx, defaults, options, func(s settlement) rules.Outcome {
		if s.requeue {
			return rules.Outcome{Event: rules.Requeued, Error: text, Delay: s.delay}
		}
		return rules.Outcome{Event: rules.Rejected, Error: text}
	})
}

func (d *Delivery) settle(ctx context.Context, s settlement, options []SettleOption, outcome func(settlement) rules.Outcome) error {
	for _, option := range options {
		option(&s)
	}
	if err := rules.NotNegative("the delay", s.delay); err != nil {
		return err
	}
	if ctx == d.Context() { // a job whose context has ended must still be able to report that
		ctx = context.WithoutCancel(ctx)
	}
	return d.lease.SettleAndWait(ctx, outcome(s), s.multiple)
}
