package main

import (
	"context"
	"errors"
	"time"

	"github.com/warren-queue/warren/jobs"
)

// scale shows that size costs nothing.
var scale = []workload{
	{name: "behind-key", prepare: blockMillion(jobs.OrderKey("one")), run: drain{handlers: 16}.run, slow: 2 * time.Minute, goal: goal{against: "drain16", ratio: 0.8}},
	{name: "behind-limit", prepare: blockMillion(jobs.LimitKey("one")), run: drain{handlers: 16}.run, slow: 2 * time.Minute, goal: goal{against: "drain16", ratio: 0.8}},
	{name: "backlog-10m", prepare: fillTo(10_000_000), run: drainWithinMemory, slow: 10 * time.Minute, goal: goal{against: "drain16", ratio: 0.8}},
	{name: "cli-enqueue", run: cliEnqueue, slow: 2 * time.Minute, goal: goal{against: "bulk", ratio: 0.6}},
	{name: "cli-memory", unit: "MB", run: cliMemory, slow: 3 * time.Minute, goal: goal{atMost: 150}},
}

// blockMillion puts a million jobs ahead of the usual backlog, in its lane. The
// one job that holds their key is of a kind that no worker takes, so they stay blocked.
func blockMillion(key jobs.Option) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		err := t.client().DeclareQueue(ctx, queueName, jobs.KeyConcurrency(1))
		if err == nil {
			_, err = jobs.Define[job]("holder").Enqueue(ctx, t.client(), newJob(0), jobs.Queue(queueName), key)
		}
		if err == nil {
			err = enqueueAside(ctx, t, 1_000_000, key)
		}
		if err != nil {
			return err
		}
		return fill(ctx, t)
	}
}

// enqueueAside adds jobs that are not part of the backlog to drain.
func enqueueAside(ctx context.Context, t *trial, count int, options ...jobs.Option) (err error) {
	const size = 5 * batchSize
	for serial := 0; serial < count && err == nil; serial += size {
		_, err = warrenKind.EnqueueMany(ctx, t.client(), newBatch(serial, min(size, count-serial)), options...)
	}
	return err
}

func fillTo(count int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		t.backlog = count
		return enqueueAside(ctx, t, count)
	}
}

func drainWithinMemory(ctx context.Context, t *trial) error {
	if err := (drain{handlers: 16}).run(ctx, t); err != nil {
		return err
	}
	_, peak, err := ownUsage()
	if note("peak memory %.0f MB, filling included", peak); peak > 150 {
		return errors.New("it used over 150 MB")
	}
	return err
}
