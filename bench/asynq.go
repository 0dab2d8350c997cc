package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"
)

// asynqConnections lets all of a workload's producers share each fsync.
const asynqConnections = 64

var asynqSystem = system{
	name:     "asynq",
	backend:  onRedis,
	module:   "github.com/hibiken/asynq",
	settings: "1 ms poll, 64 connections, which share out a batch; finished jobs are deleted",
	open:     openAsynq,
}

type asynqQueue struct {
	redis  asynq.RedisClientOpt
	client *asynq.Client
}

func openAsynq(_ context.Context, hostPort string) (queue, error) {
	redis := asynq.RedisClientOpt{Addr: hostPort, PoolSize: asynqConnections}
	return asynqQueue{redis, asynq.NewClient(redis)}, nil
}

func (q asynqQueue) enqueue(ctx context.Context, j job) error {
	body, err := json.Marshal(j)
	if err != nil {
		return err
	}
	_, err = q.client.EnqueueContext(ctx, asynq.NewTask(queueName, body))
	return err
}

// enqueueBatch enqueues concurrently, since asynq has no call for a batch.
func (q asynqQueue) enqueueBatch(ctx context.Context, batch []job) error {
	var group errgroup.Group
	for first := range asynqConnections {
		group.Go(func() error {
			for i := first; i < len(batch); i += asynqConnections {
				if err := q.enqueue(ctx, batch[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (q asynqQueue) work(ctx context.Context, handlers int, handle func(job)) error {
	server := asynq.NewServer(q.redis, asynq.Config{
		Concurrency:       handlers,
		TaskCheckInterval: time.Millisecond,
		LogLevel:          asynq.ErrorLevel,
	})
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		return decodeAndHandle(task.Payload(), handle)
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}

func (q asynqQueue) close() error { return q.client.Close() }
