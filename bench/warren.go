package main

import (
	"context"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

const (
	warrenModule   = "github.com/warren-queue/warren"
	warrenSettings = "defaults, but for concurrency and prefetch; finished jobs are kept"
)

var warrenSQLite = system{
	name:     "warren",
	backend:  onSQLite,
	module:   warrenModule,
	settings: warrenSettings,
	warren:   true,
	open: func(ctx context.Context, path string) (queue, error) {
		db, err := sqlite.Open(ctx, path)
		if err != nil {
			return nil, err
		}
		return warrenQueue{jobs.NewClient(db), db.Close}, nil
	},
}

var warrenKind = jobs.Define[job](queueName)

type warrenQueue struct {
	client  *jobs.Client
	closeDB func() error
}

func (q warrenQueue) enqueue(ctx context.Context, j job) error {
	_, err := warrenKind.Enqueue(ctx, q.client, j)
	return err
}

func (q warrenQueue) enqueueBatch(ctx context.Context, batch []job) error {
	_, err := warrenKind.EnqueueMany(ctx, q.client, batch)
	return err
}

func (q warrenQueue) work(ctx context.Context, handlers int, handle func(job)) error {
	w := worker.New(q.client, worker.Config{Concurrency: handlers, Prefetch: handlers})
	worker.Handle(w, warrenKind, func(_ context.Context, j *jobs.Job[job]) error {
		handle(j.Args)
		return nil
	})
	return w.Run(ctx)
}

func (q warrenQueue) close() error { return q.closeDB() }
