package engine

import (
	"time"

	"github.com/warren-queue/warren/store"
)

// historyKept covers the longest chart.
const historyKept = 25 * time.Hour

// tally is activity by queue. It is saved about once a second, so that
// history costs a commit no page of its own.
type tally map[string]*store.Sample

func (t *tally) of(queue string) *store.Sample {
	sample := (*t)[queue]
	if sample == nil {
		if *t == nil {
			*t = tally{}
		}
		sample = &store.Sample{Queue: queue}
		(*t)[queue] = sample
	}
	return sample
}

func (t *tally) add(other tally) {
	for queue, sample := range other {
		t.of(queue).Add(*sample)
	}
}

func minuteOf(t store.Time) store.Time { return t - t%store.Time(time.Minute.Microseconds()) }

// saveHistory writes the tally. With everyQueue it also samples the backlog of queues that were idle.
func saveHistory(everyQueue bool) func(*txn) error {
	return func(t *txn) error {
		e := t.engine
		t.needAlone()
		var saved tally
		e.mu.Lock()
		if !t.savedHistory {
			saved.add(e.tally)
		}
		e.mu.Unlock()
		if t.savedHistory = true; len(saved) == 0 && !everyQueue || t.err != nil {
			return nil
		}
		t.flush()
		lanes, err := t.Lanes(nil)
		t.check(err)
		var samples tally
		all := samples.of("")
		for _, lane := range lanes {
			backlog := lane.Counts[store.Ready] + lane.Counts[store.Blocked]
			if all.Backlog += backlog; saved[lane.Queue] != nil || everyQueue && backlog > 0 {
				samples.of(lane.Queue).Backlog += backlog
			}
		}
		var rows []store.Sample
		for queue, activity := range saved {
			if all.Add(*activity); samples[queue] != nil {
				samples[queue].Add(*activity)
			}
		}
		for _, sample := range samples {
			rows = append(rows, *sample) // the all-time total
			sample.Minute = minuteOf(t.Now())
			rows = append(rows, *sample)
		}
		t.check(t.AddHistory(rows))
		if everyQueue {
			t.check(t.TrimHistory(t.Now().Add(-historyKept)))
		}
		t.effects = append(t.effects, func() { e.tally.subtract(saved) })
		return nil
	}
}

// subtract leaves what joined transactions have added meanwhile.
func (t tally) subtract(saved tally) {
	for queue, s := range saved {
		left := t[queue]
		left.Add(store.Sample{Enqueued: -s.Enqueued, Started: -s.Started, Done: -s.Done, Failed: -s.Failed, WaitedMS: -s.WaitedMS})
		if *left == (store.Sample{Queue: queue}) {
			delete(t, queue)
		}
	}
}
