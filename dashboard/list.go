package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-queue/warren/jobs"
)

const (
	jobsPerPage = 50
	// searchTime leaves a search the rest of a second to show what it found.
	searchTime = 600 * time.Millisecond
)

// filter reads the parameters that select jobs.
func (v *visit) filter() (jobs.Filter, error) {
	f := jobs.Filter{Queue: v.Param("queue"), Kind: v.Param("kind"), Text: v.Param("q")}
	for _, name := range v.params["state"] {
		var state jobs.State
		if err := state.UnmarshalText([]byte(name)); err != nil {
			v.refuse("%.200v", err)
		} else if name != "" {
			f.States = append(f.States, state)
		}
	}
	if len(f.Text) > jobs.MaxName {
		v.refuse("the search text is %d bytes, over the limit of %d", len(f.Text), jobs.MaxName)
	}
	var err error
	f.Group, err = v.group()
	return f, cmp.Or(v.bad, err)
}

type listData struct {
	jobs.Page
	Rows          []jobRow
	Counts        jobs.Counts // in the chosen queue and kind
	Queues, Kinds []string
	Verbs         []verb // those that apply to all that match
	Exact         int64  // the id that the search text spells, if that is a number
}

type jobRow struct {
	*jobs.Record
	Preview, Error string
	Event          string // what happened, or is due, at At
	At             time.Time
}

func (v *visit) jobList() error {
	f, err := v.filter()
	f.After, f.Newest, f.Limit = v.number("after"), v.Param("order") != "oldest", jobsPerPage
	if err = cmp.Or(err, v.bad); err != nil {
		return err
	}
	var data listData
	if data.Page, err = v.find(f); err != nil {
		return err
	}
	for _, job := range data.Jobs {
		data.Rows = append(data.Rows, newJobRow(job))
	}
	if id, err := strconv.ParseInt(strings.TrimPrefix(f.Text, "#"), 10, 64); err == nil && id > 0 {
		data.Exact = id
	}
	queues, err := v.client.Stats(v.ctx)
	if err != nil {
		return err
	}
	data.describe(queues, f)
	if f.Text == "" || !v.Redacts() {
		data.Verbs = verbsFor(f, data.Counts)
	}
	return v.show(view{template: "jobs.html", Title: "Jobs", Section: "jobs", Data: data})
}

// describe fills in the filter's choices and counts.
func (d *listData) describe(queues []jobs.QueueStats, f jobs.Filter) {
	kinds := map[string]bool{}
	for _, q := range queues {
		if d.Queues = append(d.Queues, q.Name); f.Queue != "" && f.Queue != q.Name {
			continue
		}
		for kind, counts := range q.Kinds {
			if kinds[kind] = true; f.Kind == "" || f.Kind == kind {
				d.Counts.Add(counts)
			}
		}
	}
	if f.Queue != "" && !slices.Contains(d.Queues, f.Queue) {
		d.Queues = append(d.Queues, f.Queue)
	}
	if f.Kind != "" {
		kinds[f.Kind] = true
	}
	d.Kinds = slices.Sorted(maps.Keys(kinds))
}

func newJobRow(job *jobs.Record) jobRow {
	row := jobRow{Record: job, Preview: preview(string(job.Payload)), Error: firstLine(job.LastError()), Event: "due", At: job.RunAt}
	switch {
	case job.State.Finished():
		row.Event, row.At = "finished", job.FinishedAt
	case job.State == jobs.Running:
		row.Event, row.At = "started", job.StartedAt
	}
	return row
}

// find returns a page of redacted jobs.
func (v *visit) find(f jobs.Filter) (jobs.Page, error) {
	if f.Text != "" && v.Redacts() {
		return v.searchRedacted(f)
	}
	page, err := v.client.Page(v.ctx, f)
	for _, job := range page.Jobs {
		v.redactJob(job)
	}
	return page, err
}

// searchRedacted looks through jobs as they are shown. The database never sees
// the text, since what it matched, or how long it took, would give hidden text away.
func (v *visit) searchRedacted(f jobs.Filter) (page jobs.Page, err error) {
	text := fold(f.Text)
	f.Text, f.Limit = "", 0
	for job, err := range v.client.List(v.ctx, f) {
		if err != nil {
			return page, err
		}
		v.redactJob(job)
		if strings.Contains(fold(string(job.Payload)), text) ||
			slices.ContainsFunc(job.Failures, func(f jobs.Failure) bool { return strings.Contains(fold(f.Error), text) }) {
			job.Payload, job.Result = slices.Clone(job.Payload[:min(len(job.Payload), 2<<10)]), nil
			page.Jobs = append(page.Jobs, job)
		}
		if full := len(page.Jobs) == jobsPerPage; full || time.Since(v.now) > searchTime {
			page.Next, page.OutOfTime = job.ID, !full
			break
		}
	}
	return page, nil
}

func fold(text string) string { return strings.ToLower(text) }
