package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/jobs"
)

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a consistent copy of the database to a new file",
		Long: `Write a consistent copy of a SQLite database to a new file. It is safe while workers
run, which cp is not. To restore it, stop every process and use the copy as --db.`,
		Example:           `  warren backup "warren-$(date +%F).db"`,
		Args:              operands,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			if args[0] == "" {
				return usage("FILE is empty")
			}
			err := a.spin("Backing up", func() error { return client.Store().Backup(ctx, args[0]) })
			return a.sayUnless(err, "Backed up %s to %s.", address.Display(a.address()), args[0])
		}),
	}
}
