package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

const noQueues = "There are no queues yet. Add a job with 'warren enqueue QUEUE PAYLOAD'."

func statsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stats [QUEUE...]",
		Short: "Count each queue's jobs by state",
		Long: `Count each queue's jobs by state. The note says how long the oldest ready job has
waited, and whether the queue is paused or has no worker.`,
		Example: `  warren stats
  warren stats welcome --json | jq .ready`,
		ValidArgsFunction: a.complete(queueNames),
		RunE:              a.withClient(a.printQueues(statsListing)),
	}
}

// printQueues returns a command that prints the queues that it is given, or all.
func (a *app) printQueues(as listing[jobs.QueueStats]) func(context.Context, *jobs.Client, []string) error {
	return func(ctx context.Context, client *jobs.Client, names []string) (err error) {
		queues := make([]jobs.QueueStats, len(names))
		if len(names) == 0 {
			queues, err = client.Stats(ctx)
		}
		for i := 0; i < len(names) && err == nil; i++ {
			queues[i], err = client.QueueStats(ctx, names[i])
		}
		if err != nil {
			return err
		}
		return as.print(a, queues)
	}
}

type statsJSON struct {
	Queue         string `json:"queue"`
	Scheduled     int64  `json:"scheduled"`
	Blocked       int64  `json:"blocked"`
	Ready         int64  `json:"ready"`
	Running       int64  `json:"running"`
	Done          int64  `json:"done"`
	Dead          int64  `json:"dead"`
	Cancelled     int64  `json:"cancelled"`
	Workers       int    `json:"workers"`
	Paused        bool   `json:"paused"`
	OldestReadyAt string `json:"oldest_ready_at,omitempty"`
}

var statsListing = listing[jobs.QueueStats]{
	columns: slices.Concat(
		[]column{words("QUEUE")},
		mapped(jobs.States(), func(state jobs.State) column { return number(strings.ToUpper(state.String())) }),
		[]column{number("WORKERS"), words("NOTE")},
	),
	row: func(q jobs.QueueStats) []string {
		counts := mapped(jobs.States(), func(state jobs.State) string { return comma(q.Counts[state]) })
		return slices.Concat([]string{q.Name}, counts, []string{comma(q.Consumers), queueNote(q)})
	},
	json: func(q jobs.QueueStats) any {
		n := q.Counts
		return statsJSON{
			Queue: q.Name, Scheduled: n[jobs.Scheduled], Blocked: n[jobs.Blocked], Ready: n[jobs.Ready], Running: n[jobs.Running],
			Done: n[jobs.Done], Dead: n[jobs.Dead], Cancelled: n[jobs.Cancelled], Workers: q.Consumers, Paused: q.Paused, OldestReadyAt: timestamp(q.OldestReady),
		}
	},
	empty: noQueues,
}

func queueNote(q jobs.QueueStats) string {
	var notes []string
	if q.Paused {
		notes = append(notes, "paused")
	}
	if q.Unserved > 0 && q.Consumers == 0 {
		notes = append(notes, "no worker")
	} else if q.Unserved > 0 {
		notes = append(notes, "no worker for "+comma(q.Unserved))
	}
	if waited := time.Since(q.OldestReady); !q.OldestReady.IsZero() && waited >= time.Second {
		notes = append(notes, "oldest "+human.Roughly(waited))
	}
	return strings.Join(notes, ", ")
}
