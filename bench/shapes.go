package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// shapes are loads unlike the core workloads. They have no targets; they are there to find cliffs.
func shapes() []workload {
	var list []workload
	for _, s := range []shape{
		{name: "10-bytes", size: 10}, {name: "4-kib", size: 4 << 10}, {name: "64-kib", size: 64 << 10}, {name: "1-mib", size: 1 << 20},
		{name: "30-queues", queues: 30}, {name: "1000-queues", queues: 1000}, {name: "1-of-1000-queues", idleQueues: 999}, {name: "100-kinds", kinds: 100},
		{name: "1000-priorities", priorities: 1000}, {name: "delayed", delay: time.Millisecond}, {name: "failing", failing: true},
	} {
		s.size, s.queues, s.kinds, s.priorities = cmp.Or(s.size, 100), max(s.queues, 1), max(s.kinds, 1), max(s.priorities, 1)
		list = append(list, workload{name: "bulk-" + s.name, run: s.bulk}, workload{name: "drain-" + s.name, prepare: s.fill, run: s.drain})
	}
	return append(list,
		workload{name: "drain-1000-jobs", prepare: fillTo(1000), run: drain{handlers: 16}.run},
		workload{name: "flow-2-processes", run: flowInProcesses(2)},
		workload{name: "flow-8-processes", run: flowInProcesses(8)},
	)
}

// A shape is a mix of jobs with opaque payloads, drained by 16 handlers.
type shape struct {
	name                            string
	size, queues, kinds, priorities int
	idleQueues                      int
	delay                           time.Duration
	failing                         bool // every job fails once, and waits an hour for its retry
}

func (s shape) fill(ctx context.Context, t *trial) error {
	payload := make([]byte, s.size)
	for start := time.Now(); t.backlog < maxBacklog && time.Since(start) < t.Window; {
		var batch jobs.Batch
		for range min(batchSize, 8<<20/s.size) {
			n := t.backlog
			jobs.Define[[]byte](strconv.Itoa(n%s.kinds)).Add(&batch, payload,
				jobs.Queue(strconv.Itoa(n%s.queues)), jobs.Priority(n*7919%s.priorities), jobs.In(s.delay))
			t.backlog++
		}
		if _, err := t.client().EnqueueBatch(ctx, &batch); err != nil {
			return fmt.Errorf("fill the backlog: %w", err)
		}
	}
	return nil
}

func (s shape) bulk(ctx context.Context, t *trial) error {
	start := time.Now()
	err := s.fill(ctx, t)
	t.record(rate(int64(t.backlog), start))
	return err
}

func (s shape) drain(ctx context.Context, t *trial) error {
	t.queue = shapedQueue{warrenQueue{client: t.client()}, s}
	return drain{handlers: 16}.run(ctx, t)
}

type shapedQueue struct {
	warrenQueue
	shape
}

func (q shapedQueue) work(ctx context.Context, handlers int, handle func(job)) error {
	w := worker.New(q.client, worker.Config{Concurrency: handlers, Logger: slog.New(slog.DiscardHandler)})
	for i := range (q.queues + q.idleQueues) * q.kinds {
		kind := jobs.Define[[]byte](strconv.Itoa(i%q.kinds), jobs.Queue(strconv.Itoa(i/q.kinds)), jobs.Backoff(time.Hour))
		worker.Handle(w, kind, func(_ context.Context, j *jobs.Job[[]byte]) error {
			if handle(job{}); q.failing {
				return errors.New("order " + strconv.FormatInt(j.ID, 10) + ": connection refused")
			}
			return nil
		})
	}
	return w.Run(ctx)
}
