// Fairdispatch gives 50 jobs to a fast worker and a slow one. With a large
// prefetch each gets half, and the fast one then idles. With a prefetch of 1,
// each gets a job only when it has finished the last.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-queue/warren/examples/internal/scratch"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
	"github.com/warren-queue/warren/worker"
)

var task = jobs.Define[int]("task")

func main() {
	err := scratch.Run(func(ctx context.Context, db *sqlite.DB, _ string) error {
		return compare(ctx, jobs.NewClient(db), os.Stdout)
	})
	if err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, client *jobs.Client, out io.Writer) error {
	for _, prefetch := range []int{50, 1} {
		// Delayed, so that both workers are waiting when the jobs come.
		if _, err := task.EnqueueMany(ctx, client, make([]int, 50), jobs.In(200*time.Millisecond)); err != nil {
			return err
		}
		start := time.Now()
		fast, slow, err := race(ctx, client, prefetch)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "prefetch %2d: fast worker %d jobs, slow worker %d, in %.1f s\n", prefetch, fast, slow, time.Since(start).Seconds())
	}
	return nil
}

// race runs both workers until they have finished 50 jobs between them.
func race(ctx context.Context, client *jobs.Client, prefetch int) (fast, slow int, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var finished atomic.Int64
	for count, takes := range map[*int]time.Duration{&fast: 25 * time.Millisecond, &slow: 200 * time.Millisecond} {
		w := worker.New(client, worker.Config{Concurrency: 1, Prefetch: prefetch})
		worker.Handle(w, task, func(context.Context, *jobs.Job[int]) error {
			time.Sleep(takes)
			if *count++; finished.Add(1) == 50 {
				stop()
			}
			return nil
		})
		group.Go(func() error { return w.Run(ctx) })
	}
	err = group.Wait()
	return fast, slow, err
}
