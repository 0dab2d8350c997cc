package main

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mikestefanello/backlite"
)

var backliteSystem = system{
	name:     "backlite",
	backend:  onSQLite,
	module:   "github.com/mikestefanello/backlite",
	settings: "a batch is one transaction; finished jobs are deleted",
	open:     openBacklite,
}

type backliteTask job

func (backliteTask) Config() backlite.QueueConfig {
	return backlite.QueueConfig{Name: queueName, MaxAttempts: 1}
}

type backliteQueue struct {
	db *sql.DB

	// A client wakes only its own workers, and their number is fixed when it is
	// made. So work replaces the client that producers use.
	client atomic.Pointer[backlite.Client]
}

func openBacklite(_ context.Context, path string) (queue, error) {
	db, err := openPeerSQLite(path)
	if err != nil {
		return nil, err
	}
	q := &backliteQueue{db: db}
	client, err := q.replaceClient(1)
	if err == nil {
		err = client.Install()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return q, nil
}

func (q *backliteQueue) replaceClient(workers int) (*backlite.Client, error) {
	client, err := backlite.NewClient(backlite.ClientConfig{DB: q.db, NumWorkers: workers, ReleaseAfter: time.Hour})
	if err != nil {
		return nil, err
	}
	q.client.Store(client)
	return client, nil
}

func (q *backliteQueue) enqueue(ctx context.Context, j job) error {
	_, err := q.client.Load().Add(backliteTask(j)).Ctx(ctx).Save()
	return err
}

func (q *backliteQueue) enqueueBatch(ctx context.Context, batch []job) error {
	tasks := make([]backlite.Task, len(batch))
	for i, j := range batch {
		tasks[i] = backliteTask(j)
	}
	_, err := q.client.Load().Add(tasks...).Ctx(ctx).Save()
	return err
}

func (q *backliteQueue) work(ctx context.Context, handlers int, handle func(job)) error {
	client, err := q.replaceClient(handlers)
	if err != nil {
		return err
	}
	client.Register(backlite.NewQueue(func(_ context.Context, task backliteTask) error {
		handle(job(task))
		return nil
	}))
	uncancelled := context.WithoutCancel(ctx)
	client.Start(uncancelled)
	<-ctx.Done()

	// Stop waits for ever for a task that was claimed but not yet handed to a
	// worker, which can happen when it is stopped with a backlog.
	patience, cancel := context.WithTimeout(uncancelled, time.Second)
	defer cancel()
	client.Stop(patience)
	return nil
}

func (q *backliteQueue) close() error { return q.db.Close() }
