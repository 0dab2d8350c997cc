package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

func queueCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Declare, list, pause, resume, purge and delete queues",
		Long:  "Declare, list, pause, resume, purge and delete queues. A queue needs declaring only to have settings.",
		Example: `  warren queue declare sms --rate 10/s --concurrency 4
  warren queue pause sms`,
	}
	cmd.AddCommand(
		queueDeclareCommand(a),
		&cobra.Command{
			Use:               "list [NAME...]",
			Short:             "List queues and their settings",
			Example:           "  warren queue list",
			ValidArgsFunction: a.complete(queueNames),
			RunE:              a.withClient(a.printQueues(settingsListing)),
		},
		a.onName(queueNames, (*jobs.Client).PauseQueue, "Paused the queue %s.", &cobra.Command{
			Use:     "pause NAME",
			Short:   "Stop workers from starting a queue's jobs; enqueues go on",
			Example: "  warren queue pause sms",
		}),
		a.onName(queueNames, (*jobs.Client).ResumeQueue, "Resumed the queue %s.", &cobra.Command{
			Use:     "resume NAME",
			Short:   "Let workers start a paused queue's jobs again",
			Example: "  warren queue resume sms",
		}),
		queuePurgeCommand(a),
		queueDeleteCommand(a),
	)
	return cmd
}

// onName completes a command that does one thing to what its argument names.
func (a *app) onName(names namesFunc, act func(*jobs.Client, context.Context, string) error, doneFormat string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = operands, a.completeArgs(names)
	cmd.RunE = a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
		return a.sayUnless(act(client, ctx, args[0]), doneFormat, args[0])
	})
	return cmd
}

func queueDeclareCommand(a *app) *cobra.Command {
	var settings []jobs.QueueSetting
	cmd := &cobra.Command{
		Use:   "declare NAME",
		Short: "Create a queue, or change its settings",
		Long: `Create a queue, or change the settings that are named. Running workers follow at
once. The value 0, or =false for a switch, restores a setting's default.`,
		Example: `  warren queue declare sms --rate 100/m --attempts 5 --ttl 1h
  warren queue declare exports --concurrency 8 --key-concurrency 2
  warren queue declare sms --rate 0`,
		Args:              operands,
		ValidArgsFunction: a.completeArgs(queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := rules.CheckName("queue name", args[0]); err != nil {
				return err
			}
			client, err := a.create(cmd.Context())
			if err != nil {
				return err
			}
			return a.sayUnless(client.ConfigureQueue(cmd.Context(), args[0], settings...), "Declared the queue %s.", args[0])
		},
	}
	addQueueSettings(a, cmd, &settings)
	return cmd
}

func queuePurgeCommand(a *app) *cobra.Command {
	b := &bulk{app: a, verb: deleting}
	cmd := &cobra.Command{
		Use:               "purge NAME",
		Short:             "Delete a queue's scheduled, blocked and ready jobs",
		Long:              "Delete a queue's scheduled, blocked and ready jobs, after asking. Running, done and dead ones stay.",
		Example:           "  warren queue purge sms --yes",
		Args:              operands,
		ValidArgsFunction: a.completeArgs(queueNames),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			return b.run(ctx, 0, func(_ int, options ...jobs.BulkOption) (jobs.Report, error) {
				return client.PurgeQueue(ctx, args[0], options...)
			})
		}),
	}
	b.addFlags(cmd)
	return cmd
}

func queueDeleteCommand(a *app) *cobra.Command {
	b := &bulk{app: a, verb: deleting}
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a queue with its settings, its bindings and all its jobs",
		Long:              "Delete a queue with its settings, its bindings and all its jobs, running and dead ones too.\nIf it has jobs, ask first.",
		Example:           "  warren queue delete sms --yes",
		Args:              operands,
		ValidArgsFunction: a.completeArgs(queueNames),
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, args []string) error {
			stats, err := client.QueueStats(ctx, args[0])
			if err != nil {
				return err
			}
			total, what := stats.Counts.Total(), "the empty queue "+stats.Name
			if b.yes = b.yes || total == 0; total > 0 {
				what = fmt.Sprintf("the queue %s and its %s (%s)", stats.Name, human.Count(total, "job"), describeCounts(stats.Counts, jobs.States()...))
			}
			if approved, err := b.approve(ctx, total, what); !approved {
				return err
			}
			if err := client.DeleteQueue(ctx, stats.Name); err != nil {
				return err
			}
			return a.report(bulkJSON{Matched: total, Changed: total}, "Deleted %s.", what)
		}),
	}
	b.addFlags(cmd)
	return cmd
}
