package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Cron says when a schedule fires.
type Cron struct {
	// Spec is five cron fields, six with seconds first, or a descriptor such as "@daily" or "@every 90s".
	Spec string
	// Zone is a name such as "Europe/Paris". The default is UTC. When clocks
	// change, a spec for fixed hours still fires once, and an hourly one every real hour.
	// A program that runs where there is no zone database must import time/tzdata.
	Zone string
	// CatchUp is the most jobs to enqueue for the ticks that were missed while
	// no worker ran, up to 1,000. The default is 1; NoCatchUp drops them.
	CatchUp int
	// Overlap says what a tick does while the last one's job is unfinished. The default is OverlapAllow.
	Overlap Overlap
}

// NoCatchUp is the Cron.CatchUp that drops missed ticks.
const NoCatchUp = -1

// Overlap says what a tick does when the schedule's last job is unfinished.
type Overlap = store.Overlap

// The choices for an overlapping tick.
const (
	OverlapAllow = store.OverlapAllow // enqueue it anyway
	OverlapSkip  = store.OverlapSkip  // drop it
	OverlapWait  = store.OverlapWait  // enqueue it to run after the last one
)

// Next returns the first time after t at which the schedule fires, in its zone.
func (c Cron) Next(t time.Time) (time.Time, error) {
	cron, err := rules.ParseCron(c.Spec, c.Zone)
	if err != nil {
		return time.Time{}, err
	}
	return cron.Next(t), nil
}

func (c Cron) check() error {
	if c.CatchUp < NoCatchUp || c.CatchUp > rules.MaxCatchUp {
		return rules.Invalid("the catch-up is %d, and must be none or up to %d", c.CatchUp, rules.MaxCatchUp)
	}
	if c.Overlap != "" && c.Overlap != OverlapAllow && c.Overlap != OverlapSkip && c.Overlap != OverlapWait {
		return rules.Invalid("unknown overlap %.64q: use allow, skip or wait", c.Overlap)
	}
	_, err := rules.ParseCron(c.Spec, c.Zone)
	return err
}

// Schedule stores a schedule that enqueues this job at each tick, exactly once
// however many workers run. Call it at every start: it replaces the schedule of
// that name, which keeps its next tick unless its times change, and stays paused if it was.
func (k Kind[T]) Schedule(ctx context.Context, client *Client, name string, cron Cron, args T, options ...Option) error {
	s := k.defaults.with(options)
	s.check(cmp.Or(rules.CheckName("schedule name", name), cron.check()))
	if s.tx != nil || s.delay != 0 || !s.at.IsZero() || len(s.after) > 0 || s.uniqueWhileKept {
		s.check(rules.Invalid("a scheduled job cannot have InTx, In, At, Debounce, After or UniqueWhileKept"))
	}
	if cron.Overlap == OverlapWait && s.stored.OrderKey == "" {
		s.stored.OrderKey = rules.Cut("cron:"+name, MaxName)
	}
	drafts, err := k.drafts([]T{args}, &s, nil)
	if err == nil { // the missed ticks are enqueued in one transaction
		err = rules.CheckSize("payload times the catch-up", len(drafts[0].Payload)*max(1, cron.CatchUp), MaxPayload)
	}
	if err == nil {
		d := drafts[0]
		err = client.engine.SaveSchedule(ctx, store.Schedule{
			Name: name, Spec: cron.Spec, Zone: cron.Zone, CatchUp: max(0, cmp.Or(cron.CatchUp, 1)), Overlap: cmp.Or(cron.Overlap, OverlapAllow),
			Queue: d.Queue, Kind: d.Kind, Priority: d.Priority, Options: d.Options, Payload: d.Payload,
		})
	}
	if err != nil {
		return fmt.Errorf("schedule %.64q: %w", name, err)
	}
	return nil
}

// ScheduleInfo is a stored schedule.
type ScheduleInfo struct {
	Name string
	Cron
	Queue, Kind string
	Payload     []byte
	Paused      bool
	NextRun     time.Time // zero while paused
	LastRun     time.Time // zero if it has never fired
	LastJob     int64
}

// Schedules returns every schedule, in name order.
func (c *Client) Schedules(ctx context.Context) ([]ScheduleInfo, error) {
	stored, err := read(ctx, c, func(r store.Reader) ([]store.Schedule, error) { return r.Schedules(nil) })
	schedules := make([]ScheduleInfo, len(stored))
	for i, s := range stored {
		schedules[i] = ScheduleInfo{
			Name: s.Name, Cron: Cron{Spec: s.Spec, Zone: s.Zone, CatchUp: cmp.Or(s.CatchUp, NoCatchUp), Overlap: s.Overlap},
			Queue: s.Queue, Kind: s.Kind, Payload: s.Payload, Paused: s.Next == 0, NextRun: s.Next.Time(), LastRun: s.LastRun.Time(), LastJob: s.LastJob,
		}
	}
	return schedules, err
}

// PauseSchedule stops a schedule's ticks.
func (c *Client) PauseSchedule(ctx context.Context, name string) error {
	return withName("schedule name", name, func() error { return c.engine.PauseSchedule(ctx, name, true) })
}

// ResumeSchedule starts a paused schedule from now; the ticks in between are not missed ones.
func (c *Client) ResumeSchedule(ctx context.Context, name string) error {
	return withName("schedule name", name, func() error { return c.engine.PauseSchedule(ctx, name, false) })
}

// RemoveSchedule deletes a schedule. The jobs that it has enqueued stay.
func (c *Client) RemoveSchedule(ctx context.Context, name string) error {
	return withName("schedule name", name, func() error { return c.engine.RemoveSchedule(ctx, name) })
}

// RunSchedule enqueues a schedule's job now, paused or not, and leaves its ticks as they are.
func (c *Client) RunSchedule(ctx context.Context, name string) (Receipt, error) {
	if err := rules.CheckName("schedule name", name); err != nil {
		return Receipt{}, err
	}
	placed, err := c.engine.RunSchedule(ctx, name)
	if err != nil {
		return Receipt{}, err
	}
	return receiptOf(placed), nil
}

func withName(what, name string, do func() error) error {
	if err := rules.CheckName(what, name); err != nil {
		return err
	}
	return do()
}
