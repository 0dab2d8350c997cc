package jobs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/store"
)

// Why says in plain words why a job is not running, or who runs it. For a finished job it returns "".
func (c *Client) Why(ctx context.Context, id int64) (string, error) {
	return read(ctx, c, func(r store.Reader) (string, error) {
		job, err := readJob(r, id)
		if err != nil || job.State.Finished() {
			return "", err
		}
		lanes, err := r.LanesByID([]int64{job.Lane})
		if err != nil || len(lanes) == 0 {
			return "", err
		}
		queues, err := c.stats(r, []string{lanes[0].Queue})
		if err != nil || len(queues) == 0 {
			return "", err
		}
		x := explainer{client: c, Reader: r, job: job, kind: lanes[0].Kind, queue: queues[0]}
		err = x.explain()
		return strings.Join(x.reasons, "; "), err
	})
}

type explainer struct {
	store.Reader
	client  *Client
	job     *store.Job
	kind    string
	queue   QueueStats
	reasons []string
}

func (x *explainer) say(format string, args ...any) {
	x.reasons = append(x.reasons, fmt.Sprintf(format, args...))
}

func (x *explainer) explain() error {
	if x.job.State == Running {
		return x.holder()
	}
	if err := cmp.Or(x.parents(), x.gate()); err != nil {
		return err
	}
	if due := x.job.Marks.Due; due > x.Now() {
		what := "due later"
		if x.job.Cause != 0 {
			what = fmt.Sprintf("waiting to retry after attempt %d, due later", x.job.Marks.Spent)
		}
		x.say("%s, at %s (in %s)", what, due.Time().UTC().Format(time.RFC3339), roughly(due-x.Now()))
	}
	if x.queue.Paused {
		x.say("queue %q is paused", x.queue.Name)
	}
	takers, err := x.client.liveSubscriptions(x)
	if live := takers[x.queue.Name]; !anyTakes(live, x.kind) {
		x.say("no live worker takes kind %q from queue %q", x.kind, x.queue.Name)
	} else if x.queue.Settings.Exclusive && !live[0].Takes(x.kind) {
		x.say("the active consumer of exclusive queue %q does not take kind %q", x.queue.Name, x.kind)
	}
	if s := x.queue.Settings; x.job.State == Ready {
		if s.Concurrency > 0 && x.queue.Counts[Running] >= int64(s.Concurrency) {
			x.say("queue %q is at its concurrency limit of %d", x.queue.Name, s.Concurrency)
		}
		if s.Rate > 0 {
			x.say("queue %q has a rate limit of %d per %v", x.queue.Name, s.Rate, s.RatePeriod)
		}
	}
	if len(x.reasons) == 0 {
		x.say("waiting for a worker to have room; the queue has %d ready and %d running", x.queue.Counts[Ready], x.queue.Counts[Running])
	}
	return err
}

// roughly prints a span of time, which may be too long for a time.Duration.
func roughly(span store.Time) string {
	if days := span / store.Time(0).Add(24*time.Hour); days >= 2 {
		return fmt.Sprintf("%d days", days)
	}
	return span.Sub(0).Round(time.Second).String()
}

func (x *explainer) holder() error {
	consumers, err := x.Consumers()
	for _, w := range consumers {
		if w.ID != x.job.Lease.Consumer {
			continue
		}
		if x.say("held by worker %d (process %d on %s)", w.ID, w.PID, w.Host); x.client.silent(w, x.Now()) {
			x.say("that worker is dead or silent, and the next live one will release the job")
		} else if x.job.Lease.Cancelled {
			x.say("it has been told to stop")
		}
	}
	return err
}

// parents names a parent that holds the job, preferring one that needs an operator.
// It looks only at the first of them; a later dead one shows once those have ended.
func (x *explainer) parents() error {
	unmet := x.job.Marks.Unmet
	if unmet == 0 {
		return nil
	}
	ids, idsErr := x.SomeParents(x.job.ID, true, 2*stepSize)
	parents, err := x.Jobs(ids)
	if err = cmp.Or(idsErr, err); err != nil || len(parents) == 0 {
		return err
	}
	others := ""
	if unmet > 1 {
		others = fmt.Sprintf(" (and for %d more)", unmet-1)
	}
	if i := slices.IndexFunc(parents, func(p *store.Job) bool { return p.State == Dead || p.State == Cancelled }); i >= 0 {
		x.say("waiting for job %d%s, which is %s: retry it to let this job run", parents[i].ID, others, parents[i].State)
	} else {
		x.say("waiting for job %d%s, which is %s", parents[0].ID, others, parents[0].State)
	}
	return nil
}

func (x *explainer) gate() error {
	o := x.job.Options
	if x.job.Gate == "" {
		return nil
	}
	if x.job.Gate == engine.LimitGate(x.queue.Name, o.LimitKey) {
		x.say("key %q is at its concurrency limit of %d", o.LimitKey, x.queue.Settings.KeyConcurrency)
		return nil
	}
	ahead, err := x.ahead()
	if key := cmp.Or(o.OrderKey, o.UniqueKey); ahead != 0 {
		x.say("behind job %d, which has the same key, %q", ahead, key)
	} else if len(x.reasons) == 0 {
		x.say("behind another job with the same key, %q", key)
	}
	return err
}

// ahead returns a job that comes first under the same order key, or 0.
func (x *explainer) ahead() (int64, error) {
	if id := engine.Ahead(&x.job.Place); id != 0 {
		return id, nil
	}
	first, err := x.Waiters([]string{x.job.Gate}, 1)
	if err != nil || len(first) == 0 {
		return 0, err
	}
	if first[0] != x.job.ID {
		return first[0], nil
	}
	if held, err := x.Gates([]string{x.job.Gate}); len(held) == 0 {
		return 0, err
	}
	return x.keyHolder()
}

// keyHolder searches for the job that has passed the order key, which is not
// recorded. It looks only at the oldest jobs in each state, where that nearly always is.
func (x *explainer) keyHolder() (int64, error) {
	lanes, err := (&Filter{Queue: x.queue.Name}).lanes(x)
	for _, state := range []State{Running, Ready, Scheduled, Blocked} {
		ids, findErr := x.Find(store.Query{Lanes: lanes, States: []State{state}, Below: math.MaxInt64, Limit: 10 * stepSize})
		jobs, jobsErr := x.Jobs(ids)
		for _, job := range jobs {
			if engine.HoldsOrder(&job.Place) && engine.OrderGate(x.queue.Name, job.Options) == x.job.Gate {
				return job.ID, nil
			}
		}
		err = cmp.Or(err, findErr, jobsErr)
	}
	return 0, err
}
