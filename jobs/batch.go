package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
)

// Batch is jobs of any kinds, each with its own options, that are enqueued all
// or none. With AfterSteps they form a graph: a chain, or a fan-out with a
// final job. A job can wait only for those added before it, so there are no
// cycles. The zero Batch is empty and ready for use.
type Batch struct {
	drafts []engine.Draft
	err    error
}

// Step is a job in a Batch.
type Step struct {
	batch *Batch
	index int
}

// Index is the position of the step's receipt in what EnqueueBatch returns.
func (s Step) Index() int { return s.index }

// Add adds a job to a batch. EnqueueBatch reports any error.
func (k Kind[T]) Add(batch *Batch, args T, options ...Option) Step {
	s := k.defaults.with(options)
	if s.tx != nil {
		s.check(rules.Invalid("give InTx to EnqueueBatch, not to one of its jobs"))
	}
	step := Step{batch, len(batch.drafts)}
	drafts, err := k.drafts([]T{args}, &s, batch)
	if err != nil {
		batch.err = cmp.Or(batch.err, fmt.Errorf("step %d, %.64q: %w", step.index, k.name, err))
		drafts = make([]engine.Draft, 1)
	}
	batch.drafts = append(batch.drafts, drafts...)
	return step
}

// EnqueueBatch stores a batch and returns its receipts in order. The only option that it takes is InTx.
func (c *Client) EnqueueBatch(ctx context.Context, batch *Batch, options ...Option) ([]Receipt, error) {
	s := settings{}.with(options)
	err := cmp.Or(batch.err, s.err)
	if err == nil && len(options) > 0 && (len(options) > 1 || s.tx == nil) {
		err = rules.Invalid("EnqueueBatch takes only InTx; give other options to Add")
	}
	var placed []engine.Placed
	if err == nil {
		placed, err = c.send(ctx, slices.Clone(batch.drafts), s.tx)
	}
	if err != nil {
		return nil, fmt.Errorf("enqueue a batch: %w", err)
	}
	return receiptsOf(placed), nil
}
