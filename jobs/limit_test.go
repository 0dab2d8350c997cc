package jobs_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
)

// gauge counts the handlers that are running, by name, and remembers the most.
type gauge struct {
	mu        sync.Mutex
	now, peak map[string]int
}

func newGauge() *gauge { return &gauge{now: map[string]int{}, peak: map[string]int{}} }

func (g *gauge) occupy(name string, d time.Duration) {
	g.add(name, 1)
	time.Sleep(d)
	g.add(name, -1)
}

func (g *gauge) add(name string, n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now[name] += n
	g.peak[name] = max(g.peak[name], g.now[name])
}

func (g *gauge) read(name string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.now[name]
}

func TestConcurrencyLimitsHoldOverTwoWorkers(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		f.configure(jobs.Concurrency(5), jobs.KeyConcurrency(2))
		for key := range 4 {
			_, err := chore.EnqueueMany(f.ctx, f.Client, slices.Repeat([]string{strconv.Itoa(key)}, 15), jobs.LimitKey(strconv.Itoa(key)))
			f.ok(err)
		}
		queue, keys := newGauge(), newGauge()
		f.drainOnBoth(func(_ context.Context, job *jobs.Job[string]) error {
			queue.add("", 1)
			defer queue.add("", -1)
			keys.occupy(job.Args, 2*time.Millisecond)
			return nil
		})
		f.wantCount(jobs.Done, 60)
		if queue.peak[""] > 5 || slices.Max(slices.Collect(maps.Values(keys.peak))) > 2 {
			t.Fatalf("up to %d ran at once, by key %v", queue.peak[""], keys.peak)
		}
	})
}

func TestConcurrencyLimitsChangeWhileWorkersRun(t *testing.T) {
	for name, limit := range map[string]func(int) jobs.QueueSetting{"queue": jobs.Concurrency, "key": jobs.KeyConcurrency} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, f *fixture) {
				f.configure(limit(2))
				f.addMany(100, jobs.LimitKey("k"))
				g := newGauge()
				stop := f.background(newWorker(f.other, func(context.Context, *jobs.Job[string]) error {
					g.occupy("", time.Second)
					return nil
				}).Run)
				defer stop()
				time.Sleep(500 * time.Millisecond)
				for _, step := range []struct{ limit, atOnce, later int }{{2, 2, 2}, {5, 5, 5}, {1, 5, 1}, {0, 16, 16}} {
					f.configure(limit(step.limit))
					time.Sleep(10 * time.Millisecond)
					atOnce := g.read("")
					time.Sleep(1200 * time.Millisecond)
					synctest.Wait()
					wantSlice(t, "running under a limit of "+strconv.Itoa(step.limit), []int{atOnce, g.read("")}, step.atOnce, step.later)
				}
			})
		})
	}
}

// background runs something until the result is called.
func (f *fixture) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	return func() {
		f.t.Helper()
		cancel()
		f.ok(<-done)
	}
}

func TestBusyKeyLeavesRoomForOthers(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		f.configure(jobs.KeyConcurrency(1))
		busy := f.addMany(50, jobs.LimitKey("busy"))
		running := f.claim(busy[0])
		f.claim(f.add("", jobs.LimitKey("quiet"))).ack()
		f.claim(f.add("")).ack()
		urgent := f.add("", jobs.LimitKey("busy"), jobs.Priority(1))
		running.ack()
		f.wantState(jobs.Ready, urgent)
		f.wantCount(jobs.Blocked, 49)
	})
}

func TestRateSpacesStartsAndSurvivesARestart(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		const s = time.Second
		f.configure(jobs.Rate(2, 4*s))
		f.addMany(20)
		wantSlice(t, "starts", f.startsWithin(5*s), 0, 2*s, 4*s)
		f.restart(0)
		wantSlice(t, "starts after a restart", f.startsWithin(2*s), s)
		f.restart(time.Hour)
		wantSlice(t, "starts after an idle hour", f.startsWithin(3*s), 0, 2*s)
	})
}

func TestRateChangesWhileWorkersRun(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fixture) {
		const s = time.Second
		f.configure(jobs.Rate(1, time.Hour))
		f.addMany(6)
		defer f.background(func(ctx context.Context) error {
			time.Sleep(2 * s)
			err := f.ConfigureQueue(ctx, "chore", jobs.Rate(1, s))
			time.Sleep(2500 * time.Millisecond)
			return errors.Join(err, f.ConfigureQueue(ctx, "chore", jobs.Rate(0, 0)))
		})()
		wantSlice(t, "starts", f.startsWithin(6*s), 0, 2*s, 3*s, 4*s, 4*s+s/2, 4*s+s/2)
	})
}

func TestRateIsSharedBetweenWriters(t *testing.T) {
	eachFixture(t, func(_ *testing.T, f *fixture) {
		f.configure(jobs.Rate(1, time.Hour))
		ids := f.addMany(2)
		f.claim(ids[0]).ack()
		defer f.background(newWorker(f.Client, func(context.Context, *jobs.Job[string]) error { return nil }).Run)()
		testdb.Eventually(f.t, "the worker has started", func() bool { return !strings.Contains(f.why(ids[1]), "no live worker") })
		f.add("") // a transaction of the worker's writer, in which it could claim
		f.wantCount(jobs.Ready, 2)
		f.wantWhy(ids[1], "rate limit of 1 per 1h")
	})
}
