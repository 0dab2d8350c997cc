package jobs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
)

// Retry sends dead or cancelled jobs to the back of their queues with fresh
// attempts, and makes scheduled ones due now. Like Cancel and Delete, it
// changes every job that it can, and joins an error for each of the others.
func (c *Client) Retry(ctx context.Context, ids ...int64) error {
	return c.each(ctx, engine.Retry, ids, 0)
}

// RetryOver is Retry, with the jobs due evenly over spread, lowest id first.
func (c *Client) RetryOver(ctx context.Context, spread time.Duration, ids ...int64) error {
	if err := rules.NotNegative("the spread", spread); err != nil {
		return err
	}
	return c.each(ctx, engine.Retry, ids, spread)
}

// Cancel ends unfinished jobs, and those that depend on them. A running job's
// context ends with the cause ErrCancelled, in whichever process it runs; the
// job is then cancelled unless its handler still succeeds, and is never retried.
func (c *Client) Cancel(ctx context.Context, ids ...int64) error {
	return c.each(ctx, engine.Cancel, ids, 0)
}

// Delete removes jobs that are not running, and cancels those that were still waiting for them.
func (c *Client) Delete(ctx context.Context, ids ...int64) error {
	return c.each(ctx, engine.Delete, ids, 0)
}

func (c *Client) each(ctx context.Context, verb engine.Verb, ids []int64, spread time.Duration) error {
	var errs []error
	var before int64
	if ids = slices.Compact(slices.Sorted(slices.Values(ids))); verb != engine.Retry {
		slices.Reverse(ids) // dependents first, before their parents cancel them
	}
	for part := range slices.Chunk(ids, stepSize) {
		changed, refused, err := c.engine.Operate(ctx, engine.Operation{Verb: verb, IDs: part, Delay: evenDelays(spread, before, int64(len(ids)))})
		before += int64(changed)
		if errs = appendInOrder(errs, refused); err != nil {
			return errors.Join(append(errs, err)...)
		}
	}
	return errors.Join(errs...)
}

// evenDelays returns the Operation.Delay of a batch that follows before of total retries.
func evenDelays(spread time.Duration, before, total int64) func(n int) time.Duration {
	if spread == 0 {
		return nil
	}
	return func(n int) time.Duration {
		return time.Duration(float64(spread) * min(1, float64(before+int64(n))/float64(max(total, 1))))
	}
}

func appendInOrder(errs []error, byID map[int64]error) []error {
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		errs = append(errs, byID[id])
	}
	return errs
}

// Report says what a bulk action did. It is valid beside an error too.
type Report struct {
	Changed int64
	Refused int64   // jobs that matched and were left, such as one whose unique key is taken
	Reasons []error // for the first 100 of those
}

// A BulkOption changes how a bulk action runs.
type BulkOption func(*bulk)

type bulk struct {
	dryRun   bool
	spread   time.Duration
	progress func(changed int64)
}

// DryRun changes nothing, and reports as Changed how many jobs match.
func DryRun() BulkOption { return func(b *bulk) { b.dryRun = true } }

// Spread makes the jobs of RetryAll due evenly over d, not all at once.
func Spread(d time.Duration) BulkOption { return func(b *bulk) { b.spread = d } }

// OnProgress calls report after each transaction, with the number changed so far.
func OnProgress(report func(changed int64)) BulkOption { return func(b *bulk) { b.progress = report } }

// RetryAll retries the jobs that match; a filter with no States selects dead
// ones. Like CancelAll and DeleteAll it works in small transactions, so that
// workers carry on, and leaves alone jobs that are enqueued meanwhile.
func (c *Client) RetryAll(ctx context.Context, filter Filter, options ...BulkOption) (Report, error) {
	if len(filter.States) == 0 {
		filter.States = []State{Dead}
	}
	return c.all(ctx, engine.Retry, filter, options)
}

// CancelAll cancels the unfinished jobs that match. It refuses a filter that selects everything.
func (c *Client) CancelAll(ctx context.Context, filter Filter, options ...BulkOption) (Report, error) {
	return c.all(ctx, engine.Cancel, filter, options)
}

// DeleteAll deletes the jobs that match and are not running. It refuses a filter that selects everything.
func (c *Client) DeleteAll(ctx context.Context, filter Filter, options ...BulkOption) (Report, error) {
	return c.all(ctx, engine.Delete, filter, options)
}

func (c *Client) all(ctx context.Context, verb engine.Verb, filter Filter, options []BulkOption) (report Report, err error) {
	b := bulk{progress: func(int64) {}}
	for _, option := range options {
		option(&b)
	}
	if filter, err = narrow(filter, verb, b); err != nil {
		return report, err
	}
	var total int64
	if b.dryRun || b.spread > 0 {
		if total, err = c.Count(ctx, filter); err != nil || b.dryRun {
			return Report{Changed: total}, err
		}
	}
	// Ending a job releases or cancels later ones. Going backwards keeps that from changing what matches.
	if verb != engine.Retry && filter.Limit == 0 && filter.After == 0 {
		filter.Newest = true
	}
	cursor, err := c.cursor(filter)
	for err == nil && !cursor.done {
		op := engine.Operation{Verb: verb, Only: filter.States}
		if op.IDs, err = cursor.next(ctx); err != nil || len(op.IDs) == 0 {
			continue
		}
		op.Delay = evenDelays(b.spread, report.Changed, total)
		changed, refused, opErr := c.engine.Operate(ctx, op)
		report.Changed, report.Refused, err = report.Changed+int64(changed), report.Refused+int64(len(refused)), opErr
		report.Reasons = appendInOrder(report.Reasons, refused)
		report.Reasons = report.Reasons[:min(len(report.Reasons), 100)]
		b.progress(report.Changed)
	}
	return report, err
}

// narrow limits a filter to the states that a verb applies to.
func narrow(f Filter, verb engine.Verb, b bulk) (Filter, error) {
	if err := errors.Join(f.check(), rules.NotNegative("the spread", b.spread)); err != nil {
		return f, err
	}
	if b.spread > 0 && verb != engine.Retry {
		return f, rules.Invalid("only retries can be spread")
	}
	if f.Queue == "" && f.Kind == "" && len(f.States) == 0 && f.Group == 0 && f.Text == "" {
		return f, rules.Invalid("the filter is empty, so every job would be %s; name a queue, kind, state, group or text", verb)
	}
	selected := f.states()
	f.States = slices.DeleteFunc(verb.AppliesTo(), func(state State) bool { return !slices.Contains(selected, state) })
	if len(f.States) == 0 {
		return f, rules.Invalid("only jobs that are %v can be %s", verb.AppliesTo(), verb)
	}
	return f, nil
}
