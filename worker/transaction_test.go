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

// withLedger runs a test with a table of the application's own.
func withLedger(t *testing.T, test func(r *rig)) {
	eachStore(t, func(r *rig) {
		_, err := r.sql().ExecContext(r.ctx, `CREATE TABLE ledger (n INTEGER)`)
		r.ok(err)
		test(r)
	})
}

// book adds a row to the ledger and calls within in one transaction, which it commits unless that fails.
func (r *rig) book(within func(*sql.Tx) error) error {
	tx, err := r.sql().BeginTx(r.ctx, nil)
	if err != nil {
		return err
	}
	if _, err = tx.ExecContext(r.ctx, `INSERT INTO ledger VALUES (1)`); err == nil {
		err = within(tx)
	}
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func (r *rig) booked() (rows int) {
	r.Helper()
	r.ok(r.sql().QueryRowContext(r.ctx, `SELECT count(*) FROM ledger`).Scan(&rows))
	return rows
}

func TestEnqueueAndPublishFollowTheApplicationsTransaction(t *testing.T) {
	withLedger(t, func(r *rig) {
		r.bind("news", jobs.Fanout, "task")
		consumer := r.consume(worker.ConsumeConfig{})
		send := func(payload string, outcome error) error {
			return r.book(func(tx *sql.Tx) error {
				_, enqueueErr := task.Enqueue(r.ctx, r.client, payload+" enqueued", jobs.InTx(tx))
				_, publishErr := task.Publish(r.ctx, r.client, "news", "", payload+" published", jobs.InTx(tx))
				return errors.Join(enqueueErr, publishErr, outcome)
			})
		}
		equal(r, "the error", send("dropped", errBroken).Error(), "broken")
		r.ok(send("kept", nil))
		equal(r, "the payload", string(r.next(consumer).Payload), "kept enqueued")
		equal(r, "the payload", string(r.next(consumer).Payload), "kept published")
		r.counts("task", jobs.Counts{jobs.Running: 2})
		equal(r, "rows", r.booked(), 1)
	})
}

func TestHandlersWritesHappenOnceWithItsAck(t *testing.T) {
	withLedger(t, func(r *rig) {
		r.work(worker.Config{}, func(ctx context.Context, job *jobs.Job[string]) error {
			err := r.book(func(tx *sql.Tx) error {
				if err := errors.Join(worker.SetResult(ctx, job.Attempt), worker.AckIn(ctx, tx)); err != nil || job.Attempt > 2 {
					return err
				}
				return errBroken
			})
			switch job.Attempt {
			case 1:
				return err
			case 2:
				return nil // having rolled back
			}
			return errors.Join(err, errors.New("a failure after the commit"))
		})
		id := r.enqueue("", jobs.Backoff(0))
		record := r.ends(id, jobs.Done, 3)
		equal(r, "the errors", errorsOf(record), []string{"broken", "the handler acked in a transaction that was not committed"})
		equal(r, "the result", string(record.Result), "3")
		r.ends(r.enqueue("", jobs.Backoff(0)), jobs.Done, 3)
		equal(r, "rows", r.booked(), 2)
		testdb.Eventually(r, "the uncommitted ack is logged", func() bool { return strings.Contains(r.logs.String(), "not committed") })
	})
}

func TestDeliveryAckedInATransactionFreesItsPrefetch(t *testing.T) {
	withLedger(t, func(r *rig) {
		ids := r.fill(3)
		consumer := r.consume(worker.ConsumeConfig{Prefetch: 1, Lease: neverEnds})
		d := r.next(consumer)
		r.fails(r.book(func(tx *sql.Tx) error { return errors.Join(worker.AckIn(d.Context(), tx), errBroken) }), errBroken)
		r.is(d.ID, jobs.Running, 1)
		r.ok(d.Nack(r.ctx, errBroken))
		for _, id := range ids {
			d := r.next(consumer)
			r.ok(r.book(func(tx *sql.Tx) error { return worker.AckIn(d.Context(), tx) }))
			equal(r, "the state", r.job(id).State, jobs.Done)
		}
		equal(r, "rows", r.booked(), 3)
	})
}

func TestAckInATransactionFailsOnceTheLeaseIsLost(t *testing.T) {
	withLedger(t, func(r *rig) {
		r.enqueue("")
		d := r.next(r.consume(worker.ConsumeConfig{}))
		r.ok(r.elsewhere().client.DeleteQueue(r.ctx, "task"))
		r.fails(r.book(func(tx *sql.Tx) error { return worker.AckIn(context.WithoutCancel(d.Context()), tx) }), worker.ErrLeaseLost)
		equal(r, "rows", r.booked(), 0)
	})
}

func TestMisuseOfAJobsContextIsRefused(t *testing.T) {
	withLedger(t, func(r *rig) {
		id := r.enqueue("")
		ctx := r.next(r.consume(worker.ConsumeConfig{})).Context()
		r.fails(worker.AckIn(r.ctx, nil), nil, "not a job's")
		r.fails(worker.AckIn(ctx, nil), nil, "transaction")
		r.fails(worker.AckIn(ctx, r.sql()), nil, "*sql.DB")
		r.fails(worker.Progress(ctx, 1.5, ""), jobs.ErrInvalid, "from 0 to 1")
		r.fails(worker.SetResult(ctx, make([]byte, jobs.MaxResult+1)), jobs.ErrInvalid, "limit")
		r.fails(worker.SaveCheckpoint(ctx, func() {}), jobs.ErrInvalid, "encode the checkpoint")
		late := r.book(func(tx *sql.Tx) error { return errors.Join(worker.AckIn(ctx, tx), worker.SetResult(ctx, "late")) })
		r.fails(late, jobs.ErrInvalid, "before AckIn")
		r.is(id, jobs.Running, 1)
	})
}
