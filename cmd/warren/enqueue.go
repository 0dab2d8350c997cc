package main

import (
	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

func enqueueCommand(a *app) *cobra.Command {
	s := &sender{app: a}
	cmd := &cobra.Command{
		Use:   "enqueue QUEUE [PAYLOAD]",
		Short: "Add a job, or a file of jobs, to a queue",
		Long: `Add a job to a queue, and print its id. PAYLOAD is stored as given, JSON or not.
The queue and the database are created if need be.

With --file, add a job for each JSON value in a file: JSON Lines, or one array.
A regular file is checked whole first. A pipe is enqueued as it arrives.
The ids are printed unless standard output is a terminal.`,
		Example: `  warren enqueue welcome '{"To":"ada@example.com"}'
  warren enqueue reports monthly --at '2027-03-01 09:00' --unique march
  warren enqueue imports --file rows.jsonl --unique-done
  find . -name '*.jpg' -print0 | warren enqueue thumbnails --file - --null
  warren enqueue deploy v2 --after "$(warren enqueue build v2)" --wait`,
		Args:              operands,
		ValidArgsFunction: a.completeArgs(queueNames),
		RunE:              func(cmd *cobra.Command, args []string) error { return s.enqueue(cmd, args[0], args[1:]) },
	}
	s.addFlags(cmd, "queue")
	return cmd
}

func (s *sender) enqueue(cmd *cobra.Command, queue string, payload []string) error {
	ctx, connect := cmd.Context(), s.app.create
	s.job.options = append(s.job.options, jobs.Queue(queue))
	kind, err := s.job.kind(cmd, queue)
	if err != nil {
		return err
	}
	from, err := s.source.open(s.app, cmd, payload)
	if err != nil {
		return err
	}
	if given(cmd, "after") {
		connect = s.app.open
	}
	client, err := connect(ctx)
	if err != nil {
		return err
	}
	err = s.send(ctx, client, from, func(payloads [][]byte) ([]jobs.Receipt, error) {
		return kind.EnqueueMany(ctx, client, payloads, s.job.options...)
	})
	if err == nil && s.sent == 0 { // so that draining an empty batch succeeds
		return client.DeclareQueue(ctx, queue)
	}
	return err
}
