package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata" // the child processes need their zones on any machine

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

func TestSleepAndClockJumpsCostNobodyAJob(t *testing.T) {
	t.Parallel()
	jump := func(steps ...time.Duration) func(a, b *peer) {
		return func(a, b *peer) {
			for _, by := range steps {
				a.jump(by)
				b.jump(by)
				time.Sleep(5 * time.Second)
			}
		}
	}
	for name, upset := range map[string]func(a, b *peer){
		"sleep": func(a, b *peer) {
			wakeA, wakeB := a.stall(), b.stall()
			time.Sleep(10 * time.Minute)
			wakeA()
			time.Sleep(10 * time.Second) // processes do not wake together
			wakeB()
		},
		"forward":          jump(10 * time.Minute),
		"back":             jump(-10 * time.Minute),
		"forward and back": jump(1000*time.Hour, -1000*time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			onPeers(t, func(t *testing.T, client *jobs.Client, a, b *peer) {
				ctx, release := t.Context(), make(chan struct{})
				must(client.DeclareQueue(ctx, "task", jobs.Retention(20*time.Second), jobs.Rate(10, time.Second)))
				var long []int64
				var ticks atomic.Int64
				for _, p := range []*peer{a, b} {
					work(t, p.client, worker.Config{Concurrency: 2}, func(ctx context.Context, job *jobs.Job[string]) error {
						switch job.Args {
						case "tick":
							ticks.Add(1)
						case "long":
							select {
							case <-release:
							case <-ctx.Done():
							}
						}
						return ctx.Err()
					})
				}
				for range 3 { // so that each worker has at least one
					long = append(long, enqueue(t, client, "long"))
				}
				awaitJob(t, client, enqueue(t, client, "short"), jobs.Done, 1)
				must(task.Schedule(ctx, client, "tick", jobs.Cron{Spec: "@every 10s"}, "tick", jobs.Queue("task")))

				upset(a, b)
				time.Sleep(time.Minute)
				close(release)
				for _, id := range long {
					awaitJob(t, client, id, jobs.Done, 1)
				}
				awaitJob(t, client, enqueue(t, a.client, "delayed", jobs.In(time.Second)), jobs.Done, 1)
				before := ticks.Load()
				if time.Sleep(25 * time.Second); ticks.Load() == before {
					t.Error("the schedule has stopped")
				}
				if _, err := client.Get(ctx, long[0]); !errors.Is(err, jobs.ErrNotFound) {
					t.Errorf("retention has stopped: Get = %v", err)
				}
			})
		})
	}
}

var zonedProducer = role("zoned producer", func(s script) {
	_, client := s.open()
	fmt.Println(time.Now().Format("-07"))
	for _, when := range []jobs.Option{jobs.At(time.Now()), jobs.In(time.Hour), jobs.At(time.Now().Add(time.Hour))} {
		get(task.Enqueue(context.Background(), client, "", when))
	}
})

func TestTimeZonesMakeNoDifference(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, at string) {
		client, start := testdb.Client(t, at), time.Now().Truncate(time.Second)
		zones := []string{"TZ=Pacific/Kiritimati", "TZ=Pacific/Pago_Pago"} // 25 hours apart
		var offsets []string
		for i, zone := range zones {
			p := spawn(t, script{Role: zonedProducer, Address: at}, zone)
			p.wait(t, 0)
			offsets = append(offsets, p.String())
			spawn(t, script{Role: drainer, Address: at}, zones[1-i]).wait(t, 0)
		}
		if !slices.Equal(offsets, []string{"+14\n", "-11\n"}) {
			t.Skipf("this system ignores TZ: %q", offsets)
		}
		if done, scheduled := count(client, jobs.Done), count(client, jobs.Scheduled); done != 2 || scheduled != 4 {
			t.Errorf("%d jobs are done and %d scheduled, want 2 and 4", done, scheduled)
		}
		for job, err := range client.List(t.Context(), jobs.Filter{States: []jobs.State{jobs.Scheduled}}) {
			must(err)
			if set := job.RunAt.Add(-time.Hour); set.Before(start) || set.After(time.Now()) {
				t.Errorf("job %d is due at %v, want an hour after %v", job.ID, job.RunAt, start)
			}
		}
	})
}
