package jobs

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

// List yields the jobs that match, by id. It reads a few at a time, so it holds
// little memory and no lock, and the loop's body may enqueue or act on jobs.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		cursor, err := c.cursor(filter)
		for err == nil && !cursor.done {
			var ids []int64
			ids, err = cursor.next(ctx)
			for part := range slices.Chunk(ids, 50) {
				var records []*Record
				if err == nil {
					records, err = c.records(ctx, cursor, part, store.InlinePayload)
				}
				for _, record := range records {
					if record.PayloadCut {
						if record, err = c.Get(ctx, record.ID); errors.Is(err, ErrNotFound) {
							err = nil
							continue
						}
					}
					if !yield(record, err) || err != nil {
						return
					}
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// records loads the jobs that still match.
func (c *Client) records(ctx context.Context, cursor *cursor, ids []int64, payloadLimit int) ([]*Record, error) {
	records, err := read(ctx, c, func(r store.Reader) ([]*Record, error) { return loadRecords(r, ids, payloadLimit) })
	return slices.DeleteFunc(records, func(r *Record) bool { return !slices.Contains(cursor.query.States, r.State) }), err
}

// Page is part of a listing.
type Page struct {
	Jobs []*Record
	// Next is the Filter.After of the next page, or 0 if this is the last.
	Next int64
	// OutOfTime says that a search stopped at Next before it had filled the page.
	OutOfTime bool
}

const pagePayload = 2 << 10

// Page returns up to filter.Limit jobs (by default 50, at most 500) for
// display, with payloads cut at 2 KiB and no results. A search answers within a
// second, with what it has found so far.
func (c *Client) Page(ctx context.Context, filter Filter) (Page, error) {
	if err := filter.check(); err != nil {
		return Page{}, err
	}
	size := min(cmp.Or(filter.Limit, 50), stepSize)
	filter.Limit = size + 1 // to learn whether there is a next page
	cursor, err := c.cursor(filter)
	var page Page
	var ids []int64
	for start := time.Now(); err == nil && !cursor.done; {
		if time.Since(start) > 600*time.Millisecond {
			page.Next, page.OutOfTime = cursor.last, true
			break
		}
		var more []int64
		more, err = cursor.next(ctx)
		ids = append(ids, more...)
	}
	if err != nil {
		return Page{}, err
	}
	if len(ids) > size {
		ids, page.Next = ids[:size], ids[size-1]
	}
	page.Jobs, err = c.records(ctx, cursor, ids, pagePayload)
	return page, err
}

// Count returns how many jobs match. Unless the filter has Text or After, it takes the same time at any size.
func (c *Client) Count(ctx context.Context, filter Filter) (int64, error) {
	cursor, err := c.cursor(filter)
	if err != nil {
		return 0, err
	}
	var count int64
	if filter.Text != "" || filter.After != 0 {
		for err == nil && !cursor.done {
			var ids []int64
			ids, err = cursor.next(ctx)
			count += int64(len(ids))
		}
		return count, err
	}
	err = c.store.Read(ctx, func(r store.Reader) error {
		lanes, err := lanesByID(filter.lanes(r))
		if err != nil || len(cursor.query.States) == 0 {
			return err
		}
		if filter.Group == 0 {
			for _, lane := range lanes {
				for _, state := range cursor.query.States {
					count += lane.Counts[state]
				}
			}
			return nil
		}
		causes, err := r.Causes()
		for _, cause := range causes {
			if _, selected := lanes[cause.Lane]; selected && cause.Cause == filter.Group {
				count += cause.Jobs
			}
		}
		return err
	})
	return min(count, cmp.Or(int64(filter.Limit), math.MaxInt64)), err
}
