package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// sibling runs another workload on the trial's storage, in a process of its own.
func (t *trial) sibling(ctx context.Context, workload string) (sample, error) {
	return measureInChild(ctx, request{System: t.System, Workload: workload, Address: t.Address, Window: t.Window})
}

// flowInProcesses sums the rates of several processes that each run flow, and fails if one is starved.
func flowInProcesses(n int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		rates := make([]float64, n)
		var group errgroup.Group
		for i := range rates {
			group.Go(func() error {
				s, err := t.sibling(ctx, "flow")
				rates[i] = s.value
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		total := 0.0
		for _, r := range rates {
			total += r
		}
		note("jobs per second in each process: %.0f", rates)
		if slices.Min(rates) < total/float64(n)/4 {
			return fmt.Errorf("a process had under a quarter of its share: %.0f", rates)
		}
		t.record(total)
		return nil
	}
}

// ticker is the producer for wakeAcross: now and then it enqueues the time.
var ticker = workload{name: "ticker", run: func(ctx context.Context, t *trial) (err error) {
	for start := time.Now(); time.Since(start) < t.Window && err == nil; {
		pause(ctx, 5*time.Millisecond+rand.N(5*time.Millisecond))
		err = t.queue.enqueue(ctx, newJob(int(time.Now().UnixMicro())))
	}
	return err
}}

func wakeAcross(ctx context.Context, t *trial) error {
	var mu sync.Mutex
	var delays []float64
	err := whileWorking(ctx, t.queue, 16, func(j job) {
		delay := float64(time.Now().UnixMicro() - int64(j.Serial))
		mu.Lock()
		defer mu.Unlock()
		delays = append(delays, delay)
	}, func(ctx context.Context) error {
		_, err := t.sibling(ctx, ticker.name)
		return err
	})
	if err == nil && len(delays) > 0 {
		t.record(median(delays))
	}
	return err
}
