package transfer

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/sample"
	"github.com/warren-queue/warren/internal/sqlstore"
	"github.com/warren-queue/warren/internal/testdb"
	queue "github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
	"github.com/warren-queue/warren/worker"
)

var task = queue.Define[string]("task")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unwatched(int64, int64) {}

// bothWays runs a test from SQLite to PostgreSQL and from PostgreSQL to SQLite, with the sample in the source.
func bothWays(t *testing.T, test func(t *testing.T, source, destination address.DB)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, from string) {
		t.Parallel()
		to := testdb.SQLite(t)
		if !address.IsPostgres(from) {
			to = testdb.Postgres(t)
		}
		sample.Fill(t, from)
		test(t, testdb.Open(t, from), testdb.Open(t, to))
	})
}

func wantSame(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("the database holds\n%s\nwant\n%s", got, want)
	}
}

func TestCopyKeepsEveryRecord(t *testing.T) {
	bothWays(t, func(t *testing.T, source, destination address.DB) {
		before := sample.Describe(t, source)
		var done, total int64
		result, err := Copy(t.Context(), source, destination, func(d, all int64) { done, total = d, all })
		if check(t, err); result != (Result{Jobs: 20}) || done != total || total == 0 {
			t.Errorf("Copy = %+v, after %d of %d steps", result, done, total)
		}
		wantSame(t, sample.Describe(t, destination), before)
		wantSame(t, sample.Describe(t, source), before)
		check(t, destination.Read(t.Context(), func(r store.Reader) error {
			for _, table := range tables {
				var d digest
				if check(t, table.scan(bulk(r).Unhurried(), func(row sqlstore.Row) { d.add(row) })); d.rows == 0 {
					t.Errorf("the sample has nothing in %s", table.Name)
				}
			}
			return nil
		}))

		if result, err = Copy(t.Context(), source, destination, unwatched); err != nil || !result.Already {
			t.Errorf("copying again = %+v, %v; want it found to be done", result, err)
		}
		sample.Use(t, queue.NewClient(destination))
		if _, err := Copy(t.Context(), source, destination, unwatched); !errors.Is(err, ErrHasJobs) {
			t.Errorf("copying over other jobs = %v", err)
		}
	})
}

func TestAnInterruptedCopyLeavesNothingAndRunsAgain(t *testing.T) {
	bothWays(t, func(t *testing.T, source, destination address.DB) {
		_, err := task.EnqueueMany(t.Context(), queue.NewClient(source), strings.Fields(strings.Repeat(strings.Repeat("x", 30_000)+" ", 100)))
		check(t, err)
		empty := sample.Describe(t, destination)
		for _, quarters := range []int64{1, 3} { // while writing, and while verifying
			ctx, cancel := context.WithCancel(t.Context())
			_, err := Copy(ctx, source, destination, func(done, total int64) {
				if done == total*quarters/4 {
					cancel()
				}
			})
			if cancel(); !errors.Is(err, context.Canceled) {
				t.Fatalf("the interrupted copy = %v", err)
			}
			wantSame(t, sample.Describe(t, destination), empty)
		}
		if result, err := Copy(t.Context(), source, destination, unwatched); err != nil || result.Jobs != 120 {
			t.Fatalf("Copy = %+v, %v", result, err)
		}
	})
}

func TestCopyRefusesLiveWorkersOnEitherSide(t *testing.T) {
	bothWays(t, func(t *testing.T, source, destination address.DB) {
		for side, db := range map[string]address.DB{"source": source, "destination": destination} {
			consumer, err := worker.Consume(t.Context(), queue.NewClient(db), worker.ConsumeConfig{Lease: time.Hour}, "idle")
			check(t, err)
			if _, err := Copy(t.Context(), source, destination, unwatched); !errors.Is(err, ErrLiveWorkers) || !strings.Contains(err.Error(), side) {
				t.Errorf("with a worker on the %s, Copy = %v", side, err)
			}
			check(t, consumer.Close())
		}
	})
}

func TestCopyNoticesAProducer(t *testing.T) {
	bothWays(t, func(t *testing.T, source, destination address.DB) {
		empty := sample.Describe(t, destination)
		_, err := Copy(t.Context(), source, destination, func(done, _ int64) {
			if done == 1 {
				_, err := task.Enqueue(t.Context(), queue.NewClient(source), "late")
				check(t, err)
			}
		})
		if !errors.Is(err, ErrChanged) {
			t.Errorf("Copy = %v", err)
		}
		wantSame(t, sample.Describe(t, destination), empty)
	})
}

func TestCopyTakesWhatATransactionHasJustCommitted(t *testing.T) {
	bothWays(t, func(t *testing.T, source, destination address.DB) {
		tx, err := source.SQL().Begin()
		check(t, err)
		receipt, err := task.Enqueue(t.Context(), queue.NewClient(source), "joined", queue.InTx(tx))
		check(t, errors.Join(err, tx.Commit()))
		_, err = Copy(t.Context(), source, destination, unwatched)
		check(t, err)
		if job, err := queue.NewClient(destination).Get(t.Context(), receipt.ID); err != nil || string(job.Payload) != "joined" {
			t.Errorf("Get = %+v, %v", job, err)
		}
	})
}

func TestCopyKeepsWhatOnlyTheDestinationDeclares(t *testing.T) {
	bothWays(t, func(t *testing.T, source, destination address.DB) {
		ctx, client := t.Context(), queue.NewClient(destination)
		gone, err := task.Enqueue(ctx, client, "leaves a lane with the id of one of the source's")
		check(t, errors.Join(err, client.Delete(ctx, gone.ID),
			client.DeclareQueue(ctx, "own", queue.MaxLength(3)), client.DeclareQueue(ctx, "mail", queue.MaxLength(1)),
			client.DeclareExchange(ctx, "events", queue.Fanout), client.Bind(ctx, "events", "own")))
		_, err = Copy(ctx, source, destination, unwatched)
		check(t, err)
		if own, err := client.QueueStats(ctx, "own"); err != nil || own.Settings.MaxLength != 3 {
			t.Errorf("the destination's own queue is %+v, %v", own, err)
		}
		sample.Use(t, client)
	})
}

func TestCopyIsVerified(t *testing.T) {
	t.Parallel()
	from, to := testdb.SQLite(t), testdb.Postgres(t)
	sample.Fill(t, from)
	destination := testdb.Open(t, to)
	empty := sample.Describe(t, destination)
	testdb.Exec(t, to, `
		CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.payload = replace(encode(NEW.payload, 'escape'), 'dead', 'deed'); RETURN NEW; END $$;
		CREATE TRIGGER spoil BEFORE INSERT ON warren_jobs FOR EACH ROW EXECUTE FUNCTION spoil()`)
	if _, err := Copy(t.Context(), testdb.Open(t, from), destination, unwatched); err == nil || !strings.Contains(err.Error(), "warren_jobs differs") {
		t.Errorf("Copy = %v", err)
	}
	wantSame(t, sample.Describe(t, destination), empty)
}
