package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// application is a transaction of any driver.
type application struct {
	tx               any
	commit, rollback func() error
}

func (a application) in() jobs.Option { return jobs.InTx(a.tx) }

func beginSQL(t *testing.T, db *sql.DB, level sql.IsolationLevel) application {
	tx := must(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: level}))
	return application{tx, tx.Commit, tx.Rollback}
}

func beginPgx(t *testing.T, at, mode string) application {
	ctx := context.Background()
	conn := must(pgx.Connect(ctx, testdb.WithParameter(t, at, "default_query_exec_mode", mode)))
	t.Cleanup(func() { ok(conn.Close(ctx)) })
	tx := must(conn.Begin(ctx))
	must(tx.Exec(ctx, `SET LOCAL search_path = pg_catalog`)) // as a program with a schema for each tenant would
	return application{tx, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }}
}

// setup returns a client, and a way to begin the application's transactions.
func setup(t *testing.T) (at string, client *jobs.Client, begin func() application) {
	t.Parallel()
	at = testdb.Postgres(t)
	db := testdb.Open(t, at)
	return at, jobs.NewClient(db), func() application { return beginSQL(t, db.SQL(), sql.LevelDefault) }
}

func TestEnqueueAndAckInEveryKindOfTransaction(t *testing.T) {
	at, client, begin := setup(t)
	pool := testdb.Open(t, at).SQL()
	consumer := testdb.Consume(t, testdb.Client(t, at), worker.ConsumeConfig{Prefetch: 1})
	for name, begin := range map[string]func() application{
		"database/sql": begin,
		"serializable": func() application { return beginSQL(t, pool, sql.LevelSerializable) },
		"sqlx": func() application {
			tx := sqlx.NewDb(pool, "pgx").MustBegin()
			return application{tx, tx.Commit, tx.Rollback}
		},
		"pgx":                 func() application { return beginPgx(t, at, "cache_statement") },
		"pgx, unprepared":     func() application { return beginPgx(t, at, "exec") },
		"pgx, simple queries": func() application { return beginPgx(t, at, "simple_protocol") },
	} {
		payload := name + "\x00\xff\"\\{,}'"
		options := []jobs.Option{jobs.Unique(name + `"\{}'`), jobs.Header("h", `"\`)}
		app := begin()
		lost := enqueue(t, client, payload, append(options, app.in())...)
		ok(app.rollback())
		if _, err := client.Get(t.Context(), lost.ID); !errors.Is(err, jobs.ErrNotFound) {
			t.Fatalf("%s: after a rollback, Get = %v", name, err)
		}
		app = begin()
		kept := enqueue(t, client, payload, append(options, app.in())...)
		ok(app.commit())
		d := testdb.Next(t, consumer) // which also shows that the last one's ack made room
		if d.ID != kept.ID || string(d.Payload) != payload || d.Headers["h"] != `"\` {
			t.Fatalf("%s: got %+v, want job %d", name, d.Info, kept.ID)
		}

		ok(worker.SetResult(d.Context(), name))
		app = begin()
		ok(errors.Join(worker.AckIn(d.Context(), app.tx), app.rollback()))
		wantState(t, client, d.ID, jobs.Running)
		app = begin()
		ok(errors.Join(worker.AckIn(d.Context(), app.tx), app.commit()))
		if job := wantState(t, client, d.ID, jobs.Done); string(job.Result) != name {
			t.Errorf("%s: the result is %q", name, job.Result)
		}
	}
}

func TestAnOpenTransactionStallsNothing(t *testing.T) {
	at, client, begin := setup(t)
	ok(client.DeclareQueue(t.Context(), "task", jobs.KeyConcurrency(1), jobs.MaxLength(100)))
	parent := enqueue(t, client, "acked by the open transaction")
	consumer := testdb.Consume(t, client, worker.ConsumeConfig{Prefetch: 1})
	d, app := testdb.Next(t, consumer), begin()
	keys := []jobs.Option{jobs.OrderKey("k"), jobs.LimitKey("k")}
	child := enqueue(t, client, "child", append(keys, jobs.After(parent.ID), app.in())...)
	enqueue(t, client, "in a new queue", jobs.Queue("new"), app.in())
	ok(worker.AckIn(d.Context(), app.tx))

	other := testdb.Client(t, at)
	work(t, other, worker.Config{}, succeed)
	for range 5 {
		must(other.Wait(t.Context(), enqueue(t, other, "beside it", keys...).ID))
	}
	ok(errors.Join(other.DeclareQueue(t.Context(), "new"), other.DeleteQueue(t.Context(), "new")))
	if err := other.Cancel(t.Context(), parent.ID); !errors.Is(err, jobs.ErrConflict) {
		t.Errorf("cancelling the job that is being acked = %v", err)
	}
	ok(errors.Join(app.commit(), consumer.Close()))
	must(other.Wait(t.Context(), child.ID))
	if done, ready := count(client, jobs.Done), count(client, jobs.Ready); done != 7 || ready != 1 {
		t.Errorf("%d jobs are done and %d ready, want 7 and 1", done, ready)
	}
}

func TestATransactionSeesItsOwnJobsAndAcks(t *testing.T) {
	_, client, begin := setup(t)
	ok(client.DeclareQueue(t.Context(), "task", jobs.MaxLength(2)))
	running := enqueue(t, client, "running", jobs.Unique("chain"))
	d, app := testdb.Next(t, testdb.Consume(t, client, worker.ConsumeConfig{Prefetch: 1})), begin()
	ok(client.PauseQueue(t.Context(), "task"))
	if twin := enqueue(t, client, "too early", jobs.Unique("chain"), app.in()); !twin.Duplicate || twin.ID != running.ID {
		t.Errorf("before the ack, got %+v", twin)
	}
	ok(worker.AckIn(d.Context(), app.tx))
	successor := enqueue(t, client, "successor", jobs.Unique("chain"), app.in())
	if twin := enqueue(t, client, "twin", jobs.Unique("chain"), app.in()); successor.Duplicate || !twin.Duplicate || twin.ID != successor.ID {
		t.Errorf("after the ack, got %+v and %+v", successor, twin)
	}
	if _, err := task.Enqueue(t.Context(), client, "orphan", jobs.After(1<<40), app.in()); !errors.Is(err, jobs.ErrNotFound) {
		t.Errorf("a missing parent gave %v", err)
	}
	child := enqueue(t, client, "child", jobs.After(successor.ID), app.in())
	if _, err := task.Enqueue(t.Context(), client, "one too many", app.in()); !errors.Is(err, jobs.ErrQueueFull) {
		t.Errorf("a full queue gave %v", err)
	}
	ok(app.commit())
	wantState(t, client, running.ID, jobs.Done)
	wantState(t, client, successor.ID, jobs.Ready)
	wantState(t, client, child.ID, jobs.Blocked)
}

func TestAKeyTakenBeforeTheCommitCancelsTheJobVisibly(t *testing.T) {
	_, client, begin := setup(t)
	app := begin()
	loser := enqueue(t, client, "loser", jobs.Unique("k"), app.in())
	child := enqueue(t, client, "child", jobs.After(loser.ID), app.in())
	ordered := enqueue(t, client, "would wait for a job behind it", jobs.After(child.ID), jobs.OrderKey("o"), app.in())
	enqueue(t, client, "holds the order key", jobs.OrderKey("o"))
	winner := enqueue(t, client, "winner", jobs.Unique("k"), jobs.OrderKey("o"))
	ok(app.commit())

	if job := wantState(t, client, loser.ID, jobs.Cancelled); !strings.Contains(job.LastError(), fmt.Sprint("job ", winner.ID, " took")) {
		t.Errorf("the reason is %q", job.LastError())
	}
	if parents, _, err := client.Dependencies(t.Context(), child.ID, 0); err != nil || len(parents) != 1 || parents[0] != winner.ID {
		t.Errorf("the child waits for %v, %v; want the twin", parents, err)
	}
	wantState(t, client, ordered.ID, jobs.Cancelled)
	work(t, client, worker.Config{}, succeed)
	must(client.Wait(t.Context(), child.ID))
}

func TestWhatChangesBeforeTheCommit(t *testing.T) {
	_, client, begin := setup(t)
	ctx := t.Context()
	done, bounced := enqueue(t, client, "done"), enqueue(t, client, "old", jobs.Unique("b"), jobs.Debounce(time.Microsecond))
	cancelled, waiting := enqueue(t, client, "cancelled", jobs.In(time.Hour)), enqueue(t, client, "old", jobs.Unique("w"), jobs.Debounce(time.Hour))
	consumer := testdb.Consume(t, client, worker.ConsumeConfig{Prefetch: 1})
	first := testdb.Next(t, consumer)
	ok(errors.Join(client.PauseQueue(ctx, "task"), first.Ack(ctx), client.DeclareQueue(ctx, "small", jobs.MaxLength(1))))

	app := begin()
	afterDone, afterCancelled := enqueue(t, client, "", jobs.After(done.ID), app.in()), enqueue(t, client, "", jobs.After(cancelled.ID), app.in())
	letIn := enqueue(t, client, "", jobs.Queue("small"), app.in())
	for key, twin := range map[string]int64{"b": bounced.ID, "w": waiting.ID} {
		if got := enqueue(t, client, "new", jobs.Unique(key), jobs.Debounce(time.Hour), app.in()); !got.Duplicate || got.ID != twin {
			t.Fatalf("debouncing gave %+v, want job %d", got, twin)
		}
	}
	enqueue(t, client, "fills the queue", jobs.Queue("small"))
	ok(errors.Join(client.Delete(ctx, done.ID), client.Cancel(ctx, cancelled.ID), client.ResumeQueue(ctx, "task")))
	started := testdb.Next(t, consumer)
	ok(errors.Join(client.PauseQueue(ctx, "task"), app.commit(), started.Ack(ctx)))

	wantState(t, client, afterDone.ID, jobs.Ready)
	wantState(t, client, afterCancelled.ID, jobs.Cancelled)
	wantState(t, client, letIn.ID, jobs.Ready)
	if job := wantState(t, client, waiting.ID, jobs.Scheduled); string(job.Payload) != "new" {
		t.Errorf("the waiting twin has %q", job.Payload)
	}
	if n := count(client, jobs.Scheduled); started.ID != bounced.ID || n != 2 {
		t.Errorf("job %d started and %d are scheduled; want a successor to job %d", started.ID, n, bounced.ID)
	}
}

func TestALargeGraphIsAdmittedWhole(t *testing.T) {
	at, client, begin := setup(t)
	var batch jobs.Batch
	steps := make([]jobs.Step, 1200)
	for i := range steps {
		steps[i] = task.Add(&batch, strings.Repeat("x", i/1197*5<<20))
	}
	task.Add(&batch, "last", jobs.AfterSteps(steps...))
	app := begin()
	receipts := must(client.EnqueueBatch(t.Context(), &batch, app.in()))
	ok(app.commit())
	other := testdb.Client(t, at)
	if parents, _, err := other.Dependencies(t.Context(), receipts[1200].ID, 0); err != nil || len(parents) != 1200 {
		testdb.Eventually(t, "the graph is admitted", func() bool { return count(other) > 0 }) // a read waits only so long
	}
	if ready, blocked := count(other, jobs.Ready), count(other, jobs.Blocked); ready != 1200 || blocked != 1 {
		t.Errorf("%d jobs are ready and %d blocked", ready, blocked)
	}
}

func TestACommittedAckBeatsTheLossOfItsLease(t *testing.T) {
	at, client, begin := setup(t)
	id := enqueue(t, client, "pay").ID
	consumer := testdb.Consume(t, client, worker.ConsumeConfig{})
	app := begin()
	ok(worker.AckIn(testdb.Next(t, consumer).Context(), app.tx))

	// This writer began before the commit, so it has not seen the post.
	tx := beginWriting(t, testdb.Open(t, at), false)
	defer tx.Rollback()
	before := must(tx.Leases([]int64{id}))
	ok(app.commit())
	if after := must(tx.Leases([]int64{id})); len(before)+len(after) > 0 {
		t.Errorf("another writer could end the lease: %v before the commit, %v after", before, after)
	}
}

func TestJoinRefusesATransactionThatWouldBreakAPromise(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	db := testdb.Open(t, server.URL())
	testdb.Exec(t, server.URL(), `CREATE DATABASE elsewhere`)
	elsewhere := testdb.Open(t, strings.Replace(server.URL(), "/postgres?", "/elsewhere?", 1))
	for want, c := range map[string]struct {
		pool    *sql.DB
		setting string
	}{
		"not on Warren's database": {elsewhere.SQL(), "SELECT 1"},
		"power cut":                {db.SQL(), "SET LOCAL synchronous_commit = off"},
		"read-only":                {db.SQL(), "SET TRANSACTION READ ONLY"},
		"not on a PostgreSQL":      {testdb.Open(t, testdb.SQLite(t)).SQL(), "SELECT 1"},
	} {
		tx := must(c.pool.Begin())
		must(tx.Exec(c.setting))
		if _, err := task.Enqueue(t.Context(), jobs.NewClient(db), "", jobs.InTx(tx)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		ok(tx.Commit()) // the refusal has not aborted it
	}
}

func TestAFailedEnqueueLeavesNoJobInItsTransaction(t *testing.T) {
	_, client, begin := setup(t)
	stored := 0
	for wait := 50 * time.Microsecond; stored == 0 || wait < 20*time.Millisecond; wait += wait / 4 {
		app := begin()
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, err := task.Enqueue(ctx, client, "", app.in())
		cancel()
		if committed := app.commit(); err == nil && committed == nil {
			stored++
		}
	}
	if got := count(client); got != stored {
		t.Errorf("%d jobs are stored, and %d were confirmed", got, stored)
	}
}
