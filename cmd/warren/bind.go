package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

func bindCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "bind EXCHANGE QUEUE [PATTERN...]",
		Short: "Route an exchange's jobs to a queue",
		Long: `Route an exchange's jobs whose key matches any PATTERN to a queue, which is created
if need be. A fanout needs no pattern. Quote one that has a * or a #.`,
		Example: `  warren bind orders sms 'order.*'
  warren bind orders points order.paid order.refunded`,
		Args:              operands,
		ValidArgsFunction: a.completeArgs(exchangeNames, queueNames),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			reach := ""
			if len(args) == 2 {
				reach = " With no pattern it gets every job of a fanout, but otherwise only those whose key is empty."
			}
			return a.sayUnless(client.Bind(ctx, args[0], args[1], args[2:]...), "Bound the queue %s to %s.%s", args[1], args[0], reach)
		}),
	}
}

func unbindCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "unbind EXCHANGE QUEUE [PATTERN...]",
		Short:             "Remove bindings; the queue and its jobs stay",
		Example:           "  warren unbind orders sms 'order.*'",
		Args:              operands,
		ValidArgsFunction: a.completeArgs(exchangeNames, queueNames),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			return a.sayUnless(client.Unbind(ctx, args[0], args[1], args[2:]...), "Unbound the queue %s from %s.", args[1], args[0])
		}),
	}
}
