package dashboard

import (
	"slices"
	"sync"
	"time"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// paceWindow is how many whole minutes before this one the pace of a queue is taken over.
const paceWindow = 3 * time.Minute

func backlogOf(counts jobs.Counts) int64 { return counts[jobs.Ready] + counts[jobs.Blocked] }

// queueRow is a queue with what its recent activity says of it.
type queueRow struct {
	jobs.QueueStats
	Oldest  string // how long the oldest ready job has waited
	Drain   string // how long the backlog would take if nothing more arrived
	Growing bool
}

func (v *visit) queueRows(queues []jobs.QueueStats) ([]queueRow, error) {
	var waiting []string
	for _, q := range queues {
		if backlogOf(q.Counts) > 0 {
			waiting = append(waiting, q.Name)
		}
	}
	history, err := v.client.History(v.ctx, v.now.Add(-paceWindow), waiting...)
	if err != nil {
		return nil, err
	}
	workers := sync.OnceValues(func() ([]jobs.WorkerInfo, error) { return v.client.Workers(v.ctx) })
	rows := make([]queueRow, len(queues))
	for i, q := range queues {
		p := recentPace(history[q.Name], v.now)
		if p.done > 0 && q.Counts[jobs.Done] >= p.done && v.now.Sub(p.since) < 2*time.Minute { // a part of a minute matters
			began, err := v.workBegan(q.Name, workers)
			if err != nil {
				return nil, err
			}
			if began.After(p.since) {
				p.since = began
			}
		}
		rows[i] = newQueueRow(q, history[q.Name], p, v.now)
	}
	return rows, nil
}

func newQueueRow(q jobs.QueueStats, recent []jobs.Activity, p pace, now time.Time) queueRow {
	row, backlog := queueRow{QueueStats: q}, backlogOf(q.Counts)
	if !q.OldestReady.IsZero() {
		row.Oldest = seconds(now.Sub(q.OldestReady))
	}
	if len(recent) > 0 {
		before := recent[0].Backlog
		row.Growing = backlog > before+before/10+10 // more than a steady queue's jitter
	}
	switch rate := p.perSecond(now); {
	case backlog == 0:
	case rate == 0 || q.Paused || q.Consumers == 0:
		row.Drain = "not draining"
	default:
		const longest = 1000 * 24 * time.Hour
		row.Drain = seconds(time.Duration(min(float64(backlog)/rate, longest.Seconds())) * time.Second)
	}
	return row
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return "<1s"
	}
	return human.Roughly(d)
}

// pace is how many jobs a queue has finished since some time.
type pace struct {
	done  int64
	since time.Time
}

// recentPace is as exact as whole minutes allow.
func recentPace(recent []jobs.Activity, now time.Time) (p pace) {
	for len(recent) > 0 && recent[0].Done == 0 {
		recent = recent[1:]
	}
	if len(recent) > 1 && now.Sub(recent[1].Minute) > 5*time.Second {
		recent = recent[1:] // the work may have begun late in that minute
	}
	for _, minute := range slices.Backward(recent) {
		p = pace{p.done + minute.Done, minute.Minute}
	}
	return p
}

func (p pace) perSecond(now time.Time) float64 {
	return float64(p.done) / max(now.Sub(p.since).Seconds(), 1)
}

// workBegan returns when a queue that still has all its done jobs began to work: no sooner than
// the oldest of them was enqueued, or than its oldest worker started if that was there to run it.
func (v *visit) workBegan(queue string, workers func() ([]jobs.WorkerInfo, error)) (time.Time, error) {
	page, err := v.client.Page(v.ctx, jobs.Filter{Queue: queue, States: []jobs.State{jobs.Done}, Limit: 1})
	if err != nil || len(page.Jobs) == 0 {
		return time.Time{}, err
	}
	first := page.Jobs[0]
	all, err := workers()
	i := slices.IndexFunc(all, func(w jobs.WorkerInfo) bool {
		return slices.ContainsFunc(w.Subscriptions, func(s jobs.Subscription) bool { return s.Queue == queue })
	})
	if i >= 0 && all[i].StartedAt.After(first.CreatedAt) && !all[i].StartedAt.After(first.FinishedAt) {
		return all[i].StartedAt, nil
	}
	return first.CreatedAt, err
}
