package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

func publishCommand(a *app) *cobra.Command {
	s := &sender{app: a}
	cmd := &cobra.Command{
		Use:   "publish EXCHANGE KEY [PAYLOAD]",
		Short: "Send a job to every queue that an exchange routes a key to",
		Long: `Send a copy of a job to every queue that an exchange routes KEY to, all in one
transaction, and print the copies' ids. It fails if no binding matches.
It takes the flags of enqueue.`,
		Example: `  warren publish orders order.paid '{"id":42}'
  warren publish audit '' --file events.jsonl --allow-unrouted`,
		Args:              operands,
		ValidArgsFunction: a.completeArgs(exchangeNames),
		RunE:              func(cmd *cobra.Command, args []string) error { return s.publish(cmd, args[0], args[1], args[2:]) },
	}
	s.addFlags(cmd, "exchange")
	s.job.addSwitch(cmd, "allow-unrouted", "succeed, and store nothing, if no binding matches", jobs.AllowUnrouted())
	return cmd
}

func (s *sender) publish(cmd *cobra.Command, exchange, key string, payload []string) error {
	ctx := cmd.Context()
	kind, err := s.job.kind(cmd, exchange)
	if err := cmp.Or(rules.CheckName("exchange name", exchange), rules.CheckKey("routing key", key), err); err != nil {
		return err
	}
	from, err := s.source.open(s.app, cmd, payload)
	if err != nil {
		return err
	}
	client, err := s.app.open(ctx)
	if err != nil {
		return err
	}
	return s.send(ctx, client, from, func(payloads [][]byte) ([]jobs.Receipt, error) {
		receipts, err := kind.PublishMany(ctx, client, exchange, key, payloads, s.job.options...)
		return slices.Concat(receipts...), err
	})
}
