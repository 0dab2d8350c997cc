package jobs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Filter selects jobs. A zero field selects all.
type Filter struct {
	Queue, Kind string
	States      []State // in any of these
	Group       int64   // dead, with an error in this ErrorGroup
	// Text is in the payload or in an error, ignoring ASCII case. Unlike the
	// other fields it needs a search through the jobs that they select.
	Text string

	Newest bool  // go from the highest id down, not from the lowest up
	After  int64 // start after this id, in that order
	Limit  int   // stop after this many
}

func (f *Filter) check() error {
	for _, state := range f.States {
		if !slices.Contains(States(), state) {
			return rules.Invalid("the filter has an unknown state, %q", state)
		}
	}
	return cmp.Or(rules.CheckKey("queue name", f.Queue), rules.CheckKey("kind name", f.Kind), rules.CheckKey("search text", f.Text),
		rules.NotNegative("the limit", f.Limit), rules.NotNegative("the id to start after", f.After))
}

// states returns the states that the filter selects, each once.
func (f *Filter) states() []State {
	return slices.DeleteFunc(States(), func(state State) bool {
		return len(f.States) > 0 && !slices.Contains(f.States, state) || f.Group != 0 && state != Dead
	})
}

// lanes returns the lanes that the filter selects, and never nil.
func (f *Filter) lanes(r store.Reader) ([]store.Lane, error) {
	var queues []string
	if f.Queue != "" {
		queues = []string{f.Queue}
	}
	lanes, err := r.Lanes(queues)
	return append([]store.Lane{}, slices.DeleteFunc(lanes, func(l store.Lane) bool { return f.Kind != "" && l.Kind != f.Kind })...), err
}

// cursor goes through the ids that a filter selects. Each step is a short read
// of its own, so a slow caller holds nothing in the database. It leaves out jobs
// that are enqueued after it starts, so it always ends.
type cursor struct {
	client *Client
	filter Filter
	query  store.Query
	last   int64 // the last id looked at
	left   int
	window int // how many jobs a step of a search looks through
	done   bool
}

const stepSize = 500

func (c *Client) cursor(f Filter) (*cursor, error) {
	query := store.Query{States: f.states(), Cause: f.Group, Reverse: f.Newest}
	return &cursor{client: c, filter: f, query: query, last: f.After, left: cmp.Or(f.Limit, math.MaxInt), window: 16}, f.check()
}

// next returns the next matches, of which a search may find none before it is done.
func (c *cursor) next(ctx context.Context) (ids []int64, err error) {
	f, q, start := &c.filter, &c.query, time.Now()
	err = c.client.store.Read(ctx, func(r store.Reader) error {
		if q.Below == 0 {
			lastID, err := r.LastID()
			if q.Below = lastID + 1; err != nil {
				return err
			}
		}
		if !f.Newest {
			q.Above = c.last
		} else if c.last != 0 {
			q.Below = min(q.Below, c.last)
		}
		if q.Limit = min(c.left, stepSize); f.Text != "" {
			q.Limit = c.window
		}
		if f.Queue != "" || f.Kind != "" || len(q.States) < len(States()) {
			if q.Lanes, err = f.lanes(r); err != nil {
				return err
			}
		}
		if ids, err = r.Find(*q); err != nil || len(ids) == 0 {
			c.done = true
			return err
		}
		c.last, c.done = ids[len(ids)-1], len(ids) < q.Limit
		if f.Text != "" {
			ids, err = c.search(r, ids)
		}
		return err
	})
	if time.Since(start) < 20*time.Millisecond { // payloads differ in size a millionfold
		c.window = min(2*c.window, 16*stepSize)
	} else {
		c.window = max(c.window/2, 1)
	}
	c.left -= len(ids)
	c.done = c.done || c.left == 0
	return ids, err
}

// searchBytes bounds the payloads that one step looks through, since a statement cannot be interrupted.
const searchBytes = 8 << 20

func (c *cursor) search(r store.Reader, ids []int64) ([]int64, error) {
	for len(ids) > 1 {
		size, err := r.PayloadBytes(ids)
		if err != nil {
			return nil, err
		}
		if size <= searchBytes {
			break
		}
		ids = ids[:len(ids)/2]
		c.last, c.done, c.window = ids[len(ids)-1], false, len(ids)
	}
	ids, err := r.Containing(ids, c.filter.Text)
	if slices.Sort(ids); c.filter.Newest {
		slices.Reverse(ids)
	}
	if limit := min(c.left, stepSize); len(ids) > limit {
		ids, c.last, c.done = ids[:limit], ids[limit-1], false
	}
	return ids, err
}
