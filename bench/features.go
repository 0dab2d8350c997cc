package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// features measure what each feature costs, beside the same work without it.
var features = []workload{
	{name: "consume16", prepare: fill, run: consume(16), goal: goal{against: "drain16", ratio: 0.9}},
	{name: "publish", prepare: bindTopics, run: publish, goal: goal{against: "many", ratio: 0.7}},
	{name: "unique", prepare: fillEach(uniqueKey), run: drain{handlers: 1000}.run, goal: goal{against: "drain1000", ratio: 0.4}},
	{name: "ordered", prepare: fillEach(orderKey), run: drain{handlers: 1000}.run, goal: goal{against: "drain1000", ratio: 0.4}},
	{name: "unique16", prepare: fillEach(uniqueKey), run: drain{handlers: 16}.run, goal: goal{against: "drain16", ratio: 0.4}},
	{name: "ordered16", prepare: fillEach(orderKey), run: drain{handlers: 16}.run, goal: goal{against: "drain16", ratio: 0.4}},
	{name: "fan-in-10k", run: fanIn(10_000)},
	{name: "fan-in-100k", run: fanIn(100_000), slow: time.Minute, goal: goal{against: "fan-in-10k", ratio: 0.8}},
	{name: "retention", run: flowWithRetention, slow: time.Minute, goal: goal{against: "flow", ratio: 0.7}},
	{name: "flow-4-processes", run: flowInProcesses(4), goal: goal{against: "flow", ratio: 0.5}},
	{name: "wake-across", latency: true, run: wakeAcross, goal: goal{against: "wake", ratio: 0.334}},
	{name: "idle", unit: "% of a core", run: idle, slow: 10 * time.Second, goal: goal{atMost: 0.5}},
	{name: "xargs", run: xargs},
	{name: "cli-worker", run: cliWorker, slow: time.Minute, goal: goal{against: "xargs", ratio: 0.8}},
}

// client returns the client behind a trial of Warren.
func (t *trial) client() *jobs.Client { return t.queue.(warrenQueue).client }

// consumingQueue works with manual acks, from as many goroutines as the pool has.
type consumingQueue struct{ warrenQueue }

func (q consumingQueue) work(ctx context.Context, handlers int, handle func(job)) error {
	consumer, err := worker.Consume(ctx, q.client, worker.ConsumeConfig{Prefetch: handlers}, queueName)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for range handlers {
		group.Go(func() error {
			for delivery, err := range consumer.All(ctx) {
				if err == nil {
					err = decodeAndHandle(delivery.Payload, handle)
				}
				if err == nil {
					err = delivery.Ack(delivery.Context())
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), consumer.Close())
}

func consume(handlers int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		t.queue = consumingQueue{warrenQueue{client: t.client()}}
		return drain{handlers: handlers}.run(ctx, t)
	}
}

const topics = 1000

func bindTopics(ctx context.Context, t *trial) error {
	err := t.client().DeclareExchange(ctx, "events", jobs.Topic)
	for i := 0; i < topics && err == nil; i++ {
		err = t.client().Bind(ctx, "events", "tenant-"+strconv.Itoa(i), "order."+strconv.Itoa(i)+".#")
	}
	return err
}

type publishingQueue struct{ warrenQueue }

func (q publishingQueue) enqueue(ctx context.Context, j job) error {
	_, err := warrenKind.Publish(ctx, q.client, "events", "order.500."+strconv.Itoa(j.Serial), j)
	return err
}

func publish(ctx context.Context, t *trial) error {
	t.queue = publishingQueue{warrenQueue{client: t.client()}}
	return stream{producers: 64, batch: 1}.run(ctx, t)
}

func uniqueKey(serial int) jobs.Option { return jobs.Unique("key-" + strconv.Itoa(serial)) }
func orderKey(serial int) jobs.Option  { return jobs.OrderKey("key-" + strconv.Itoa(serial%1000)) }

// varyingQueue gives each job of a batch an option of its own.
type varyingQueue struct {
	warrenQueue
	option func(serial int) jobs.Option
}

func (q varyingQueue) enqueueBatch(ctx context.Context, list []job) error {
	var batch jobs.Batch
	for _, j := range list {
		warrenKind.Add(&batch, j, q.option(j.Serial))
	}
	_, err := q.client.EnqueueBatch(ctx, &batch)
	return err
}

func fillEach(option func(serial int) jobs.Option) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		plain := t.queue
		t.queue = varyingQueue{warrenQueue{client: t.client()}, option}
		defer func() { t.queue = plain }()
		return fill(ctx, t)
	}
}

// fanIn times a graph from building it to the end of its final job. If that takes linear time, every width has one rate.
func fanIn(width int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		start := time.Now()
		var batch jobs.Batch
		parts := make([]jobs.Step, width)
		for i := range parts {
			parts[i] = warrenKind.Add(&batch, newJob(i))
		}
		final := warrenKind.Add(&batch, newJob(width), jobs.AfterSteps(parts...))
		receipts, err := t.client().EnqueueBatch(ctx, &batch)
		if err != nil {
			return err
		}
		return whileWorking(ctx, t.queue, 1000, func(job) {}, func(ctx context.Context) error {
			_, err := jobs.Result[string](ctx, t.client(), receipts[final.Index()].ID)
			t.record(rate(int64(width), start))
			return err
		})
	}
}

// whileWorking runs handlers for as long as during takes.
func whileWorking(ctx context.Context, q queue, handlers int, handle func(job), during func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return q.work(running, handlers, handle) })
	err := during(running)
	stop()
	return errors.Join(err, group.Wait())
}

// steadyFlow runs flow with a short retention, and returns the rate at which jobs were deleted in each period.
func steadyFlow(ctx context.Context, t *trial, periods int, period time.Duration) (rates []float64, err error) {
	if err := t.client().DeclareQueue(ctx, queueName, jobs.Retention(time.Second)); err != nil {
		return nil, err
	}
	var handled atomic.Int64
	err = whileWorking(ctx, t.queue, 256, func(job) { handled.Add(1) }, func(running context.Context) error {
		producing, stop := context.WithCancel(running)
		defer stop()
		var group errgroup.Group
		for range 64 {
			group.Go(func() (err error) {
				for serial := 0; producing.Err() == nil && err == nil; serial++ {
					err = t.queue.enqueue(ctx, newJob(serial))
				}
				return err
			})
		}
		var before int64
		for i, start := 0, time.Now(); i <= periods && err == nil; i++ {
			wait := period
			if i == 0 {
				wait = 3 * time.Second // until deleting has begun
			}
			pause(running, wait)
			var kept int64
			kept, err = t.client().Count(ctx, jobs.Filter{States: []jobs.State{jobs.Done}})
			deleted := handled.Load() - kept
			if i > 0 {
				rates = append(rates, rate(deleted-before, start))
			}
			before, start = deleted, time.Now()
		}
		stop()
		return errors.Join(err, group.Wait())
	})
	return rates, err
}

// flowWithRetention counts a job only once it has been deleted again.
func flowWithRetention(ctx context.Context, t *trial) error {
	rates, err := steadyFlow(ctx, t, 1, 10*t.Window) // long, since jobs are deleted in a burst each second or so
	if err == nil {
		t.record(rates[0])
	}
	return err
}

var long = []workload{{name: "steady", unit: "first 3 minutes over last 3", slow: 11 * time.Minute, goal: goal{atMost: 1.1}, run: steady}}

// steady shows whether ten minutes of inserts and deletes slow the database down.
func steady(ctx context.Context, t *trial) error {
	rates, err := steadyFlow(ctx, t, 10, time.Minute)
	if err == nil {
		note("jobs per second in each minute: %.0f", rates)
		t.record(median(rates[:3]) / median(rates[7:]))
	}
	return err
}

func idle(ctx context.Context, t *trial) error {
	w := worker.New(t.client(), worker.Config{})
	for i := range 50 {
		kind := jobs.Define[job](fmt.Sprint("queue-", i))
		worker.Handle(w, kind, func(context.Context, *jobs.Job[job]) error { return nil })
		if _, err := kind.Enqueue(ctx, t.client(), newJob(i)); err != nil {
			return err
		}
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	group.Go(func() error { return w.Run(running) })
	pause(ctx, 2*time.Second)
	before, _, beforeErr := ownUsage()
	pause(ctx, 3*t.Window)
	after, _, afterErr := ownUsage()
	t.record(100 * float64(after-before) / float64(3*t.Window))
	stop()
	return errors.Join(beforeErr, afterErr, group.Wait())
}
