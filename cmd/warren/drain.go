package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

type drainJSON struct {
	Done      int64 `json:"done"`
	Dead      int64 `json:"dead"`
	Cancelled int64 `json:"cancelled"`
	Retried   int64 `json:"retried"`
	Left      int64 `json:"left"`
}

// drain works until nothing is left to run, and reports what became of the batch.
func (a *app) drain(ctx context.Context, client *jobs.Client, pool *worker.Worker, queues []string) error {
	before, err := countJobs(ctx, client, queues)
	if err != nil {
		return err
	}
	var summary worker.Summary
	var finished int64 // by every worker
	err = a.progress("Working", unfinished(before)).follow(func() int64 {
		if now, err := countJobs(ctx, client, queues); err == nil {
			finished = max(0, unfinished(before)-unfinished(now))
		}
		return finished
	}, func() (err error) {
		summary, err = pool.Drain(ctx)
		return err
	})
	if err != nil {
		return err
	}
	var after jobs.Counts
	for _, queue := range queues {
		stats, err := client.QueueStats(context.WithoutCancel(ctx), queue)
		if err != nil && !errors.Is(err, jobs.ErrNotFound) { // an auto-delete queue goes with its worker
			return err
		}
		after.Add(stats.Counts)
	}

	// A job may also die in another worker, of a lost lease, or of its time-to-live.
	dead := max(summary.Dead, after[jobs.Dead]-before[jobs.Dead])
	outcome := drainJSON{Done: summary.Done, Dead: dead, Cancelled: summary.Cancelled, Retried: summary.Retried, Left: unfinished(after)}
	_ = a.report(outcome, "%s done, %s dead, %s left%s", comma(outcome.Done), comma(dead), comma(outcome.Left), describeUnfinished(after)) // it keeps its error
	switch {
	case dead > 0:
		return fmt.Errorf("%s died; 'warren errors' says why", human.Count(dead, "job"))
	case ctx.Err() != nil && outcome.Left > 0:
		return errInterrupted
	}
	return nil
}

func countJobs(ctx context.Context, client *jobs.Client, queues []string) (total jobs.Counts, err error) {
	for _, queue := range queues {
		stats, err := client.QueueStats(ctx, queue)
		if err != nil {
			return total, err
		}
		total.Add(stats.Counts)
	}
	return total, nil
}

func unfinished(counts jobs.Counts) int64 { return counts.Waiting() + counts[jobs.Running] }

func describeUnfinished(counts jobs.Counts) string {
	if unfinished(counts) == 0 {
		return ""
	}
	return " (" + describeCounts(counts, jobs.Scheduled, jobs.Blocked, jobs.Ready, jobs.Running) + ")"
}

// describeCounts lists those of the states that have jobs: "3 ready, 1 dead".
func describeCounts(counts jobs.Counts, states ...jobs.State) string {
	var parts []string
	for _, state := range states {
		if counts[state] > 0 {
			parts = append(parts, comma(counts[state])+" "+state.String())
		}
	}
	return strings.Join(parts, ", ")
}
