package jobstest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

// Run runs w, which must be made with q.Client, until none of its jobs is left
// waiting for time to pass: each is finished, paused, or blocked by a job that
// w does not run. Whenever w is idle, the clock skips to the next thing due.
//
// Work that has no end, such as a job that always snoozes, fails the test after 10,000 skips. Use RunFor for that.
func (q *Queue) Run(w *worker.Worker) {
	q.t.Helper()
	q.check(q.run(w, store.Never))
}

// RunFor is Run for a span of the queue's clock. It does what falls due within
// d, schedules' ticks too, and leaves the rest. With 0 it runs only what is ready.
func (q *Queue) RunFor(w *worker.Worker, d time.Duration) {
	q.t.Helper()
	q.check(rules.NotNegative("the span", d))
	q.check(q.run(w, q.db.now().Add(d)))
}

func (q *Queue) run(w *worker.Worker, until store.Time) error {
	older, err := q.Client.Workers(context.Background())
	if err != nil {
		return err
	}
	var newest int64
	for _, other := range older {
		newest = max(newest, other.ID)
	}
	running, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- w.Run(running)
		stop()
	}()
	err = q.keepTime(running, newest, until)
	stop()
	return errors.Join(err, <-ended)
}

// keepTime skips each wait of the first consumer whose id is above after.
func (q *Queue) keepTime(ctx context.Context, after int64, until store.Time) error {
	for skips, start := 0, time.Now(); ctx.Err() == nil; {
		now := q.db.now()
		outlook, started, err := q.outlook(after, now)
		switch {
		case err != nil:
			return err
		case !started && time.Since(start) > startPatience:
			return errors.New("the worker has not appeared in this queue; make it with the queue's Client")
		case !started || outlook.Next <= now: // the worker has something to do
		case until == store.Never && !outlook.Waiting:
			return nil
		case outlook.Next > until:
			q.db.skipTo(until)
			return nil
		case until == store.Never && skips == q.maxSkips:
			return fmt.Errorf("jobs are still waiting after %d skips of the clock; use RunFor for work that has no end", skips)
		default:
			skips++
			q.db.skipTo(outlook.Next)
		}
		select {
		case <-q.db.committed:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

const startPatience = 30 * time.Second

func (q *Queue) outlook(after int64, now store.Time) (outlook engine.Outlook, started bool, err error) {
	err = q.db.Read(context.Background(), func(r store.Reader) error {
		consumers, err := r.Consumers()
		for _, c := range consumers {
			if started = c.ID > after; started {
				outlook, err = engine.OutlookOf(r, c, now)
				break
			}
		}
		return err
	})
	return outlook, started, err
}
