package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// sweeper does the slow upkeep: retention, expiry, deleted queues and history.
// It searches with readers, and takes the writer's time only to change what it found.
type sweeper struct {
	*Engine
	notBefore map[shelf]store.Time
	minute    store.Time
}

// shelf is the finished jobs of one state in one lane, under one retention.
type shelf struct {
	lane      int64
	state     store.State
	retention time.Duration
}

func (e *Engine) sweep(ctx context.Context) {
	s := sweeper{Engine: e}
	for wait := pulseInterval; ; wait = time.Second {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			if err := s.pass(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrBusy) {
				e.mu.Lock()
				e.trouble.once(e.consumers, "cannot remove old jobs", "", err)
				e.mu.Unlock()
			}
		}
	}
}

func (s *sweeper) pass(ctx context.Context) error {
	var now store.Time
	var queues []store.Queue
	var lanes []store.Lane
	err := s.store.Read(ctx, func(r store.Reader) (err error) {
		if queues, err = r.Queues(nil); err == nil {
			lanes, err = r.Lanes(nil)
		}
		now = r.Now()
		return err
	})
	errs := []error{err}
	settings := make(map[string]store.QueueSettings, len(queues))
	for _, q := range queues {
		if settings[q.Name] = q.QueueSettings; q.DeleteBelow != 0 {
			errs = append(errs, s.finishDeleting(ctx, q.Name))
		}
	}
	notBefore := map[shelf]store.Time{}
	for _, lane := range lanes {
		q := settings[lane.Queue]
		if q.TTL > 0 && lane.Counts[store.Ready] > 0 {
			errs = append(errs, s.expire(ctx, lane.ID, q.TTL))
		}
		retention := cmp.Or(q.Retention, rules.DefaultRetention)
		for _, shelf := range []shelf{{lane.ID, store.Done, retention}, {lane.ID, store.Cancelled, retention}, {lane.ID, store.Dead, q.DeadRetention}} {
			if shelf.retention == 0 || lane.Counts[shelf.state] == 0 {
				continue
			}
			if notBefore[shelf] = s.notBefore[shelf]; notBefore[shelf] <= now {
				notBefore[shelf], err = s.clear(ctx, shelf, lane, now)
				errs = append(errs, err)
			}
		}
	}
	s.notBefore = notBefore
	if minute := minuteOf(now); err == nil && minute != s.minute {
		s.minute = minute
		errs = append(errs, s.submit(ctx, &request{apply: saveHistory(true), alone: true}))
	}
	return errors.Join(errs...)
}

// clear deletes a shelf's jobs that are past their retention, and says when to look again.
//
// Finished jobs are kept in id order, which saves every ack an index. A job
// finishes after it is created, so the search can stop at the first one that
// was created after the cutoff.
func (s *sweeper) clear(ctx context.Context, shelf shelf, lane store.Lane, now store.Time) (next store.Time, err error) {
	query := store.Query{Lanes: []store.Lane{lane}, States: []store.State{shelf.state}, Below: math.MaxInt64, Limit: 1}
	next = now.Add(min(shelf.retention, time.Hour))
	var fruitless time.Duration
	for more := true; more && err == nil; query.Limit = batchSize {
		start := time.Now()
		var old []int64
		err = s.store.Read(ctx, func(r store.Reader) error {
			ids, err := r.Find(query)
			if err != nil {
				return err
			}
			jobs, err := r.Jobs(ids)
			more = len(ids) == query.Limit
			for _, job := range jobs {
				query.Above, more = job.ID, more && now.Sub(job.Created) >= shelf.retention
				if now.Sub(job.At) >= shelf.retention {
					old = append(old, job.ID)
				} else {
					next = min(next, job.Created.Add(shelf.retention))
				}
			}
			keep, neededErr := needed(r, old)
			if old = slices.DeleteFunc(old, func(id int64) bool { return keep[id] }); len(keep) > 0 {
				next = min(next, now.Add(time.Minute))
			}
			return errors.Join(err, neededErr)
		})
		if len(old) == 0 {
			fruitless += time.Since(start)
		} else if err == nil {
			err = s.submit(ctx, &request{alone: true, apply: func(t *txn) error { t.retire(old, shelf); return nil }})
		}
	}
	if err != nil {
		return 0, err
	}
	return max(next, now.Add(50*fruitless)), nil // searching in vain takes at most 2% of a core
}

// retire deletes those of the jobs that are still past their retention.
func (t *txn) retire(ids []int64, shelf shelf) {
	t.needAlone()
	jobs := t.load(ids)
	keep, err := needed(t, ids)
	t.check(err)
	t.remove(slices.DeleteFunc(jobs, func(job *store.Job) bool {
		return job.State != shelf.state || t.Now().Sub(job.At) < shelf.retention || keep[job.ID]
	}))
}

// expire kills the ready jobs at the front of a lane that have outlived ttl.
// A claim checks too, so one that is missed here still never runs.
func (s *sweeper) expire(ctx context.Context, lane int64, ttl time.Duration) error {
	var fronts []*store.Job
	err := s.store.Read(ctx, func(r store.Reader) error {
		ids, err := r.Fronts(lane)
		if err == nil {
			fronts, err = r.Jobs(ids)
		}
		fronts = slices.DeleteFunc(fronts, func(job *store.Job) bool { return !rules.Expired(job, ttl, r.Now()) })
		return err
	})
	for _, front := range fronts {
		for expired := batchSize; err == nil && expired == batchSize; {
			err = s.change(ctx, func(t *txn) error {
				expired = 0
				ids, err := t.Front(lane, front.Priority, batchSize)
				t.check(err)
				for _, job := range t.load(ids) {
					if q := t.lane(lane).queue; rules.Expired(job, q.TTL, t.Now()) {
						t.expire(job, q)
						expired++
					}
				}
				t.followEndings()
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return err
}
