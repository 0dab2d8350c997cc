package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/warren-queue/warren/dashboard"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

func demoCommand(a *app) *cobra.Command {
	var addr string
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run sample jobs, workers and the dashboard on a temporary file",
		Long: `Run an imaginary shop on a temporary file: orders published to an exchange,
emails that fail and are retried, payments that are dead-lettered, a backlog of
thumbnails, and reports on a schedule. It prints the link to their dashboard.
Ctrl-C stops it and removes the file. It never touches --db or WARREN_DB.`,
		Example: `  warren demo
  warren demo --for 30s --addr 127.0.0.1:7878`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			site, err := a.listen(addr)
			if err != nil {
				return err
			}
			return a.demo(cmd.Context(), site, length)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:0", "serve the dashboard on `HOST:PORT`; the port 0 picks a free one")
	addFlag(cmd, "for", "stop after the duration `D` (default: at Ctrl-C)", human.ParseDuration, into(&length))
	return cmd
}

func (a *app) demo(ctx context.Context, site *site, length time.Duration) (err error) {
	dir, err := os.MkdirTemp("", "warren-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	a.onSecondSignal(func() {}) // stopping takes a moment, and an impatient Ctrl-C would leave the file
	path := filepath.Join(dir, "warren.db")
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	shop := &shop{client: jobs.NewClient(db), say: a.say}
	if err := shop.open(ctx); err != nil {
		return err
	}
	a.say("A sample shop is running until Ctrl-C. Other commands reach it too: warren --db %s stats", path)
	a.say("Its dashboard:")

	running, stop := context.WithCancel(ctx)
	defer stop()
	if length > 0 {
		defer time.AfterFunc(length, stop).Stop()
	}
	group, running := errgroup.WithContext(running)
	site.announce()
	group.Go(func() error { return site.serve(running, shop.client, dashboard.Act) })
	group.Go(func() error { return shop.trade(running) })
	for _, w := range shop.workers() {
		group.Go(func() error { return w.Run(running) })
	}
	group.Go(func() error {
		return every(running, 10*time.Second, func() error { return a.sayCounts(running, shop.client, "Dashboard: "+site.link) })
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return a.sayCounts(context.WithoutCancel(ctx), shop.client, "Stopped, and the file is removed.")
}

func (a *app) sayCounts(ctx context.Context, client *jobs.Client, ending string) error {
	queues, err := client.Stats(ctx)
	if err != nil {
		return err
	}
	var all jobs.Counts
	for _, q := range queues {
		all.Add(q.Counts)
	}
	var counts []string
	for _, state := range []jobs.State{jobs.Ready, jobs.Running, jobs.Scheduled, jobs.Done, jobs.Dead} {
		counts = append(counts, humanize.Comma(all[state])+" "+state.String())
	}
	a.say("%s. %s", strings.Join(counts, ", "), ending)
	return nil
}

// every calls do after each interval, until it fails or ctx ends.
func every(ctx context.Context, interval time.Duration, do func() error) error {
	for sleep(ctx, interval) == nil {
		if err := do(); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
