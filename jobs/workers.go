package jobs

import (
	"context"
	"time"

	"github.com/warren-queue/warren/store"
)

// Subscription is a queue, and the kinds that a worker takes from it.
type Subscription = store.Subscription

// WorkerInfo describes a worker or manual consumer, in any process.
type WorkerInfo struct {
	ID            int64
	Name, Host    string
	PID           int
	StartedAt     time.Time
	LastBeat      time.Time
	Lease         time.Duration
	Concurrency   int // zero for a manual consumer
	Prefetch      int
	Subscriptions []Subscription
	Holds         []int64 // the ids of the jobs leased to it
	// Silent says that it has died or missed its lease, and that no other process has yet taken its jobs.
	Silent bool
}

// Workers returns the registered workers, oldest first.
func (c *Client) Workers(ctx context.Context) ([]WorkerInfo, error) {
	return read(ctx, c, func(r store.Reader) ([]WorkerInfo, error) {
		consumers, err := r.Consumers()
		workers := make([]WorkerInfo, len(consumers))
		for i, w := range consumers {
			workers[i] = WorkerInfo{
				ID: w.ID, Name: w.Name, Host: w.Host, PID: w.PID, StartedAt: w.Started.Time(), LastBeat: w.Beat.Time(), Lease: w.Lease,
				Concurrency: w.Concurrency, Prefetch: w.Prefetch, Subscriptions: w.Subscriptions, Silent: c.silent(w, r.Now()),
			}
			leases, err := r.LeasesOf(w.ID)
			if err != nil {
				return nil, err
			}
			for _, held := range leases {
				workers[i].Holds = append(workers[i].Holds, held.ID)
			}
		}
		return workers, err
	})
}

func (c *Client) silent(w store.Consumer, now store.Time) bool {
	return now.Sub(w.Beat) > w.Lease || c.store.Gone(w.Process)
}

// liveSubscriptions returns each queue's subscriptions, oldest first, leaving out silent workers.
func (c *Client) liveSubscriptions(r store.Reader) (map[string][]Subscription, error) {
	consumers, err := r.Consumers()
	byQueue := map[string][]Subscription{}
	for _, consumer := range consumers {
		if c.silent(consumer, r.Now()) {
			continue
		}
		for _, s := range consumer.Subscriptions {
			byQueue[s.Queue] = append(byQueue[s.Queue], s)
		}
	}
	return byQueue, err
}
