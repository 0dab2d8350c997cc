package jobs

import (
	"context"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Activity is what happened in a queue, over all processes. Each saves its
// figures about once a second, so a crash can leave some uncounted; and a job
// enqueued in a transaction is counted even if that rolls back.
type Activity struct {
	Minute   time.Time // its start; zero in Totals
	Enqueued int64
	Started  int64
	Done     int64
	Failed   int64 // attempts that failed, and jobs that expired
	Backlog  int64 // ready and blocked jobs when last seen
	// WaitSeconds is the time from due to claimed, summed over the jobs started. It can outgrow a time.Duration.
	WaitSeconds float64
}

// History returns the minutes since a time in which something was recorded,
// oldest first, for each of the queues. The queue "" sums all. About a day is kept.
func (c *Client) History(ctx context.Context, since time.Time, queues ...string) (map[string][]Activity, error) {
	for _, queue := range queues {
		if err := rules.CheckKey("queue name", queue); err != nil {
			return nil, err
		}
	}
	samples, err := read(ctx, c, func(r store.Reader) ([]store.Sample, error) {
		return r.History(queues, max(1, store.TimeOf(since.Truncate(time.Minute))), store.Never)
	})
	history := map[string][]Activity{}
	for _, s := range samples {
		history[s.Queue] = append(history[s.Queue], activityOf(s))
	}
	return history, err
}

// Totals returns the activity of each queue since it was created.
func (c *Client) Totals(ctx context.Context) (map[string]Activity, error) {
	samples, err := read(ctx, c, func(r store.Reader) ([]store.Sample, error) {
		queues, err := r.Queues(nil)
		if err != nil {
			return nil, err
		}
		names := make([]string, len(queues))
		for i, q := range queues {
			names[i] = q.Name
		}
		return r.History(names, 0, 0)
	})
	totals := map[string]Activity{}
	for _, s := range samples {
		totals[s.Queue] = activityOf(s)
	}
	return totals, err
}

func activityOf(s store.Sample) Activity {
	return Activity{
		Minute: s.Minute.Time(), Enqueued: s.Enqueued, Started: s.Started, Done: s.Done, Failed: s.Failed, Backlog: s.Backlog,
		WaitSeconds: float64(s.WaitedMS) / 1000,
	}
}
