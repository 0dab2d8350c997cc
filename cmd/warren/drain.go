package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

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
	stopBar := a.showDrain(ctx, client, queues, unfinished(before))
	summary, err := pool.Drain(ctx)
	if stopBar(); err != nil {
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

// showDrain keeps a bar up to date with the work of every worker, until stop is called.
func (a *app) showDrain(ctx context.Context, client *jobs.Client, queues []string, total int64) (stop func()) {
	bar := a.progress("Working", total)
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer bar.clear()
		for tick := time.Tick(200 * time.Millisecond); bar.visible; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if counts, err := countJobs(ctx, client, queues); err == nil {
				bar.set(max(0, total-unfinished(counts)))
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}
