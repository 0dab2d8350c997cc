package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// operation is retry, cancel or delete: an action on the jobs that ids or a filter name.
type operation struct {
	bulk
	change   engine.Verb
	byID     func(*jobs.Client, context.Context, ...int64) error
	byFilter func(*jobs.Client, context.Context, jobs.Filter, ...jobs.BulkOption) (jobs.Report, error)
	filter   jobs.Filter
	spread   time.Duration
}

var deleting = verb{"Delete", "Deleting", "Deleted"}

func retryCommand(a *app) *cobra.Command {
	o := &operation{bulk: bulk{app: a, verb: verb{"Retry", "Retrying", "Retried"}}, change: engine.Retry, byFilter: (*jobs.Client).RetryAll}
	o.byID = func(client *jobs.Client, ctx context.Context, ids ...int64) error {
		return client.RetryOver(ctx, o.spread, ids...)
	}
	cmd := o.command(&cobra.Command{
		Use:   "retry [ID...]",
		Short: "Run dead or cancelled jobs again, or scheduled ones now",
		Long: `Send dead or cancelled jobs to the back of their queues with fresh attempts, or
make scheduled ones due now. A filter with no --state selects dead jobs.`,
		Example: `  warren retry 42 43
  warren retry --queue welcome --dry-run
  warren retry --search 'connection refused' --spread 10m --yes`,
	})
	addFlag(cmd, "spread", "make them due evenly over `D`, not all at once", human.ParseDuration, into(&o.spread))
	return cmd
}

func cancelCommand(a *app) *cobra.Command {
	o := &operation{bulk: bulk{app: a, verb: verb{"Cancel", "Cancelling", "Cancelled"}}, change: engine.Cancel, byID: (*jobs.Client).Cancel, byFilter: (*jobs.Client).CancelAll}
	return o.command(&cobra.Command{
		Use:   "cancel [ID...]",
		Short: "Cancel unfinished jobs, running ones too",
		Long: `Cancel unfinished jobs, and the jobs that depend on them. A running job is told to
stop, in whichever process it runs, and is not retried.`,
		Example: `  warren cancel 42
  warren cancel --queue reports --state scheduled --yes`,
	})
}

func deleteCommand(a *app) *cobra.Command {
	o := &operation{bulk: bulk{app: a, verb: deleting}, change: engine.Delete, byID: (*jobs.Client).Delete, byFilter: (*jobs.Client).DeleteAll}
	return o.command(&cobra.Command{
		Use:   "delete [ID...]",
		Short: "Delete jobs that are not running",
		Long:  "Delete jobs that are not running, for good. Jobs that still wait for them are cancelled.",
		Example: `  warren delete 42
  warren delete --state dead --limit 1000 --yes`,
	})
}

func (o *operation) command(cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nName the jobs by id or by a filter. With a filter it gives their number and asks first."
	o.app.addFilter(cmd, &o.filter)
	addFlag(cmd, "limit", "change at most `N` jobs", atLeast(1), into(&o.filter.Limit))
	o.addFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch filtered := given(cmd, filterFlags...); {
		case len(args) == 0 && !filtered:
			return usage("name the jobs by id, or with --queue, --kind, --state, --search or --group")
		case len(args) > 0 && filtered:
			return usage("give ids or a filter, not both")
		case len(args) > 0 && given(cmd, "limit", "newest"):
			return usage("--limit and --newest go with a filter, not with ids")
		}
		return nil
	}
	cmd.RunE = o.app.withJobs(func(ctx context.Context, client *jobs.Client, ids []int64) error {
		if len(ids) > 0 {
			return o.onIDs(ctx, client, slices.Compact(slices.Sorted(slices.Values(ids))))
		}
		return o.onFilter(ctx, client)
	})
	return cmd
}

func (o *operation) onIDs(ctx context.Context, client *jobs.Client, ids []int64) error {
	if o.dryRun {
		return o.rehearse(ctx, client, ids)
	}
	if err := o.byID(client, ctx, ids...); err != nil {
		return err
	}
	count := int64(len(ids))
	return o.app.report(bulkJSON{Matched: count, Changed: count}, "%s %s.", o.done, human.Count(count, "job"))
}

// rehearse counts the jobs that would change, and fails for the others as the action would.
func (o *operation) rehearse(ctx context.Context, client *jobs.Client, ids []int64) error {
	var refusals []error
	for _, id := range ids {
		switch job, err := client.Get(ctx, id); {
		case errors.Is(err, jobs.ErrNotFound):
			refusals = append(refusals, err)
		case err != nil:
			return err
		case !slices.Contains(o.change.AppliesTo(), job.State):
			refusals = append(refusals, fmt.Errorf("job %d is %s, so it cannot be %s", id, job.State, o.change))
		}
	}
	count := int64(len(ids) - len(refusals))
	_, err := o.approve(ctx, count, human.Count(count, "job"))
	return errors.Join(append(refusals, err)...)
}

func (o *operation) onFilter(ctx context.Context, client *jobs.Client) error {
	if o.filter.Queue != "" { // a mistyped name is not a queue with nothing to do
		if _, err := client.QueueStats(ctx, o.filter.Queue); err != nil {
			return err
		}
	}
	return o.run(ctx, o.filter.Limit, func(limit int, options ...jobs.BulkOption) (jobs.Report, error) {
		o.filter.Limit = limit
		return o.byFilter(client, ctx, o.filter, append(options, jobs.Spread(o.spread))...)
	})
}
