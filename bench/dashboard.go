package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

const (
	fewJobs  = 5_000
	manyJobs = 5_000_000
	// livePeriod is how often an open tab fetches its page.
	livePeriod = 2 * time.Second
)

// operating shows that looking at a queue costs the same at any size, and costs the workers little.
var operating = []workload{
	{name: "pages-5m", unit: "x the time at 5,000", run: pagesAtScale, slow: 10 * time.Minute, goal: goal{atMost: 3}},
	{name: "stats-5m", unit: "x the time at 5,000", run: statsAtScale, slow: 10 * time.Minute, goal: goal{atMost: 3}},
	{name: "search-5m", unit: "ms", run: searchAtScale, slow: 10 * time.Minute, goal: goal{atMost: 1000}},
	{name: "five-tabs", unit: "x the time per job", run: fiveTabs, slow: 10 * time.Minute, goal: goal{atMost: 1.05}},
}

// addMixed adds jobs of which 2% are dead, 18% done, 5% scheduled, 5% blocked and the rest ready.
func addMixed(ctx context.Context, t *trial, count int) error {
	finished := jobs.Queue("finished")
	if err := enqueueAside(ctx, t, count/5, finished); err != nil {
		return err
	}
	w := worker.New(t.client(), worker.Config{Concurrency: 1000, Logger: slog.New(slog.DiscardHandler)})
	worker.Handle(w, warrenKind, func(_ context.Context, j *jobs.Job[job]) error {
		if serial := j.Args.Serial; serial%10 == 0 {
			return jobs.Reject(fmt.Errorf("order %d: status %d", serial, 500+serial/10%5))
		}
		return nil
	}, worker.Queue("finished"))
	_, err := w.Drain(ctx)
	return errors.Join(err, enqueueAside(ctx, t, count/20, jobs.In(24*time.Hour)),
		enqueueAside(ctx, t, count/20, jobs.Queue("ordered"), jobs.OrderKey("one")), enqueueAside(ctx, t, count*7/10))
}

// site is a running warren dashboard.
type site struct{ root, token string }

func withDashboard(ctx context.Context, t *trial, use func(site) error) error {
	return withCLI(ctx, t, func(c cli) error {
		running, stop := context.WithCancel(ctx)
		defer stop()
		cmd := c.command(running, "dashboard", "--addr", "127.0.0.1:0")
		cmd.Env, cmd.Stderr = append(os.Environ(), "WARREN_TOKEN="), os.Stderr
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		defer func() { stop(); _ = cmd.Wait() }() // it is killed
		link, err := bufio.NewReader(stdout).ReadString('\n')
		if err != nil {
			return fmt.Errorf("read the dashboard's link: %w", err)
		}
		root, token, _ := strings.Cut(strings.TrimSpace(link), "?token=")
		return use(site{root, token})
	})
}

// load times a page.
func (s site) load(page string) (time.Duration, error) {
	request, err := http.NewRequest(http.MethodGet, s.root+page, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
		err = fmt.Errorf("/%s: %s", page, response.Status)
	}
	return time.Since(start), errors.Join(err, response.Body.Close())
}

// worstGrowth times each subject among few jobs and then among many, and records the largest ratio.
func worstGrowth(ctx context.Context, t *trial, subjects []string, timeOf func(string) (time.Duration, error)) error {
	milliseconds := map[string][]float64{}
	for _, count := range []int{fewJobs, manyJobs - fewJobs} {
		if err := addMixed(ctx, t, count); err != nil {
			return err
		}
		settleDisk()
		samples := map[string][]float64{}
		for range 21 {
			for _, subject := range subjects {
				took, err := timeOf(subject)
				if err != nil {
					return err
				}
				samples[subject] = append(samples[subject], took.Seconds()*1000)
			}
		}
		for _, subject := range subjects {
			milliseconds[subject] = append(milliseconds[subject], median(samples[subject]))
		}
	}
	var worst float64
	for _, subject := range subjects {
		few, many := milliseconds[subject][0], milliseconds[subject][1]
		note("%q: %.2f ms, then %.2f ms", subject, few, many)
		worst = max(worst, many/few)
	}
	t.record(worst)
	return nil
}

func pagesAtScale(ctx context.Context, t *trial) error {
	pages := []string{
		"", "?range=1d", "queue?name=bench", "jobs", "jobs?queue=bench&kind=bench&order=oldest", "jobs/1", "jobs/1400", "jobs/4000",
		"dead", "workers", "schedules", "exchanges", "enqueue", "confirm?action=retry&state=dead", "metrics",
	}
	for _, state := range jobs.States() {
		pages = append(pages, "jobs?state="+state.String())
	}
	return withDashboard(ctx, t, func(s site) error { return worstGrowth(ctx, t, pages, s.load) })
}

func statsAtScale(ctx context.Context, t *trial) error {
	return withCLI(ctx, t, func(c cli) error {
		return worstGrowth(ctx, t, []string{"stats"}, func(command string) (time.Duration, error) { return timed(c.command(ctx, command)) })
	})
}

// searchAtScale records the slowest of several searches, each made once.
func searchAtScale(ctx context.Context, t *trial) error {
	if err := addMixed(ctx, t, manyJobs); err != nil {
		return err
	}
	return withDashboard(ctx, t, func(s site) error {
		var slowest time.Duration
		for _, page := range []string{
			"jobs?q=absent", "jobs?q=shipped", "jobs?q=absent&order=oldest", "jobs?q=absent&state=ready", "jobs?q=absent&state=dead",
			"jobs?q=status+503&queue=finished", "confirm?action=delete&q=absent",
		} {
			took, err := s.load(page)
			if err != nil {
				return err
			}
			note("%q: %v", page, took.Round(time.Millisecond))
			slowest = max(slowest, took)
		}
		t.record(slowest.Seconds() * 1000)
		return nil
	})
}

// fiveTabs drains with 16 handlers while tabs are in turn closed and open. A
// difference of 5% is within the noise between trials, so it compares neighbouring periods of one.
func fiveTabs(ctx context.Context, t *trial) error {
	if err := addMixed(ctx, t, manyJobs); err != nil {
		return err
	}
	return withDashboard(ctx, t, func(s site) error {
		running, stop := context.WithCancel(ctx)
		defer stop()
		var group errgroup.Group
		var handled atomic.Int64
		group.Go(func() error { return t.queue.work(running, 16, func(job) { handled.Add(1) }) })
		_, err := s.watch(running, true, &handled) // warms both up
		var ratios []float64
		for pair := 0; pair < 15 && err == nil; pair++ {
			rates := map[bool]float64{}
			for _, open := range []bool{pair%2 == 0, pair%2 != 0} {
				if err == nil {
					rates[open], err = s.watch(running, open, &handled)
				}
			}
			if handled.Load() >= manyJobs*7/10 { // the backlog ran out within this pair
				break
			}
			ratios = append(ratios, rates[false]/rates[true])
		}
		stop()
		if err = errors.Join(err, group.Wait()); err != nil || len(ratios) == 0 {
			return cmp.Or(err, errors.New("the backlog ran out before it was measured"))
		}
		note("the pairs of periods gave %.2f", ratios)
		t.record(median(ratios))
		return nil
	})
}

// watch returns the workers' rate over one period, in which each open tab fetches its page.
func (s site) watch(ctx context.Context, open bool, handled *atomic.Int64) (float64, error) {
	tabs := []string{"", "?range=1d", "queue?name=bench", "dead", "workers"}
	before, start := handled.Load(), time.Now()
	for i, page := range tabs {
		if open {
			if _, err := s.load(page); err != nil {
				return 0, err
			}
		}
		pause(ctx, livePeriod*time.Duration(i+1)/time.Duration(len(tabs))-time.Since(start))
	}
	return rate(handled.Load()-before, start), nil
}
