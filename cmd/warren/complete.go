package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// namesFunc lists the names of one sort of thing in a database.
type namesFunc func(context.Context, *jobs.Client) ([]string, error)

func queueNames(ctx context.Context, client *jobs.Client) ([]string, error) {
	queues, err := client.Stats(ctx)
	return mapped(queues, func(q jobs.QueueStats) string { return q.Name }), err
}

func kindNames(ctx context.Context, client *jobs.Client) (kinds []string, err error) {
	queues, err := client.Stats(ctx)
	for _, q := range queues {
		kinds = slices.AppendSeq(kinds, maps.Keys(q.Kinds))
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), err
}

func exchangeNames(ctx context.Context, client *jobs.Client) ([]string, error) {
	exchanges, err := client.Exchanges(ctx)
	return mapped(exchanges, func(e jobs.Exchange) string { return e.Name }), err
}

func scheduleNames(ctx context.Context, client *jobs.Client) ([]string, error) {
	schedules, err := client.Schedules(ctx)
	return mapped(schedules, func(s jobs.ScheduleInfo) string { return s.Name }), err
}

func mapped[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// complete offers names from the database. A database that cannot be read offers none.
func (a *app) complete(list namesFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if client, err := a.open(cmd.Context()); err == nil {
			names, _ = list(cmd.Context(), client)
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || human.Line(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeArgs completes each argument from the list at its position, if that is not nil.
func (a *app) completeArgs(lists ...namesFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(lists) || lists[len(args)] == nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(lists[len(args)])(cmd, args, typed)
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}
