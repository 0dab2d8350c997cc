package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

// screenful is how many jobs a table on a terminal has, unless --limit says otherwise.
const screenful = 50

func listCommand(a *app) *cobra.Command {
	var filter jobs.Filter
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs",
		Long: `List the jobs that match every filter given, oldest first. A table shows the start
of each payload; --json has all of it.`,
		Example: `  warren list --queue welcome --state dead
  warren list --search ada@example.com --newest --limit 10
  warren list --state done --json | jq -r .result`,
		Args: operands,
	}
	cmd.RunE = a.withClient(func(ctx context.Context, client *jobs.Client, _ []string) error {
		shortened := !given(cmd, "limit") && !a.json && isTerminal(a.stdout.file)
		if shortened {
			filter.Limit = screenful
		}
		count, err := jobListing.stream(a, client.List(ctx, filter))
		if shortened && count == screenful {
			a.say("Stopped at %d jobs. For others, use --newest, a filter, or --limit 0 for all.", screenful)
		}
		return err
	})
	a.addFilter(cmd, &filter)
	addFlag(cmd, "limit", "list at most `N` jobs (default all; 50 for a table on a terminal)", atLeast(0), into(&filter.Limit))
	return cmd
}

var jobListing = listing[*jobs.Record]{
	columns: []column{number("ID"), words("QUEUE"), words("KIND"), words("STATE"), number("ATTEMPT"), words("CREATED"), prose("PAYLOAD"), prose("RESULT OR ERROR")},
	row: func(job *jobs.Record) []string {
		outcome := firstLine(job.LastError())
		if job.State == jobs.Done {
			outcome = preview(job.Result)
		}
		return []string{strconv.FormatInt(job.ID, 10), job.Queue, job.Kind, job.State.String(), strconv.Itoa(job.Attempt), relative(job.CreatedAt), preview(job.Payload), outcome}
	},
	json:  func(job *jobs.Record) any { return newJobJSON(job) },
	empty: "No jobs match.",
}
