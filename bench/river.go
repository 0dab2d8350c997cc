package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	riverModule   = "github.com/riverqueue/river"
	riverSettings = "1 ms fetch cooldown, 5 ms poll, InsertManyFast for batches; finished jobs are kept"
)

var riverSQLite = system{
	name:     "river-sqlite",
	backend:  onSQLite,
	module:   riverModule,
	settings: riverSettings,
	open: func(ctx context.Context, path string) (queue, error) {
		db, err := openPeerSQLite(path)
		if err != nil {
			return nil, err
		}
		return openRiver(ctx, riversqlite.New(db), db.Close)
	},
}

var riverPostgres = system{
	name:     "river-postgres",
	backend:  onPostgres,
	module:   riverModule,
	settings: "pgx with 32 connections, " + riverSettings,
	open: func(ctx context.Context, url string) (queue, error) {
		pool, err := pgxpool.New(ctx, url+"&pool_max_conns=32")
		if err != nil {
			return nil, err
		}
		return openRiver(ctx, riverpgxv5.New(pool), func() error { pool.Close(); return nil })
	},
}

type riverArgs job

func (riverArgs) Kind() string { return queueName }

type riverQueue[Tx any] struct {
	driver   riverdriver.Driver[Tx]
	producer *river.Client[Tx]
	closeDB  func() error
}

func openRiver[Tx any](ctx context.Context, driver riverdriver.Driver[Tx], closeDB func() error) (_ queue, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, closeDB())
		}
	}()
	config := riverConfig()
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	producer, err := river.NewClient(driver, config)
	if err != nil {
		return nil, err
	}
	return riverQueue[Tx]{driver, producer, closeDB}, nil
}

func riverConfig() *river.Config {
	return &river.Config{
		FetchCooldown:     time.Millisecond,
		FetchPollInterval: 5 * time.Millisecond,
		// River's default logger writes to standard output, which carries the figures.
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}
}

func (q riverQueue[Tx]) enqueue(ctx context.Context, j job) error {
	_, err := q.producer.Insert(ctx, riverArgs(j), nil)
	return err
}

func (q riverQueue[Tx]) enqueueBatch(ctx context.Context, batch []job) error {
	params := make([]river.InsertManyParams, len(batch))
	for i, j := range batch {
		params[i].Args = riverArgs(j)
	}
	_, err := q.producer.InsertManyFast(ctx, params)
	return err
}

func (q riverQueue[Tx]) work(ctx context.Context, handlers int, handle func(job)) error {
	config := riverConfig()
	config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: handlers}}
	config.Workers = river.NewWorkers()
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, j *river.Job[riverArgs]) error {
		handle(job(j.Args))
		return nil
	}))
	client, err := river.NewClient(q.driver, config)
	if err != nil {
		return err
	}
	uncancelled := context.WithoutCancel(ctx) // cancelling Start's context would be a hard stop
	if err := client.Start(uncancelled); err != nil {
		return err
	}
	<-ctx.Done()
	return client.Stop(uncancelled)
}

func (q riverQueue[Tx]) close() error { return q.closeDB() }
