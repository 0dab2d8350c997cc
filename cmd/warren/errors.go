package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

func errorsCommand(a *app) *cobra.Command {
	var filter jobs.Filter
	cmd := &cobra.Command{
		Use:   "errors",
		Short: "Group dead jobs by their error",
		Long: `Group dead jobs by their last error, ignoring the ids, numbers and addresses in it,
largest group first. Give a group's id to --group of list, retry or delete.`,
		Example: `  warren errors --queue welcome
  warren retry --group 3402238036172164 --spread 10m`,
		Args: operands,
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, _ []string) error {
			groups, err := client.ErrorGroups(ctx, filter)
			if err != nil {
				return err
			}
			return groupListing.print(a, groups)
		}),
	}
	a.addLaneFilter(cmd, &filter)
	addFlag(cmd, "limit", "list at most `N` groups (default 100)", atLeast(1), into(&filter.Limit))
	return cmd
}

type groupJSON struct {
	Group   int64  `json:"group"`
	Queue   string `json:"queue"`
	Jobs    int64  `json:"jobs"`
	Pattern string `json:"pattern"`
	Example int64  `json:"example"`
	LastAt  string `json:"last_at"`
}

var groupListing = listing[jobs.ErrorGroup]{
	columns: []column{words("GROUP"), words("QUEUE"), number("JOBS"), words("LAST"), number("EXAMPLE"), prose("ERROR")},
	row: func(g jobs.ErrorGroup) []string {
		return []string{strconv.FormatInt(g.ID, 10), g.Queue, comma(g.Jobs), relative(g.LastAt), strconv.FormatInt(g.Example, 10), g.Pattern}
	},
	json: func(g jobs.ErrorGroup) any {
		return groupJSON{Group: g.ID, Queue: g.Queue, Jobs: g.Jobs, Pattern: g.Pattern, Example: g.Example, LastAt: timestamp(g.LastAt)}
	},
	empty: "There are no dead jobs.",
}
