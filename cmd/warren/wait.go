package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

func waitCommand(a *app) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait ID...",
		Short: "Wait for jobs to finish, and print their results",
		Long: `Wait for jobs to finish, and print their results in the order given.
Exit 1 if any is dead or cancelled.`,
		Example: `  warren wait 42
  warren wait --timeout 5m $(warren enqueue pages --file urls.txt --lines)`,
		Args: operands,
		RunE: a.withJobs(func(ctx context.Context, client *jobs.Client, ids []int64) error {
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			return a.await(ctx, client, ids)
		}),
	}
	addFlag(cmd, "timeout", "give up after `D`, leaving the jobs as they are", parseWait, into(&timeout))
	return cmd
}

// await prints each job's result once it has finished, and fails if any did not succeed.
func (a *app) await(ctx context.Context, client *jobs.Client, ids []int64) error {
	failed, explained := 0, false
	for _, id := range ids {
		job, err := a.waitFor(ctx, client, id, &explained)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("gave up waiting for job %d", id)
		case errors.Is(err, context.Canceled):
			return fmt.Errorf("%w; job %d is still enqueued", errInterrupted, id)
		case err != nil:
			return err
		case a.json:
			_ = a.report(newJobJSON(job), "") // the exit code tells of every job, whether or not anyone reads on
		default:
			_ = a.printData(job.Result, len(ids) > 1)
		}
		if err := failureOf(job); err != nil && len(ids) == 1 {
			return err
		} else if err != nil {
			failed++
			a.say("%s", firstLine(err.Error()))
		}
	}
	if failed > 0 {
		return fmt.Errorf("%s of %s did not succeed", comma(failed), human.Count(len(ids), "job"))
	}
	return nil
}

// waitFor says once why a job is slow to start, since without a worker it never will.
func (a *app) waitFor(ctx context.Context, client *jobs.Client, id int64, explained *bool) (*jobs.Record, error) {
	if !*explained {
		brief, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if job, err := client.Wait(brief, id); err == nil || brief.Err() == nil {
			return job, err
		}
		if why, _ := client.Why(ctx, id); why != "" { // a failure will show below
			*explained = true
			a.say("Waiting for job %d: %s.", id, why)
		}
	}
	return client.Wait(ctx, id)
}

func failureOf(job *jobs.Record) error {
	switch job.State {
	case jobs.Dead:
		return fmt.Errorf("job %d is dead: %s", job.ID, job.LastError())
	case jobs.Cancelled:
		return fmt.Errorf("job %d was cancelled", job.ID)
	}
	return nil
}
