package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/human"
)

func checkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Verify the database and Warren's own invariants",
		Long: `Verify the database and Warren's own invariants. Print each problem, and exit 1
if there is any. It reads everything, and is safe while workers run.`,
		Example: `  warren check
  warren --db backup.db check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			problems, err := client.Check(cmd.Context())
			if err != nil {
				return err
			}
			for _, problem := range problems {
				fmt.Fprintln(a.stdout, human.Line(problem))
			}
			if len(problems) > 0 {
				return fmt.Errorf("%s has %s", address.Display(a.address()), human.Count(len(problems), "problem"))
			}
			a.say("%s is sound.", address.Display(a.address()))
			return nil
		},
	}
}
