package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

func checkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Verify the database and Warren's own invariants",
		Long: `Verify the database and Warren's own invariants. Print each problem, and exit 1
if there is any. It reads everything, and is safe while workers run.`,
		Example: `  warren check
  warren --db backup.db check`,
		Args: operands,
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, _ []string) error {
			var problems []string
			err := a.spin("Checking", func() (err error) {
				problems, err = client.Check(ctx)
				return err
			})
			if err != nil {
				return err
			}
			for _, problem := range problems {
				_ = a.report(map[string]string{"problem": problem}, "%s", problem) // the exit code says it in any case
			}
			if len(problems) > 0 {
				return fmt.Errorf("%s has %s", address.Display(a.address()), human.Count(len(problems), "problem"))
			}
			a.say("%s is sound.", address.Display(a.address()))
			return nil
		}),
	}
}
