package faults

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

func TestTheLogStaysBoundedUnderOverlappingReaders(t *testing.T) {
	t.Parallel()
	path := testdb.SQLite(t)
	client, other := testdb.Client(t, path), testdb.Open(t, path)
	fill(t, client, 2000, "")
	stalledListing, stop := iter.Pull2(jobs.NewClient(other).List(t.Context(), jobs.Filter{}))
	defer stop()
	_, err, _ := stalledListing()
	must(err)

	// Each snapshot ends only after the next has begun, so there is never a moment without one.
	baton := make(chan struct{})
	for range 2 {
		repeat(t, func(ctx context.Context) error {
			return other.Read(ctx, func(store.Reader) error {
				select {
				case baton <- struct{}{}:
				default:
				}
				time.Sleep(5 * time.Millisecond)
				select {
				case <-baton:
				case <-time.After(20 * time.Millisecond):
				}
				return nil
			})
		})
	}

	written, highest, payload := size(200, 2000), 0.0, strings.Repeat("x", mib)
	for range written {
		must(client.Delete(t.Context(), enqueue(t, client, payload)))
		highest = max(highest, fileMiB(path+"-wal"))
	}
	if t.Logf("after writing %d MiB, the log's highest size was %.0f MiB", written, highest); highest > 128 {
		t.Error("the log is not bounded")
	}
}

func TestPagesAreReusedAndCompactReturnsThem(t *testing.T) {
	t.Parallel()
	path := testdb.SQLite(t)
	db := testdb.Open(t, path)
	client, total := jobs.NewClient(db), size(10, 500)
	must(client.DeclareQueue(t.Context(), "task", jobs.Retention(time.Millisecond)))
	var pages []int
	for range 3 {
		for range total {
			fill(t, client, 64, strings.Repeat("x", mib/64))
		}
		stop := work(t, client, worker.Config{}, succeed)
		awaitCount(t, client, 0)
		stop()
		pages = append(pages, 0)
		must(db.SQL().QueryRow(`PRAGMA page_count`).Scan(&pages[len(pages)-1]))
	}
	if pages[2] > pages[0]*21/20 {
		t.Errorf("each round added pages: %v", pages)
	}
	before := fileMiB(path)
	must(db.Compact(t.Context()))
	if after := fileMiB(path) + fileMiB(path+"-wal"); before < float64(total)/2 || after > 1 {
		t.Errorf("Compact took the files from %.1f MiB to %.1f MiB", before, after)
	}
}

func TestIDsAreNeverReused(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, at string) {
		ctx := t.Context()
		for name, remove := range map[string]func(*jobs.Client, int64) error{
			"delete":       func(c *jobs.Client, id int64) error { return c.Delete(ctx, id) },
			"purge":        func(c *jobs.Client, _ int64) error { _, err := c.PurgeQueue(ctx, "task"); return err },
			"delete queue": func(c *jobs.Client, _ int64) error { return c.DeleteQueue(ctx, "task") },
			"compact":      func(c *jobs.Client, id int64) error { return errors.Join(c.Delete(ctx, id), c.Store().Compact(ctx)) },
		} {
			first := testdb.Client(t, at)
			for _, second := range []*jobs.Client{first, testdb.Client(t, at)} {
				old := enqueue(t, second, "old")
				must(remove(first, old))
				id := enqueue(t, second, "new")
				if err := first.Cancel(ctx, old); id <= old || !errors.Is(err, jobs.ErrNotFound) {
					t.Errorf("after a %s of job %d the next is %d, and Cancel = %v", name, old, id, err)
				}
			}
		}
	})
}

// The work of a claim is counted in reads from a cold disk, which no load on the machine can change.
func TestAClaimDoesNotLookAtJobsThatItCannotTake(t *testing.T) {
	t.Parallel()
	readsAmong := func(n int) (reads int) {
		synctest.Test(t, func(t *testing.T) {
			ctx, d := t.Context(), newDisk()
			var id int64
			d.visit(t, func(client *jobs.Client) {
				fill(t, client, n, "finished")
				get(newWorker(client, worker.Config{Prefetch: 1000}, succeed).Drain(ctx))
				fill(t, client, n, "future", jobs.In(1000*time.Hour))
				enqueue(t, client, "future", jobs.In(1000*time.Hour), jobs.OrderKey("key"))
				fill(t, client, n, "blocked", jobs.OrderKey("key"))
				fill(t, client, n, "paused", jobs.Queue("paused"))
				must(client.PauseQueue(ctx, "paused"))
				for range n / 100 {
					get(jobs.Define[string]("other", jobs.Queue("task")).EnqueueMany(ctx, client, make([]string, 100)))
				}
				id = enqueue(t, client, "ready")
			})

			client, before := d.client(t), d.count(reading)
			consumer := get(worker.Consume(ctx, client, worker.ConsumeConfig{Kinds: []string{"task"}}, "task", "paused"))
			delivery := testdb.Next(t, consumer)
			must(delivery.Ack(ctx))
			time.Sleep(2 * time.Second) // the upkeep counts too
			if reads = d.count(reading) - before; delivery.ID != id {
				t.Errorf("claimed job %d, want %d", delivery.ID, id)
			}
		})
		return reads
	}
	n := size(10_000, 1_000_000)
	few, many := readsAmong(100), readsAmong(n)
	if t.Logf("%d reads among 100 jobs of each sort, and %d among %d", few, many, n); many > 3*few {
		t.Error("the reads grow faster than the depth of the trees")
	}
}

func TestEmptyQueuesCostNothingEach(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		p := newPeer(d.client(t))
		t.Cleanup(p.stop)
		w := worker.New(p.client, worker.Config{})
		for i := range 50 {
			worker.Handle(w, task, succeed, worker.Queue(fmt.Sprint(i)))
			enqueue(t, p.client, "", jobs.Queue(fmt.Sprint(i)))
		}
		testdb.Background(t, w.Run)
		time.Sleep(10*time.Second + time.Millisecond)

		p.transactions.Store(0)
		p.laneReads.Store(0)
		p.syncs.Store(0)
		time.Sleep(time.Minute)
		if transactions, reads, syncs := p.transactions.Load(), p.laneReads.Load(), p.syncs.Load(); transactions > 6*60 || reads > 0 || syncs > 2 {
			t.Errorf("a minute on 50 empty queues took %d transactions, %d reads of a lane and %d syncs", transactions, reads, syncs)
		}
	})
}
