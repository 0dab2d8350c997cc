package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

func routeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "route EXCHANGE KEY",
		Short:             "Print the queues that a key would reach, without publishing",
		Example:           "  warren route orders order.paid",
		Args:              operands,
		ValidArgsFunction: a.completeArgs(exchangeNames),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			queues, err := client.Route(ctx, args[0], args[1])
			if err == nil && len(queues) == 0 {
				a.say("No binding of %s matches %q.", args[0], args[1])
			}
			for i := 0; i < len(queues) && err == nil; i++ {
				err = a.report(map[string]string{"queue": queues[i]}, "%s", queues[i])
			}
			return err
		}),
	}
}
