package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/command"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// commandWorker is a worker whose handler is a command.
type commandWorker struct {
	app            *app
	config         worker.Config
	drain, verbose bool
}

func workerCommand(a *app) *cobra.Command {
	w := &commandWorker{app: a, config: worker.Config{Concurrency: runtime.NumCPU()}}
	cmd := &cobra.Command{
		Use:   "worker QUEUE... [flags] -- COMMAND [ARG...]",
		Short: "Run a command for each job",
		Long: `Run COMMAND once for each job in the queues, with no shell. The payload replaces
an argument that is exactly {}; without one it is on standard input.

Exit 0 makes the job done, 65 makes it dead at once, and anything else retries it.
Standard output is stored as the job's result, and the end of standard error as
its error. WARREN_JOB_ID, WARREN_QUEUE, WARREN_KIND and WARREN_ATTEMPT are set.

Ctrl-C lets running commands finish. A second one stops them, and gives their jobs back.`,
		Example: `  warren worker thumbnails -- ./resize.sh {}
  warren worker welcome receipts --concurrency 8 -- python3 send.py
  warren worker logs --drain -- sh -c 'gzip < "$1" > "$1.gz"' sh {}`,
		Args: checkWorkerArgs,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			names, _ := a.complete(queueNames)(cmd, args, typed)
			return names, cobra.ShellCompDirectiveDefault // a command's path, if it is no queue
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			return w.run(cmd.Context(), slices.Compact(slices.Sorted(slices.Values(args[:dash]))), args[dash:])
		},
	}
	addFlag(cmd, "concurrency", "run `N` commands at once (default the number of CPUs)", between(1, rules.MaxPrefetch), into(&w.config.Concurrency))
	addFlag(cmd, "prefetch", "hold at most `N` jobs, running or not (default the concurrency)", between(1, rules.MaxPrefetch), into(&w.config.Prefetch))
	addFlag(cmd, "lease", "let others take its jobs once it has been frozen for `D` (default 30s)", parseLease, into(&w.config.Lease))
	addFlag(cmd, "grace", "when stopping, wait `D` for running commands (default 30s)", parseWait, into(&w.config.Grace))
	cmd.Flags().StringVar(&w.config.Name, "name", "", "a `NAME` for the list of workers (default the command's)")
	cmd.Flags().BoolVar(&w.drain, "drain", false, "exit when nothing is left to run, with 1 if a job died; jobs get 3 attempts by default")
	cmd.Flags().BoolVarP(&w.verbose, "verbose", "v", false, "log each job that succeeds, and not only those that fail")
	return cmd
}

// parseLease refuses what the worker would, but before a database is created.
func parseLease(text string) (time.Duration, error) {
	lease, err := human.ParseDuration(text)
	if err == nil && lease < 100*time.Millisecond {
		err = errors.New("it must be at least 100ms")
	}
	return lease, err
}

func checkWorkerArgs(cmd *cobra.Command, args []string) error {
	dash := cmd.ArgsLenAtDash()
	switch {
	case dash == 0 || len(args) == 0:
		return usage("QUEUE is missing")
	case dash < 0 || dash == len(args):
		return usage("COMMAND is missing; put it after --, as in: warren worker QUEUE -- ./script.sh {}")
	}
	return errors.Join(mapped(args[:dash], func(queue string) error { return rules.CheckName("queue name", queue) })...)
}

func (w *commandWorker) run(ctx context.Context, queues, commandLine []string) error {
	database, err := w.app.addressForCommands()
	if err != nil {
		return err
	}
	runner, err := command.New(ctx, commandLine, "WARREN_DB="+database)
	if err != nil {
		return err
	}
	defer runner.Close()
	connect := w.app.create
	if w.drain {
		connect = w.app.open
	}
	client, err := connect(ctx)
	if err != nil {
		return err
	}

	logger := w.app.logger()
	if args := commandLine[1:]; !slices.Contains(args, command.Placeholder) && strings.Contains(strings.Join(args, " "), command.Placeholder) {
		logger.Warn("{} is replaced only where it is a whole argument, so the payload goes to standard input; for a shell, use: sh -c '... \"$1\"' sh {}")
	}
	w.config.Logger, w.config.Name = logger, cmp.Or(w.config.Name, rules.Cut(human.Line(filepath.Base(commandLine[0])), jobs.MaxName))
	if w.verbose {
		w.config.Middleware = []worker.Middleware{logSuccess(logger)}
	}
	pool := worker.New(client, w.config)
	for _, queue := range queues {
		worker.HandleQueue(pool, queue, runner.Handle)
	}
	var aborted atomic.Bool
	w.app.onSecondSignal(func() {
		aborted.Store(true)
		pool.Abort()
		runner.Close()
	})
	defer context.AfterFunc(ctx, func() { logger.Info("stopping once running jobs finish; press Ctrl-C again to stop them now") })()

	if w.drain {
		return w.app.drain(ctx, client, pool, queues)
	}
	logger.Info("waiting for jobs", "queues", strings.Join(queues, ","), "concurrency", min(w.config.Concurrency, cmp.Or(w.config.Prefetch, w.config.Concurrency)))
	if err := pool.Run(ctx); err != nil || !aborted.Load() {
		return err
	}
	return errInterrupted
}

func logSuccess(logger *slog.Logger) worker.Middleware {
	return func(next worker.Handler) worker.Handler {
		return func(ctx context.Context, job *jobs.Info) error {
			start := time.Now()
			err := next(ctx, job)
			if err == nil {
				logger.Info("job succeeded", "job", job.ID, "queue", job.Queue, "attempt", job.Attempt, "took", human.Roughly(time.Since(start)))
			}
			return err
		}
	}
}
