package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-queue/warren/jobs"
)

const (
	queuesPerPage = 50
	maxWarnings   = 5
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
