package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	batchSize  = 1000
	maxBacklog = 300_000
)

var workloads = slices.Concat(grouped("core", core), grouped("features", features), grouped("scale", scale), grouped("operating", operating), grouped("shapes", shapes()), grouped("long", long))

// core is what every system runs. The other groups are Warren's alone.
var core = []workload{
	{name: "one", run: stream{producers: 1, batch: 1}.run},
	{name: "many", run: stream{producers: 64, batch: 1}.run},
	{name: "bulk", run: stream{producers: 1, batch: batchSize}.run},
	{name: "drain1", prepare: fill, run: drain{handlers: 1}.run},
	{name: "drain16", prepare: fill, run: drain{handlers: 16}.run},
	{name: "drain1000", prepare: fill, run: drain{handlers: 1000}.run},
	{name: "flow", run: stream{producers: 64, batch: 1, handlers: 256}.run},
	{name: "wake", latency: true, run: wake},
}

// A workload measures one figure on any system.
type workload struct {
	name    string
	latency bool                                // the figure is microseconds, not jobs per second
	prepare func(context.Context, *trial) error // optional; neither timed nor profiled
	run     func(context.Context, *trial) error

	group string
	unit  string // if the figure is neither jobs per second nor wake's; lower is then better
	goal  goal
	slow  time.Duration // added to the time limit
}

func grouped(group string, list []workload) []workload {
	for i := range list {
		list[i].group = group
	}
	return list
}

func (w workload) runsOn(sys system) bool { return sys.warren || w.group == "core" }

// A trial is one run of a workload on an open queue.
type trial struct {
	request
	queue   queue
	backlog int

	// record gives the figure so far, and the last one stands. Workloads call it
	// before they stop a system, so that one which hangs there still has a figure.
	record func(float64)
}

// A stream enqueues without pause. It counts the jobs handled or, when it has
// no handlers, the jobs confirmed.
type stream struct{ producers, batch, handlers int }

func (s stream) run(ctx context.Context, t *trial) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)

	var confirmed, handled atomic.Int64
	for range s.producers {
		group.Go(func() error {
			for serial := 0; running.Err() == nil; serial += s.batch {
				// The call in flight is left to finish, so that any error is a real one.
				if err := s.send(ctx, t.queue, serial); err != nil {
					return fmt.Errorf("enqueue: %w", err)
				}
				confirmed.Add(int64(s.batch))
			}
			return nil
		})
	}
	count := &confirmed
	if s.handlers > 0 {
		count = &handled
		group.Go(func() error {
			return t.queue.work(running, s.handlers, func(job) { handled.Add(1) })
		})
	}

	pause(running, t.Window/10) // lets pools connect and statements be prepared
	before, start := count.Load(), time.Now()
	pause(running, t.Window)
	t.record(rate(count.Load()-before, start))
	stop()
	return group.Wait()
}

func (s stream) send(ctx context.Context, q queue, serial int) error {
	if s.batch == 1 {
		return q.enqueue(ctx, newJob(serial))
	}
	return q.enqueueBatch(ctx, newBatch(serial, s.batch))
}

// fill builds a backlog for at most one window, so a slow system gets a
// smaller one. That can only help it.
func fill(ctx context.Context, t *trial) error {
	for start := time.Now(); t.backlog < maxBacklog && time.Since(start) < t.Window; t.backlog += batchSize {
		if err := t.queue.enqueueBatch(ctx, newBatch(t.backlog, batchSize)); err != nil {
			return fmt.Errorf("fill the backlog: %w", err)
		}
	}
	return nil
}

// A drain works off the backlog, to the last ack or the end of the window.
type drain struct{ handlers int }

func (d drain) run(ctx context.Context, t *trial) error {
	running, stop := context.WithTimeout(ctx, t.Window)
	defer stop()
	group, running := errgroup.WithContext(running)

	var handled atomic.Int64
	backlog, start := int64(t.backlog), time.Now()
	group.Go(func() error {
		return t.queue.work(running, d.handlers, func(job) {
			if handled.Add(1) == backlog {
				stop()
			}
		})
	})
	<-running.Done()
	inWindow := handled.Load()
	t.record(rate(inWindow, start))

	if err := group.Wait(); err != nil {
		return err
	}
	if total := handled.Load(); total > backlog {
		return fmt.Errorf("handlers ran %d times for %d jobs", total, backlog)
	}
	if inWindow == backlog {
		t.record(rate(backlog, start))
	}
	return nil
}

// wake times single jobs from the call to enqueue until a handler has them.
func wake(ctx context.Context, t *trial) error {
	const handlers = 16
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)

	arrived := make(chan time.Time, 1)
	group.Go(func() error {
		return t.queue.work(running, handlers, func(job) { arrived <- time.Now() })
	})
	probe := func() (float64, error) {
		// The queue goes idle for a random time, so as not to fall in step with a poll.
		pause(running, 5*time.Millisecond+rand.N(5*time.Millisecond))
		start := time.Now()
		if err := t.queue.enqueue(ctx, newJob(0)); err != nil {
			return 0, fmt.Errorf("enqueue: %w", err)
		}
		select {
		case at := <-arrived:
			return float64(at.Sub(start)) / float64(time.Microsecond), nil
		case <-running.Done():
			return 0, running.Err()
		}
	}
	group.Go(func() error {
		defer stop()
		if _, err := probe(); err != nil { // the first also waits for the worker to start
			return err
		}
		var delays []float64
		for start := time.Now(); len(delays) == 0 || time.Since(start) < t.Window; {
			delay, err := probe()
			if err != nil {
				return err
			}
			delays = append(delays, delay)
		}
		t.record(median(delays))
		return nil
	})
	return group.Wait()
}

func rate(count int64, since time.Time) float64 {
	return float64(count) / time.Since(since).Seconds()
}

// pause sleeps, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
