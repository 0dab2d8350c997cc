package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// QueueStats is the state of a queue.
type QueueStats struct {
	Name     string
	Counts   Counts
	Kinds    map[string]Counts
	Settings QueueSettings
	Paused   bool
	// OldestReady is when the longest-waiting of the next ready jobs became due; zero if none is ready.
	OldestReady time.Time
	// Consumers counts its live workers and manual consumers.
	Consumers int
	// Unserved counts the ready jobs of kinds that none of them takes.
	Unserved int64
}

// Stats returns every queue, in name order. It takes the same time however many jobs there are.
func (c *Client) Stats(ctx context.Context) ([]QueueStats, error) {
	return read(ctx, c, func(r store.Reader) ([]QueueStats, error) { return c.stats(r, nil) })
}

// QueueStats returns one queue, or ErrNotFound.
func (c *Client) QueueStats(ctx context.Context, name string) (QueueStats, error) {
	if err := rules.CheckName("queue name", name); err != nil {
		return QueueStats{}, err
	}
	found, err := read(ctx, c, func(r store.Reader) ([]QueueStats, error) { return c.stats(r, []string{name}) })
	if err != nil || len(found) == 0 {
		return QueueStats{}, cmp.Or(err, engine.NoQueue(name))
	}
	return found[0], nil
}

func (c *Client) stats(r store.Reader, names []string) ([]QueueStats, error) {
	queues, queuesErr := r.Queues(names)
	lanes, lanesErr := r.Lanes(names)
	takers, consumersErr := c.liveSubscriptions(r)
	if err := errors.Join(queuesErr, lanesErr, consumersErr); err != nil {
		return nil, err
	}
	all, byName := make([]QueueStats, len(queues)), map[string]*QueueStats{}
	for i, q := range queues {
		all[i] = QueueStats{Name: q.Name, Kinds: map[string]Counts{}, Settings: q.QueueSettings, Paused: q.Paused, Consumers: len(takers[q.Name])}
		byName[q.Name] = &all[i]
	}
	var fronts []int64
	byLane := map[int64]*QueueStats{}
	for _, lane := range lanes {
		s := byName[lane.Queue]
		if s == nil {
			continue
		}
		s.Counts.Add(lane.Counts)
		if s.Kinds[lane.Kind], byLane[lane.ID] = lane.Counts, s; lane.Counts[Ready] == 0 {
			continue
		}
		if !anyTakes(takers[lane.Queue], lane.Kind) {
			s.Unserved += lane.Counts[Ready]
		}
		ids, err := r.Fronts(lane.ID)
		if err != nil {
			return nil, err
		}
		fronts = append(fronts, ids...)
	}
	jobs, err := r.Jobs(fronts)
	for _, job := range jobs {
		if s, since := byLane[job.Lane], rules.ReadySince(job).Time(); s.OldestReady.IsZero() || since.Before(s.OldestReady) {
			s.OldestReady = since
		}
	}
	return all, err
}

func anyTakes(subscriptions []Subscription, kind string) bool {
	return slices.ContainsFunc(subscriptions, func(s Subscription) bool { return s.Takes(kind) })
}

// ErrorGroup is the dead jobs of a queue whose last errors differ only in ids, numbers and addresses.
type ErrorGroup struct {
	ID      int64 // for Filter.Group; the same in every queue and database
	Queue   string
	Jobs    int64
	Pattern string // the error's first line, with "#" for what varies
	Example int64  // the newest job in the group
	LastAt  time.Time
}

// ErrorGroups returns the largest groups among the dead jobs of filter.Queue and
// filter.Kind, largest first: up to filter.Limit, by default 100.
func (c *Client) ErrorGroups(ctx context.Context, filter Filter) ([]ErrorGroup, error) {
	if err := filter.check(); err != nil {
		return nil, err
	}
	return read(ctx, c, func(r store.Reader) ([]ErrorGroup, error) {
		lanes, lanesErr := lanesByID(filter.lanes(r))
		causes, err := r.Causes()
		if err = errors.Join(lanesErr, err); err != nil {
			return nil, err
		}
		sizes, members := map[ErrorGroup]int64{}, map[ErrorGroup][]store.Lane{}
		for _, cause := range causes {
			if lane, selected := lanes[cause.Lane]; selected {
				key := ErrorGroup{ID: cause.Cause, Queue: lane.Queue}
				sizes[key], members[key] = sizes[key]+cause.Jobs, append(members[key], lane)
			}
		}
		groups := make([]ErrorGroup, 0, len(sizes))
		for key := range sizes {
			groups = append(groups, key)
		}
		slices.SortFunc(groups, func(a, b ErrorGroup) int {
			return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.ID, b.ID))
		})
		groups = groups[:min(len(groups), cmp.Or(filter.Limit, 100))]
		for i, key := range groups {
			groups[i].Jobs = sizes[key]
			if err := groups[i].describe(r, members[key]); err != nil {
				return nil, err
			}
		}
		return groups, nil
	})
}

func (g *ErrorGroup) describe(r store.Reader, lanes []store.Lane) error {
	ids, err := r.Find(store.Query{Lanes: lanes, States: []State{Dead}, Cause: g.ID, Below: int64(store.Never), Reverse: true, Limit: 1})
	if err != nil {
		return err
	}
	failures, err := r.Failures(ids)
	if len(failures) > 0 {
		last := failures[len(failures)-1]
		g.Pattern, g.Example, g.LastAt = rules.ErrorPattern(last.Error), last.ID, last.At.Time()
	}
	return err
}
