package worker_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

// awaitDeath watches from elsewhere, so that this client has seen nothing, like one that has just started.
func (r *rig) awaitDeath() {
	watcher := r.elsewhere()
	testdb.Eventually(r, "the death shows", func() bool { return watcher.stats("task").Consumers == 0 })
}

func TestDroppingOneConsumerOfADeadProcessLeavesItsOthersKnownDead(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.declare(jobs.AutoDelete(true))
		id := r.enqueue("", jobs.Queue("other"))
		victim := r.puppet(worker.ConsumeConfig{Lease: neverEnds})
		victim.do("hold other")
		victim.kill()
		r.awaitDeath()
		r.declare(jobs.AutoDelete(true))
		equal(r, "the job", r.next(r.consume(worker.ConsumeConfig{}, "other")).ID, id)
	})
}

func TestSuspectThatOutlivesALeaseLetsTheNextOneStart(t *testing.T) {
	eachStore(t, func(r *rig) {
		ids := r.fill(3)
		for range 2 {
			victim := r.puppet(worker.ConsumeConfig{Lease: neverEnds})
			victim.do("next")
			victim.kill()
		}
		heir := r.consume(worker.ConsumeConfig{Lease: 200 * ms})
		for _, id := range ids {
			d := r.next(heir)
			equal(r, "id and attempt", []any{d.ID, d.Attempt}, []any{id, 3})
		}
	})
}

func TestConsumerThatStartsWhileTheDatabaseClosesIsClosedToo(t *testing.T) {
	eachStore(t, func(r *rig) {
		for round := range 10 {
			client, started := r.elsewhere().client, make(chan struct{}, 8)
			ended := make(chan error, cap(started))
			for range cap(started) {
				go func() {
					started <- struct{}{}
					consumer, err := worker.Consume(r.ctx, client, worker.ConsumeConfig{Logger: silent}, "task")
					if err == nil {
						_, err = consumer.Next(r.ctx)
					}
					ended <- err
				}()
			}
			receive(r, started)
			time.Sleep(time.Duration(round) * 100 * time.Microsecond)
			r.ok(client.Store().Close())
			for range cap(started) {
				r.fails(receive(r, ended), store.ErrClosed)
			}
		}
	})
}

// It is not parallel, since it replaces the default logger.
func TestMaintainLogsToTheDefaultLogger(t *testing.T) {
	r := newRig(t, testdb.SQLite(t))
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(r.logs.logger())
	r.puppet(worker.ConsumeConfig{Lease: neverEnds}).kill()
	ctx, stop := context.WithCancel(r.ctx)
	ended := make(chan error)
	go func() { ended <- r.client.Maintain(ctx) }()
	testdb.Eventually(r, "the death is logged", func() bool { return strings.Contains(r.logs.String(), "a worker died") })
	stop()
	r.ok(receive(r, ended))
}

func TestRetryOfAChildNeedsItsCancelledParentRetriedToo(t *testing.T) {
	eachStore(t, func(r *rig) {
		parent := r.enqueue("", jobs.Unique("key"))
		child := r.enqueue("", jobs.After(parent))
		grandchild := r.enqueue("", jobs.After(child))
		r.ok(r.client.Cancel(r.ctx, parent))
		r.fails(r.client.Retry(r.ctx, child, grandchild), jobs.ErrConflict, "which is cancelled")
		twin := r.enqueue("", jobs.Unique("key"))
		r.fails(r.client.Retry(r.ctx, parent, child, grandchild), jobs.ErrConflict, "unique key", "which is cancelled")
		r.counts("task", jobs.Counts{jobs.Cancelled: 3, jobs.Ready: 1})

		r.ok(r.client.Delete(r.ctx, twin))
		r.ok(r.client.Retry(r.ctx, child, parent))
		r.ok(r.client.Retry(r.ctx, grandchild))
		r.work(worker.Config{}, succeed)
		r.ends(grandchild, jobs.Done, 1)
	})
}
