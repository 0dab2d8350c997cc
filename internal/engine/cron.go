package engine

import (
	"context"
	"fmt"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// tick enqueues the jobs of the schedules that are due. Enqueueing a tick and
// moving the schedule on are one transaction, so each tick happens once.
func (t *txn) tick() {
	e := t.engine
	names, err := t.DueSchedules(batchSize)
	if t.check(err); len(names) > 0 {
		t.needAlone()
	}
	work, stuck := 0, false
	for _, name := range names {
		s, err := t.schedule(name)
		if err != nil || t.err != nil {
			return
		}
		cron, err := rules.ParseCron(s.Spec, s.Zone)
		if err != nil { // this machine lacks the zone; another may have it
			stuck = true
			t.effects = append(t.effects, func() { e.trouble.once(e.consumers, "cannot run a schedule here", name, err) })
			continue
		}
		if work += t.fireDue(&s, cron) * (1 + len(s.Payload)/store.InlinePayload); work >= batchSize {
			t.unfinished = true // the other schedules are still due in the next transaction
			return
		}
	}
	_, e.nextTick, err = t.NextDue()
	if t.check(err); stuck {
		e.nextTick = store.Never // until the next pulse
	}
}

// fireDue enqueues a schedule's due ticks, moves it on, and returns how many there were.
func (t *txn) fireDue(s *store.Schedule, cron rules.Cron) int {
	ticks, next := cron.Ticks(s.Next.Time(), t.Now().Time(), s.CatchUp)
	for range ticks {
		if s.Overlap == store.OverlapSkip && t.isUnfinished(s.LastJob) {
			break
		}
		if _, err := t.fire(s); err != nil {
			e := t.engine
			t.effects = append(t.effects, func() { e.trouble.once(e.consumers, "a schedule's job was refused", s.Name, err) })
			break
		}
	}
	if s.Next = store.TimeOf(next); t.err == nil {
		t.wrote = true
		t.check(t.SaveSchedule(*s))
	}
	return ticks
}

func (t *txn) isUnfinished(id int64) bool {
	jobs := t.load([]int64{id})
	return len(jobs) == 1 && !jobs[0].State.Finished()
}

func (t *txn) fire(s *store.Schedule) (Placed, error) {
	placed, err := t.enqueue([]Draft{{Queue: s.Queue, Kind: s.Kind, Payload: s.Payload, Priority: s.Priority, Options: s.Options}})
	if err != nil {
		return Placed{}, err
	}
	t.flush()
	s.LastRun, s.LastJob = t.Now(), placed[0].ID()
	return placed[0], nil
}

func (t *txn) schedule(name string) (store.Schedule, error) {
	schedules, err := t.Schedules([]string{name})
	if t.check(err); len(schedules) == 0 {
		return store.Schedule{}, fmt.Errorf("schedule %q: %w", name, ErrNotFound)
	}
	return schedules[0], nil
}

// startSchedule sets the first tick after now.
func (t *txn) startSchedule(s *store.Schedule) error {
	cron, err := rules.ParseCron(s.Spec, s.Zone)
	if err == nil {
		s.Next = store.TimeOf(cron.Next(t.Now().Time()))
		t.engine.nextTick, t.ring = min(t.engine.nextTick, s.Next), true
	}
	return err
}

// SaveSchedule adds a schedule or changes one. Unless its times change it keeps
// its next tick, so that restarts never postpone it; and it stays paused if it was.
func (e *Engine) SaveSchedule(ctx context.Context, schedule store.Schedule) error {
	return e.change(ctx, func(t *txn) error {
		s := schedule
		old, missing := t.schedule(s.Name)
		s.Next, s.LastRun, s.LastJob = old.Next, old.LastRun, old.LastJob
		if missing != nil || old.Next != 0 && (old.Spec != s.Spec || old.Zone != s.Zone) {
			if err := t.startSchedule(&s); err != nil {
				return err
			}
		}
		t.ensureQueue(s.Queue)
		t.check(t.SaveSchedule(s))
		return nil
	})
}

// changeSchedule runs apply on a schedule that must exist.
func (e *Engine) changeSchedule(ctx context.Context, name string, apply func(*txn, *store.Schedule) error) error {
	return e.change(ctx, func(t *txn) error {
		s, err := t.schedule(name)
		if err == nil {
			err = apply(t, &s)
		}
		if err == nil {
			t.check(t.SaveSchedule(s))
		}
		return err
	})
}

// PauseSchedule stops a schedule's ticks, or starts them again from now.
func (e *Engine) PauseSchedule(ctx context.Context, name string, paused bool) error {
	return e.changeSchedule(ctx, name, func(t *txn, s *store.Schedule) error {
		if paused {
			s.Next = 0
		} else if s.Next == 0 {
			return t.startSchedule(s)
		}
		return nil
	})
}

// RunSchedule enqueues a schedule's job now, leaving its ticks as they are.
func (e *Engine) RunSchedule(ctx context.Context, name string) (Placed, error) {
	var placed Placed
	err := e.changeSchedule(ctx, name, func(t *txn, s *store.Schedule) (err error) {
		placed, err = t.fire(s)
		return err
	})
	if err != nil {
		return Placed{}, err
	}
	return placed, nil
}

// RemoveSchedule deletes a schedule. Its jobs stay.
func (e *Engine) RemoveSchedule(ctx context.Context, name string) error {
	return e.change(ctx, func(t *txn) error {
		_, err := t.schedule(name)
		if err == nil {
			t.check(t.DeleteSchedule(name))
		}
		return err
	})
}
