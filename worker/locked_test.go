package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// onPostgres runs a test where an application's transaction can lock one lease while Warren goes on writing.
func onPostgres(t *testing.T, test func(r *rig)) {
	t.Parallel()
	test(newRig(t, testdb.Postgres(t)))
}

// begin opens a transaction that is rolled back, at the latest, when the test ends.
func (r *rig) begin() *sql.Tx {
	tx, err := r.sql().BeginTx(r.ctx, nil)
	r.ok(err)
	r.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func TestNackBeforeTheRollbackOfAnAckSpendsTheAttempt(t *testing.T) {
	onPostgres(t, func(r *rig) {
		id, other := r.enqueue("", jobs.Attempts(1)), r.enqueue("")
		consumer := r.consume(worker.ConsumeConfig{})
		d, later, tx := r.next(consumer), r.next(consumer), r.begin()
		r.ok(worker.AckIn(d.Context(), tx))
		r.fails(later.Nack(r.ctx, errBroken, worker.Multiple(), worker.Requeue(false)), jobs.ErrOutcomeUnknown, "AckIn")
		r.is(other, jobs.Dead, 1)
		r.is(id, jobs.Running, 1)
		r.ok(tx.Rollback())
		equal(r, "the errors", errorsOf(r.ends(id, jobs.Dead, 1)), []string{"broken"})
	})
}

func TestHandlerThatReturnsBeforeItsTransactionEndsIsJudgedByThatEnd(t *testing.T) {
	onPostgres(t, func(r *rig) {
		open := map[string]*sql.Tx{"commit": r.begin(), "roll back": r.begin()}
		r.work(worker.Config{Concurrency: 1, Prefetch: 4}, func(ctx context.Context, job *jobs.Job[string]) error {
			if tx := open[job.Args]; tx != nil {
				return errors.Join(worker.AckIn(ctx, tx), errBroken)
			}
			return nil
		})
		committed := r.enqueue("commit")
		r.ends(r.enqueue(""), jobs.Done, 1)
		r.ok(open["commit"].Commit())
		r.ends(committed, jobs.Done, 1)

		rolledBack := r.enqueue("roll back", jobs.Backoff(neverEnds))
		r.ends(r.enqueue(""), jobs.Done, 1)
		r.ok(open["roll back"].Rollback())
		testdb.Eventually(r, "the attempt has ended", func() bool { return r.job(rolledBack).State != jobs.Running })
		equal(r, "the errors", errorsOf(r.is(rolledBack, jobs.Scheduled, 1)), []string{"broken"})
	})
}

func TestLockThatAStaleWorkerHoldsCostsTheOwnerNothing(t *testing.T) {
	onPostgres(t, func(r *rig) {
		id := r.enqueue("")
		consumer := r.consume(worker.ConsumeConfig{})
		d, stale := r.next(consumer), r.begin()
		_, err := stale.ExecContext(r.ctx, `SELECT FROM warren_leases FOR UPDATE`) // as a refused AckIn does
		r.ok(err)
		r.ok(worker.SaveCheckpoint(d.Context(), 1))
		r.fails(d.Ack(r.ctx), jobs.ErrOutcomeUnknown)
		r.ok(stale.Rollback())
		r.ends(id, jobs.Done, 1)
	})
}

func TestDeletingAQueueWaitsForAnOpenAckWithoutStoppingTheUpkeep(t *testing.T) {
	onPostgres(t, func(r *rig) {
		r.enqueue("")
		d, tx := r.next(r.consume(worker.ConsumeConfig{})), r.begin()
		r.ok(worker.AckIn(d.Context(), tx))
		deleted := make(chan error, 1)
		go func() { deleted <- r.client.DeleteQueue(r.ctx, "task") }()
		r.ok(r.client.DeclareQueue(r.ctx, "other", jobs.Retention(ms)))
		for range 2 { // the second sweep certainly meets the queue that is being deleted
			r.ok(r.client.Cancel(r.ctx, r.enqueue("", jobs.Queue("other"))))
			r.awaitCounts("other", jobs.Counts{})
		}
		r.ok(tx.Commit())
		r.ok(receive(r, deleted))
		r.counts("task", jobs.Counts{})
	})
}

func TestErrorAfterACommittedAckIsNotLoggedAsAFailure(t *testing.T) {
	withLedger(t, func(r *rig) {
		r.work(worker.Config{}, func(ctx context.Context, _ *jobs.Job[string]) error {
			return errors.Join(r.book(func(tx *sql.Tx) error { return worker.AckIn(ctx, tx) }), errBroken)
		})
		r.ends(r.enqueue(""), jobs.Done, 1)
		testdb.Eventually(r, "the error is logged", func() bool { return strings.Contains(r.logs.String(), "broken") })
		r.mentions(r.logs.String(), "job is done")
		equal(r, "a retry is announced", strings.Contains(r.logs.String(), "retried"), false)
	})
}
