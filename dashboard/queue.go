package dashboard

import (
	"net/url"

	"github.com/warren-queue/warren/jobs"
)

type queueData struct {
	queueRow
	Charts charts
	Fields []field
	Was    string // the fields' values, so that saving changes only those that were edited
}

func (v *visit) queue() error {
	q, err := v.client.QueueStats(v.ctx, v.Param("name"))
	if err != nil {
		return err
	}
	rows, err := v.queueRows([]jobs.QueueStats{q})
	if err != nil {
		return err
	}
	data, was := queueData{queueRow: rows[0], Fields: fields(q.Settings)}, url.Values{}
	for _, f := range data.Fields {
		was.Set(f.Name, f.Value)
	}
	data.Was = was.Encode()
	if data.Charts, err = v.charts(q.Name, backlogOf(q.Counts)); err != nil {
		return err
	}
	return v.show(view{template: "queue.html", Title: q.Name, Section: "overview", Live: true, Data: data})
}
