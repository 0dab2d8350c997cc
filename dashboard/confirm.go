package dashboard

import (
	"context"
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// question asks before something is done.
type question struct {
	Ask, Effect string
	Button      string // empty if there is nothing to do
	Action      string
	IDs         []int64
	Filter      jobs.Filter
	Error       string // that of a job in Filter.Group
	Partial     bool   // a search ran out of time, and more jobs may match
	Spread      bool
	Harmless    bool
}

func (v *visit) confirm() error {
	if !v.CanAct {
		return errReadOnly
	}
	action, name := v.Param("action"), v.Param("name")
	q := question{Action: v.To("do/"+action, "action", "")}
	var err error
	switch action {
	case "delete-queue":
		var stats jobs.QueueStats
		stats, err = v.client.QueueStats(v.ctx, name)
		q.Ask, q.Button = fmt.Sprintf("Delete the queue %s and its %s?", name, human.Count(stats.Counts.Total(), "job")), "Delete queue"
		q.Effect = "Its settings, its bindings and all its jobs go, running and dead ones too. This cannot be undone."
	case "delete-exchange":
		q.Ask, q.Button = fmt.Sprintf("Delete the exchange %s?", name), "Delete exchange"
		q.Effect = "Its bindings go, and publishing to it fails. Queues and jobs stay."
	case "remove-schedule":
		q.Ask, q.Button = fmt.Sprintf("Remove the schedule %s?", name), "Remove schedule"
		q.Effect = "The jobs that it has enqueued stay. A program that declares it adds it again when it starts."
	default:
		i := slices.IndexFunc(verbs, func(b verb) bool { return b.Name == action })
		if i < 0 {
			return invalid("unknown action %.64q", action)
		}
		err = verbs[i].ask(v, &q)
	}
	if err != nil {
		return err
	}
	return v.show(view{template: "confirm.html", Title: "Confirm", Data: q})
}

func (b verb) ask(v *visit, q *question) (err error) {
	if q.IDs, q.Filter, err = v.selection(); err != nil {
		return err
	}
	count := int64(len(q.IDs))
	if count == 0 {
		if count, q.Partial, err = b.count(v, q.Filter); err != nil {
			return err
		}
		// The action stops at this count, however many jobs match by then.
		q.Action, q.Spread = v.To("do/"+b.Name, "action", "", "count", count), b.Name == retry.Name && count > 1
		if b.Name == retry.Name && len(q.Filter.States) == 0 {
			q.Filter.States = []jobs.State{jobs.Dead}
		}
	}
	if f := q.Filter; f.Group != 0 {
		f.Text, f.Limit, f.Newest = "", 1, true
		newest, err := v.find(f)
		if err != nil {
			return err
		}
		for _, job := range newest.Jobs {
			q.Error = firstLine(job.LastError())
		}
	}
	q.Ask, q.Effect, q.Harmless = "No job to "+b.Name, b.effect, b.Name == retry.Name
	if count > 0 {
		q.Button = b.Label + " " + human.Count(count, "job")
		q.Ask = q.Button + "?"
	}
	return nil
}

func (b verb) count(v *visit, f jobs.Filter) (count int64, partial bool, err error) {
	ctx := v.ctx
	if f.Text != "" && v.Param("thorough") == "" {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, searchTime)
		defer stop()
	}
	report, err := b.all(v.client, ctx, f, jobs.DryRun())
	if err != nil && ctx.Err() != nil && v.ctx.Err() == nil {
		return report.Changed, true, nil
	}
	return report.Changed, false, err
}
