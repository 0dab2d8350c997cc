package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/transfer"
	"github.com/warren-queue/warren/jobs"
)

func copyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "copy DESTINATION",
		Short: "Copy everything to another database, SQLite or PostgreSQL",
		Long: `Copy every job, with its id, and every queue, exchange and schedule to another
database. Stop all workers and producers first. The destination must have no jobs.

The copy is one transaction, which is read back and compared with the source before
it is committed. If it is interrupted, run it again. The source is left as it is.`,
		Example: `  warren --db warren.db copy postgres://app@db.internal/shop
  warren --db postgres://app@db.internal/shop copy warren.db`,
		Args:              operands,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: a.withClient(func(ctx context.Context, source *jobs.Client, args []string) error {
			switch args[0] {
			case "":
				return usage("DESTINATION is empty")
			case a.address():
				return usage("DESTINATION is the database that is to be copied; name that one with --db")
			}
			destination, err := a.openAt(ctx, args[0], true)
			if err != nil {
				return err
			}
			bar := a.progress("Copying", 0)
			bar.uncounted = true
			result, err := transfer.Copy(ctx, source.Store(), destination, func(done, total int64) {
				if bar.total = total; done%1000 == 0 {
					bar.set(done)
				}
			})
			bar.clear()
			from, to := address.Display(a.address()), address.Display(args[0])
			if result.Already {
				return a.sayUnless(err, "%s already holds all of %s.", to, from)
			}
			return a.sayUnless(err, "Copied and verified %s from %s to %s.", human.Count(result.Jobs, "job"), from, to)
		}),
	}
}
