package engine

import (
	"cmp"
	"context"
	"errors"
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
	lastPass  store.Time
}

// shelf is the finished jobs of one state in one lane, under one retention.
type shelf struct {
	lane      int64
	state     store.State
	retention time.Duration
}

func (e *Engine) sweep(ctx context.Context) {
	s := sweeper{Engine: e, lastPass: store.Never}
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
	if err != nil {
		return err
	}
	errs := []error{s.followClock(ctx, now)}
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
				notBefore[shelf], err = s.clear(ctx, shelf, now)
				errs = append(errs, err)
			}
		}
	}
	s.notBefore = notBefore
	if minute := minuteOf(now); minute != s.minute {
		s.minute = minute
		errs = append(errs, s.submit(ctx, &request{apply: saveHistory(true), alone: true}))
	}
	return errors.Join(errs...)
}

// clear deletes a shelf's jobs that are past their retention, and says when to look again.
func (s *sweeper) clear(ctx context.Context, shelf shelf, now store.Time) (next store.Time, err error) {
	next = now.Add(min(shelf.retention, time.Hour))
	var fruitless time.Duration
	var found search
	for above, limit, more := int64(0), 1, true; more && err == nil; limit = batchSize {
		if len(found.old) == 0 { // a reader looks until there is something for the writer to do
			start := time.Now()
			err = s.store.Read(ctx, func(r store.Reader) (err error) {
				found, err = shelf.search(r, above, limit, now)
				return err
			})
			fruitless += time.Since(start) * time.Duration(btoi(len(found.old) == 0))
		}
		if len(found.old) > 0 && err == nil {
			retired := new(search) // the writer may still fill it in after an error
			err = s.submit(ctx, &request{alone: true, apply: func(t *txn) error {
				*retired = t.retire(shelf, above, now)
				return nil
			}})
			if err == nil {
				found = *retired
			}
		}
		above, more, next = found.last, found.more, min(next, found.next)
	}
	if err != nil {
		return 0, err
	}
	return max(next, now.Add(50*fruitless)), nil // searching in vain takes at most 2% of a core
}

// search is what one batch of a shelf holds.
type search struct {
	old  []*store.Job // past their retention, and needed by no dependent
	last int64        // the highest id looked at
	more bool         // a later batch may hold old jobs too
	next store.Time   // when a job that is kept may become old
}

// search reads one batch. Finished jobs are kept in id order, which saves every
// ack an index. A job finishes after it is created, so the search can stop at
// the first one that was created after the cutoff.
func (s shelf) search(r store.Reader, above int64, limit int, now store.Time) (search, error) {
	jobs, err := r.Finished(s.lane, s.state, above, limit)
	found := search{more: len(jobs) == limit, next: store.Never}
	for _, job := range jobs {
		wrongClock := job.Created > r.Now() // which says nothing of the jobs after it
		found.last, found.more = job.ID, found.more && (now.Sub(job.Created) >= s.retention || wrongClock)
		if now.Sub(job.At) >= s.retention {
			found.old = append(found.old, job)
		} else {
			found.next = min(found.next, job.Created.Add(s.retention))
		}
	}
	keep, neededErr := needed(r, idsOf(found.old))
	if len(keep) > 0 {
		found.old = slices.DeleteFunc(found.old, func(job *store.Job) bool { return keep[job.ID] })
		found.next = min(found.next, now.Add(time.Minute))
	}
	return found, errors.Join(err, neededErr)
}

// retire deletes the old jobs in one batch of a shelf.
func (t *txn) retire(shelf shelf, above int64, now store.Time) search {
	t.needAlone()
	t.flush()
	found, err := shelf.search(t, above, batchSize, now)
	t.check(err)
	t.remove(found.old)
	return found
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
