package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// split is how RabbitMQ divided 50 messages between two consumers, and how long they took.
type split struct {
	prefetch int
	takes    [2]time.Duration
	fast     int
	within   time.Duration
}

const ms = time.Millisecond

var (
	fairSplits = []split{{1, [2]time.Duration{50 * ms, 100 * ms}, 33, 1720 * ms}, {1, [2]time.Duration{25 * ms, 200 * ms}, 44, 1210 * ms}}
	evenSplit  = split{250, [2]time.Duration{25 * ms, 200 * ms}, 25, 5010 * ms}
)

func (s split) check(r *rig, got [2]int, took time.Duration) {
	r.Helper()
	if got[0]+got[1] != 50 || got[0] < s.fast-1 || got[0] > s.fast+1 || took > s.within {
		r.Fatalf("the split is %v in %v, want %d/%d within %v", got, took, s.fast, 50-s.fast, s.within)
	}
}

// ways are the two ways to take jobs one at a time. Each calls work for a job, and then acks it.
var ways = map[string]func(r *rig, prefetch int, work func()){
	"pool": func(r *rig, prefetch int, work func()) {
		r.work(worker.Config{Concurrency: 1, Prefetch: prefetch}, func(context.Context, *jobs.Job[string]) error { work(); return nil })
	},
	"consumer": func(r *rig, prefetch int, work func()) {
		consumer := r.consume(worker.ConsumeConfig{Prefetch: prefetch})
		go func() {
			for d, err := range consumer.All(r.ctx) {
				if err == nil {
					work()
					err = d.Ack(r.ctx)
				}
				if err != nil {
					r.Error(err)
				}
			}
		}()
	},
}

func testSplit(t *testing.T, s split) {
	for name, take := range ways {
		t.Run(fmt.Sprint(name, s.takes), func(t *testing.T) {
			fakeTime(t, func(r *rig) {
				var got [2]atomic.Int64
				var left sync.WaitGroup
				left.Add(50)
				for i := range got {
					take(r, s.prefetch, func() { time.Sleep(s.takes[i]); got[i].Add(1); left.Done() })
				}
				start := time.Now()
				r.fill(50)
				left.Wait()
				r.pass(0)
				s.check(r, [2]int{int(got[0].Load()), int(got[1].Load())}, time.Since(start))
				r.counts("task", jobs.Counts{jobs.Done: 50})
			})
		})
	}
}

func TestPrefetchOfOneGivesAFastConsumerMore(t *testing.T) {
	for _, s := range fairSplits {
		testSplit(t, s)
	}
}

func TestLargePrefetchSplitsEvenlyWhateverTheSpeed(t *testing.T) { testSplit(t, evenSplit) }

func TestIdleConsumersAlternateStrictly(t *testing.T) {
	for name, take := range ways {
		t.Run(name, func(t *testing.T) {
			fakeTime(t, func(r *rig) {
				turns := make(chan string, 12)
				for _, who := range []string{"a", "b", "c"} {
					take(r, 16, func() { turns <- who })
				}
				order := ""
				for range cap(turns) {
					r.enqueue("")
					order += receive(r, turns)
					r.pass(0)
				}
				equal(r, "the turns", order, "abcabcabcabc")
			})
		})
	}
}

func TestCompetingConsumersGetEachJobOnce(t *testing.T) {
	eachStore(t, func(r *rig) {
		seen := make(chan int64, 1000)
		for _, where := range []*rig{r, r, r.elsewhere()} {
			where.work(worker.Config{}, func(_ context.Context, job *jobs.Job[string]) error { seen <- job.ID; return nil })
		}
		ids := r.fill(500)
		r.awaitCounts("task", jobs.Counts{jobs.Done: 500})
		equal(r, "the jobs run", slices.Sorted(slices.Values(drained(seen))), ids)
	})
}

// drained returns what a channel holds now.
func drained[V any](from chan V) (values []V) {
	for len(from) > 0 {
		values = append(values, <-from)
	}
	return values
}

func TestHigherPriorityGoesFirstThenOldest(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.enqueue("d", jobs.Priority(-1))
		r.enqueue("b")
		_, err := jobs.Define[string]("other", jobs.Queue("task")).Enqueue(r.ctx, r.client, "c")
		r.ok(err)
		r.enqueue("a", jobs.Priority(5))
		consumer := r.consume(worker.ConsumeConfig{})
		for _, want := range []string{"a", "b", "c", "d"} {
			equal(r, "the payload", string(r.next(consumer).Payload), want)
		}
	})
}

// hang returns a handler that counts its starts and waits until the worker stops.
func hang(started *atomic.Int64) taskHandler {
	return func(ctx context.Context, _ *jobs.Job[string]) error {
		started.Add(1)
		<-ctx.Done()
		return ctx.Err()
	}
}

func TestConcurrencyAndPrefetchBoundAWorker(t *testing.T) {
	for name, c := range map[string]struct {
		config        worker.Config
		options       []worker.HandleOption
		running, held int64
	}{
		"defaults":                  {worker.Config{}, nil, 16, 16},
		"prefetch follows":          {worker.Config{Concurrency: 3}, nil, 3, 3},
		"larger prefetch":           {worker.Config{Concurrency: 3, Prefetch: 10}, nil, 3, 10},
		"smaller prefetch":          {worker.Config{Concurrency: 8, Prefetch: 2}, nil, 2, 2},
		"concurrency of a queue":    {worker.Config{}, []worker.HandleOption{worker.Concurrency(2)}, 2, 2},
		"prefetch of a queue":       {worker.Config{}, []worker.HandleOption{worker.Prefetch(4)}, 4, 4},
		"both of a queue":           {worker.Config{}, []worker.HandleOption{worker.Concurrency(2), worker.Prefetch(5)}, 2, 5},
		"the worker's limit stands": {worker.Config{Concurrency: 4}, []worker.HandleOption{worker.Concurrency(9)}, 4, 4},
	} {
		t.Run(name, func(t *testing.T) {
			fakeTime(t, func(r *rig) {
				r.fill(40)
				var started atomic.Int64
				c.config.Grace = ms
				r.work(c.config, hang(&started), c.options...)
				r.pass(time.Second)
				equal(r, "handlers running", started.Load(), c.running)
				r.counts("task", jobs.Counts{jobs.Running: c.held, jobs.Ready: 40 - c.held})
			})
		})
	}
}

func TestMaxBytesStopsClaimsButNeverALoneJob(t *testing.T) {
	fakeTime(t, func(r *rig) {
		for range 6 {
			r.enqueue(strings.Repeat("x", 20_000))
		}
		consumer := r.consume(worker.ConsumeConfig{MaxBytes: 50_000})
		r.pass(time.Second)
		r.counts("task", jobs.Counts{jobs.Running: 3, jobs.Ready: 3})
		r.ok(r.next(consumer).Ack(r.ctx))
		r.counts("task", jobs.Counts{jobs.Done: 1, jobs.Running: 3, jobs.Ready: 2})
		r.ok(consumer.Close())

		r.work(worker.Config{MaxBytes: 1}, succeed)
		r.pass(time.Second)
		r.counts("task", jobs.Counts{jobs.Done: 6})
	})
}

func TestQueuesTakeTurns(t *testing.T) {
	fakeTime(t, func(r *rig) {
		r.fill(4, jobs.Queue("a"))
		r.fill(2, jobs.Queue("b"))
		order := make(chan string, 6)
		w := r.worker(worker.Config{Concurrency: 1})
		for _, queue := range []string{"a", "b"} {
			worker.HandleQueue(w, queue, func(_ context.Context, job *jobs.Info) error { order <- job.Queue; return nil })
		}
		r.run(w)
		r.pass(time.Second)
		equal(r, "the order", strings.Join(drained(order), ""), "ababaa")
	})
}

func TestHungQueueStopsNoOther(t *testing.T) {
	for _, prefetch := range []int{4, 100} {
		for _, attempts := range []int{20, 1} { // a last attempt is claimed only when it can start at once
			t.Run(fmt.Sprintf("prefetch %d, attempts %d", prefetch, attempts), func(t *testing.T) {
				fakeTime(t, func(r *rig) {
					r.fill(200, jobs.Queue("hung"))
					w := r.worker(worker.Config{Concurrency: 4, Prefetch: prefetch, Grace: ms})
					worker.Handle(w, task, hang(new(atomic.Int64)), worker.Queue("hung"))
					worker.Handle(w, task, succeed)
					r.run(w)
					r.fill(10, jobs.Attempts(attempts))
					r.pass(time.Second)
					r.counts("task", jobs.Counts{jobs.Done: 10})
				})
			})
		}
	}
}

func TestHungQueueOfLargeJobsStopsNoOther(t *testing.T) {
	fakeTime(t, func(r *rig) {
		for range 6 {
			r.enqueue(strings.Repeat("x", 20_000), jobs.Queue("hung"))
		}
		w := r.worker(worker.Config{MaxBytes: 80_000, Grace: ms})
		worker.Handle(w, task, hang(new(atomic.Int64)), worker.Queue("hung"))
		worker.Handle(w, task, succeed)
		r.run(w)
		r.fill(10)
		r.pass(time.Second)
		r.counts("task", jobs.Counts{jobs.Done: 10})
	})
}

func TestBusyQueuesDoNotStarveALastAttempt(t *testing.T) {
	fakeTime(t, func(r *rig) {
		w := r.worker(worker.Config{Concurrency: 2, Prefetch: 10})
		for _, queue := range []string{"busy", "also busy"} {
			r.fill(200, jobs.Queue(queue))
			worker.HandleQueue(w, queue, func(context.Context, *jobs.Info) error { time.Sleep(10 * ms); return nil })
		}
		worker.Handle(w, task, succeed)
		r.run(w)
		id := r.enqueue("", jobs.Attempts(1))
		r.pass(200 * ms) // a tenth of the backlog
		r.is(id, jobs.Done, 1)
	})
}
