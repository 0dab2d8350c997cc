package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Receipt identifies an enqueued job.
type Receipt struct {
	ID    int64
	Queue string
	// Duplicate says that the unique key was taken, and ID is the job that has it.
	Duplicate bool
}

// Enqueue stores one job. Calls from many goroutines share commits.
func (k Kind[T]) Enqueue(ctx context.Context, client *Client, args T, options ...Option) (Receipt, error) {
	receipts, err := k.EnqueueMany(ctx, client, []T{args}, options...)
	if err != nil {
		return Receipt{}, err
	}
	return receipts[0], nil
}

// EnqueueMany stores a job for each element of args, all or none, and returns
// their receipts in order. Other writers wait while it is written, so give
// millions of jobs in parts of some thousands.
func (k Kind[T]) EnqueueMany(ctx context.Context, client *Client, args []T, options ...Option) ([]Receipt, error) {
	s := k.defaults.with(options)
	placed, err := k.send(ctx, client, args, &s)
	if err != nil {
		return nil, fmt.Errorf("enqueue %.64q: %w", k.name, err)
	}
	return receiptsOf(placed), nil
}

func (k Kind[T]) send(ctx context.Context, client *Client, args []T, s *settings) ([]engine.Placed, error) {
	drafts, err := k.drafts(args, s, nil)
	if err != nil {
		return nil, err
	}
	return client.send(ctx, drafts, s.tx)
}

// drafts checks and encodes jobs. Only a job in a batch may come after steps.
func (k Kind[T]) drafts(args []T, s *settings, batch *Batch) ([]engine.Draft, error) {
	template, err := s.draft(k.name, batch)
	if err != nil {
		return nil, err
	}
	byPayload := s.uniqueByPayload || s.stored.UniqueKey == "" && (s.uniqueWhileKept || s.stored.Debounced)
	drafts := make([]engine.Draft, len(args))
	for i := range args {
		d := &drafts[i]
		*d = template
		if d.Payload, err = k.encode(&args[i]); err != nil && len(args) > 1 {
			return nil, fmt.Errorf("element %d: %w", i, err)
		} else if err != nil {
			return nil, err
		}
		if byPayload {
			own, sum := *d.Options, sha256.Sum256(fmt.Appendf(nil, "%s\x00%s", k.name, d.Payload))
			own.UniqueKey = fmt.Sprintf("payload:%x", sum[:16])
			d.Options = &own
		}
	}
	return drafts, nil
}

// draft returns what all the jobs of a call have in common.
func (s *settings) draft(kind string, batch *Batch) (engine.Draft, error) {
	d := engine.Draft{
		Queue: cmp.Or(s.queue, kind), Kind: kind, Priority: s.priority, Delay: s.delay, At: store.TimeOf(s.at),
		Options: store.NoOptions, After: s.after, UniqueWhileKept: s.uniqueWhileKept, AllowUnrouted: s.allowUnrouted,
	}
	if err := cmp.Or(s.err, rules.CheckName("kind name", kind)); err != nil {
		return d, err
	}
	parents := len(s.after) + len(s.afterSteps)
	if parents > MaxParents {
		return d, rules.Invalid("the job has %d parents, over the limit of %d", parents, MaxParents)
	}
	for _, step := range s.afterSteps {
		if batch == nil || step.batch != batch {
			return d, rules.Invalid("AfterSteps names a step that is not in this job's batch")
		}
		d.AfterDrafts = append(d.AfterDrafts, step.index)
	}
	if s.stored.Exchange != "" {
		d.Queue = ""
	}
	if s.stored.Dependent = parents > 0; reflect.ValueOf(&s.stored).Elem().IsZero() {
		return d, nil
	}
	d.Options = new(s.stored)
	return d, rules.CheckOptions(d.Options)
}

func (c *Client) send(ctx context.Context, drafts []engine.Draft, tx any) (placed []engine.Placed, err error) {
	if len(drafts) == 0 {
		return nil, nil
	}
	dependencies := 0
	for i := range drafts {
		dependencies += len(drafts[i].After) + len(drafts[i].AfterDrafts)
	}
	if dependencies > 4*MaxParents {
		return nil, rules.Invalid("the call has %d dependencies, over the limit of %d", dependencies, 4*MaxParents)
	}
	for _, intercept := range c.interceptors {
		headers, done := intercept(ctx, Call{Queue: drafts[0].Queue, Exchange: drafts[0].Options.Exchange, Kind: drafts[0].Kind, Jobs: len(drafts)})
		if done != nil {
			defer func() { done(err) }()
		}
		if err := addHeaders(drafts, headers); err != nil {
			return nil, err
		}
	}
	return c.engine.Enqueue(ctx, drafts, tx)
}

func addHeaders(drafts []engine.Draft, headers map[string]string) error {
	var from, to *store.Options
	for i := 0; i < len(drafts) && len(headers) > 0; i++ {
		if drafts[i].Options != from {
			from, to = drafts[i].Options, new(*drafts[i].Options)
			to.Headers = maps.Clone(headers)
			maps.Copy(to.Headers, from.Headers)
			if err := rules.CheckOptions(to); err != nil {
				return err
			}
		}
		drafts[i].Options = to
	}
	return nil
}

func receiptOf(p engine.Placed) Receipt {
	return Receipt{ID: p.ID(), Queue: p.Queue, Duplicate: p.Duplicate}
}

func receiptsOf(placed []engine.Placed) []Receipt {
	receipts := make([]Receipt, len(placed))
	for i, p := range placed {
		receipts[i] = receiptOf(p)
	}
	return receipts
}
