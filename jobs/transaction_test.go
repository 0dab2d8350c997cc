package jobs_test

import (
	"database/sql"
	"log/slog"
	"testing"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// begin starts the application's transaction, with a row of its own in it.
func (f *fixture) begin() *sql.Tx {
	f.t.Helper()
	pool := f.dbs[0].SQL()
	_, err := pool.ExecContext(f.ctx, `CREATE TABLE IF NOT EXISTS orders (n INTEGER)`)
	f.ok(err)
	tx, err := pool.BeginTx(f.ctx, nil)
	f.ok(err)
	_, err = tx.ExecContext(f.ctx, `INSERT INTO orders VALUES (1)`)
	f.ok(err)
	return tx
}

func TestRollbackLeavesNoJobAndHoldsNoKey(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		tx := f.begin()
		f.add("undone", jobs.InTx(tx), jobs.Unique("u"), jobs.OrderKey("o"))
		f.addMany(3, jobs.InTx(tx))
		f.wantCount(jobs.Ready, 0)
		f.ok(tx.Rollback())
		_, err := chore.Enqueue(f.ctx, f.Client, "late", jobs.InTx(tx))
		f.fails(err, sql.ErrTxDone)
		f.add("kept", jobs.Unique("u"), jobs.OrderKey("o"))
		wantSlice(t, "ran", f.drainInTurn(), "kept")
		if n := f.count(); n != 1 {
			t.Fatalf("%d jobs exist", n)
		}
	})
}

func TestCommitWakesAWaitingConsumer(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for writer := range 2 {
			consumer, err := worker.Consume(f.ctx, f.either(writer), worker.ConsumeConfig{Logger: slog.New(slog.DiscardHandler)}, "chore")
			f.ok(err)
			tx := f.begin()
			id := f.add("", jobs.InTx(tx))
			f.ok(tx.Commit())
			d, err := consumer.Next(f.ctx)
			if f.ok(err); d.ID != id {
				t.Fatalf("got job %d, want %d", d.ID, id)
			}
			held{d, f, consumer}.ack()
		}
	})
}

func TestRefusalLeavesTheTransactionUsable(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		tx := f.begin()
		f.add("before", jobs.InTx(tx))
		_, err := chore.Enqueue(f.ctx, f.Client, "refused", jobs.InTx(tx), jobs.After(1<<40))
		f.fails(err, jobs.ErrNotFound)
		f.add("after", jobs.InTx(tx))
		f.ok(tx.Commit())
		var orders int
		if f.ok(f.dbs[0].SQL().QueryRowContext(f.ctx, `SELECT count(*) FROM orders`).Scan(&orders)); orders != 1 {
			t.Fatalf("%d orders were stored", orders)
		}
		wantSlice(t, "ran", f.drainInTurn(), "before", "after")
	})
}

func TestKeysAndGraphsHoldInsideATransaction(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		outside := f.add("first", jobs.Unique("u"), jobs.OrderKey("o"))
		tx := f.begin()
		f.wantDuplicate(outside, "twin", jobs.InTx(tx), jobs.Unique("u"))
		var batch jobs.Batch
		second := chore.Add(&batch, "second", jobs.OrderKey("o"), jobs.Priority(1))
		chore.Add(&batch, "third", jobs.AfterSteps(second), jobs.Priority(2))
		receipts, err := f.EnqueueBatch(f.ctx, &batch, jobs.InTx(tx))
		f.ok(err)
		f.add("fourth", jobs.InTx(tx), jobs.After(receipts[1].ID), jobs.Priority(3))
		f.ok(tx.Commit())
		wantSlice(t, "ran", f.drainInTurn(), "first", "second", "third", "fourth")
	})
}

func TestWhatIsNoTransactionIsRefused(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for _, tx := range []any{f.dbs[0].SQL(), (*sql.Tx)(nil), "tx"} {
			if _, err := chore.Enqueue(f.ctx, f.Client, "", jobs.InTx(tx)); err == nil {
				t.Fatalf("a %T was taken for a transaction", tx)
			}
		}
		f.wantEmpty()
	})
}
