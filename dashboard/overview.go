package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

const (
	queuesPerPage = 50
	maxWarnings   = 5
	// paceWindow is how many whole minutes before this one the pace of a queue is taken over.
	paceWindow = 3 * time.Minute
)

type overviewData struct {
	Counts       jobs.Counts
	Charts       charts
	Warnings     []jobs.QueueStats
	MoreWarnings int
	Queues       []queueRow
	Total        int
	Next         string // the name that the next page of queues starts at
}

func (v *visit) overview() error {
	all, err := v.client.Stats(v.ctx)
	if err != nil {
		return err
	}
	data := overviewData{Total: len(all)}
	var listed []jobs.QueueStats
	for _, q := range all {
		if data.Counts.Add(q.Counts); q.Unserved > 0 {
			data.Warnings = append(data.Warnings, q)
		}
		if q.Name >= v.Param("from") && strings.Contains(fold(q.Name), fold(v.Param("q"))) {
			listed = append(listed, q)
		}
	}
	slices.SortStableFunc(data.Warnings, func(a, b jobs.QueueStats) int { return cmp.Compare(b.Unserved, a.Unserved) })
	if len(data.Warnings) > maxWarnings {
		data.Warnings, data.MoreWarnings = data.Warnings[:maxWarnings], len(data.Warnings)-maxWarnings
	}
	slices.SortFunc(listed, func(a, b jobs.QueueStats) int { return cmp.Compare(a.Name, b.Name) })
	if len(listed) > queuesPerPage {
		listed, data.Next = listed[:queuesPerPage], listed[queuesPerPage].Name
	}
	if data.Queues, err = v.queueRows(listed); err != nil {
		return err
	}
	if data.Charts, err = v.charts("", backlogOf(data.Counts)); err != nil {
		return err
	}
	return v.show(view{template: "overview.html", Title: "Overview", Section: "overview", Live: true, Data: data})
}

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
	rows := make([]queueRow, len(queues))
	for i, q := range queues {
		rows[i] = newQueueRow(q, history[q.Name], v.now)
	}
	return rows, err
}

func newQueueRow(q jobs.QueueStats, recent []jobs.Activity, now time.Time) queueRow {
	row, backlog := queueRow{QueueStats: q}, backlogOf(q.Counts)
	if !q.OldestReady.IsZero() {
		row.Oldest = seconds(now.Sub(q.OldestReady))
	}
	if len(recent) > 0 {
		before := recent[0].Backlog
		row.Growing = backlog > before+before/10+10 // more than a steady queue's jitter
	}
	switch rate := pace(recent, now); {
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

// pace returns how many jobs a queue has lately finished each second.
func pace(recent []jobs.Activity, now time.Time) float64 {
	for len(recent) > 0 && recent[0].Done == 0 {
		recent = recent[1:]
	}
	if len(recent) > 1 && now.Sub(recent[1].Minute) > 5*time.Second {
		recent = recent[1:] // the work may have begun late in that minute
	}
	if len(recent) == 0 {
		return 0
	}
	var done int64
	for _, minute := range recent {
		done += minute.Done
	}
	return float64(done) / max(now.Sub(recent[0].Minute).Seconds(), 1)
}
