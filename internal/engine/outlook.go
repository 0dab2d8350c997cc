package engine

import (
	"errors"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Outlook says what lies ahead of a consumer, for tests that skip the waits.
type Outlook struct {
	Next    store.Time // when something next happens; not after now if it is happening
	Waiting bool       // a job that the consumer takes is waiting only for time to pass
}

// OutlookOf returns a consumer's outlook at a time.
func OutlookOf(r store.Reader, c store.Consumer, now store.Time) (Outlook, error) {
	due, tick, dueErr := r.NextDue()
	postponed, gatesErr := r.GatesUnder(endedPrefix)
	if err := errors.Join(dueErr, gatesErr); err != nil || len(postponed) > 0 {
		return Outlook{Next: now}, err
	}
	o := Outlook{Next: min(due, tick)}
	for _, s := range c.Subscriptions {
		queues, queuesErr := r.Queues([]string{s.Queue})
		lanes, lanesErr := r.Lanes([]string{s.Queue})
		if err := errors.Join(queuesErr, lanesErr); err != nil {
			return o, err
		}
		for _, l := range lanes {
			if s.Takes(l.Kind) {
				o.add(queues[0], l.Counts, now)
			}
		}
	}
	return o, nil
}

func (o *Outlook) add(q store.Queue, counts store.Counts, now store.Time) {
	if counts[store.Running] > 0 {
		o.Next = now
	}
	if q.Paused {
		return
	}
	o.Waiting = o.Waiting || counts[store.Scheduled]+counts[store.Ready] > 0
	if counts[store.Ready] == 0 {
		return
	}
	start := now
	if q.Rate > 0 {
		if ok, next := rules.Pace(q.Rate, q.RatePeriod, q.PacedTo, now); !ok {
			start = next
		}
	}
	o.Next = min(o.Next, start)
}
