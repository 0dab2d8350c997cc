package dashboard

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func minute(ago int, done, backlog int64) jobs.Activity {
	return jobs.Activity{Minute: noon.Add(-time.Duration(ago) * time.Minute), Done: done, Backlog: backlog}
}

func TestTimeToDrain(t *testing.T) {
	for _, c := range []struct {
		name    string
		ready   int64
		paused  bool
		recent  []jobs.Activity
		drain   string
		growing bool
	}{
		{"empty", 0, false, []jobs.Activity{minute(1, 60, 0)}, "", false},
		{"steady", 600, false, []jobs.Activity{minute(2, 120, 590), minute(1, 120, 610), minute(0, 60, 600)}, "5m", false},
		{"begun late in a minute", 600, false, []jobs.Activity{minute(2, 0, 700), minute(1, 2, 660), minute(0, 60, 600)}, "5m", false},
		{"stuck", 600, false, []jobs.Activity{minute(1, 0, 100)}, "not draining", true},
		{"paused", 600, true, []jobs.Activity{minute(0, 60, 600)}, "not draining", false},
		{"hopeless", 1 << 50, false, []jobs.Activity{minute(0, 1, 1<<50)}, "1000d", false},
	} {
		q := jobs.QueueStats{Counts: jobs.Counts{jobs.Ready: c.ready}, Consumers: 1, Paused: c.paused}
		now := noon.Add(30 * time.Second)
		if row := newQueueRow(q, c.recent, recentPace(c.recent, now), now); row.Drain != c.drain || row.Growing != c.growing {
			t.Errorf("%s: drains in %q and growing is %v, want %q and %v", c.name, row.Drain, row.Growing, c.drain, c.growing)
		}
	}
}

func TestTimeToDrainInAQueuesFirstMinute(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		client, kind := testdb.Client(t, address), jobs.Define[bool]("q")
		hangs := append([]bool{false}, slices.Repeat([]bool{true}, 11)...) // one is done, one runs and ten wait
		if _, err := kind.EnqueueMany(t.Context(), client, hangs); err != nil {
			t.Fatal(err)
		}
		running, stop := context.WithCancel(t.Context())
		w, stopped := worker.New(client, worker.Config{Concurrency: 1}), make(chan error)
		worker.Handle(w, kind, func(_ context.Context, job *jobs.Job[bool]) error {
			if job.Args {
				<-running.Done()
			}
			return nil
		})
		go func() { stopped <- w.Run(running) }()
		defer func() {
			if stop(); <-stopped != nil {
				t.Error("the worker failed")
			}
		}()
		testdb.Eventually(t, "the first job is in the history", func() bool {
			totals, _ := client.Totals(t.Context())
			return totals["q"].Done == 1 && totals["q"].Started == 2
		})
		workers, workersErr := client.Workers(t.Context())
		queues, statsErr := client.Stats(t.Context())
		history, historyErr := client.History(t.Context(), time.Time{}, "q")
		if err := errors.Join(workersErr, statsErr, historyErr); err != nil {
			t.Fatal(err)
		}
		began := workers[0].StartedAt
		if minute := recentPace(history["q"], began).since; minute.After(began) { // it turned before the job was recorded
			began = minute
		}
		v := &visit{handler: &handler{client: client}, ctx: t.Context(), now: began.Add(2050 * time.Millisecond)}
		if rows, err := v.queueRows(queues); err != nil || rows[0].Drain != "20s" {
			t.Errorf("got %+v and %v, want it to drain in 20s", rows, err)
		}
	})
}

func TestBacklogIsDrawnThroughMinutesWithNoRecord(t *testing.T) {
	var got []float64
	for _, b := range (span{length: 7 * time.Minute, step: time.Minute}).bars([]jobs.Activity{minute(5, 0, 9), minute(3, 0, 4), minute(-2, 0, 1)}, 7, noon) {
		got = append(got, b.backlog)
	}
	if want := []float64{0, 9, 4, 4, 4, 4, 7}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
