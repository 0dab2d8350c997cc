package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// witness sees every job start and end, and knows the rules that must hold between them.
type witness struct {
	t       *testing.T
	mu      sync.Mutex
	running map[string]int
	last    map[string]string // the last payload to finish, by order key and producer
	ended   map[string]int    // by payload
}

// run takes a payload of the form "rule key producer serial".
func (w *witness) run(payload string, process int) {
	words := strings.Fields(payload)
	rule, group := words[0], words[0]+" "+words[1]
	w.mu.Lock()
	w.running[group]++
	switch line := group + " " + words[2]; {
	case rule == "ordered" && w.last[line] > payload:
		w.t.Errorf("%q ran after %q", payload, w.last[line])
	case rule == "ordered":
		w.last[line] = payload
	case rule == "child" && w.ended[strings.Replace(payload, "child", "left", 1)]*w.ended[strings.Replace(payload, "child", "right", 1)] == 0:
		w.t.Errorf("%q ran before its parents", payload)
	case rule == "exclusive" && w.last[rule] != "" && w.last[rule] != fmt.Sprint(process):
		w.t.Errorf("an exclusive queue was served by processes %s and %d", w.last[rule], process)
	case rule == "exclusive":
		w.last[rule] = fmt.Sprint(process)
	}
	if limit, limited := map[string]int{"ordered": 1, "unique": 1, "limited": 2, "capped": 2}[rule]; limited && w.running[group] > limit {
		w.t.Errorf("%d jobs of %q run at once", w.running[group], group)
	}
	w.mu.Unlock()
	time.Sleep(rand.N(4 * time.Millisecond))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running[group]--
	if w.ended[payload]++; w.ended[payload] > 1 {
		w.t.Errorf("%q ran twice", payload)
	}
}

// inTx runs half of the calls in a transaction of the application's.
func inTx(pool *sql.DB, serial int, call func(tx any, options ...jobs.Option) error) error {
	if serial%2 == 0 {
		return call(nil)
	}
	tx := must(pool.Begin())
	if err := call(tx, jobs.InTx(tx)); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func produce(ctx context.Context, db address.DB, producer, serial int) error {
	var batch jobs.Batch
	key := fmt.Sprint(serial % 3)
	add := func(rule, key string, options ...jobs.Option) jobs.Step {
		return task.Add(&batch, fmt.Sprintf("%s %s %d %03d", rule, key, producer, serial), options...)
	}
	add("ordered", key, jobs.OrderKey(key))
	add("unique", fmt.Sprint(serial), jobs.Unique(fmt.Sprint(serial)), jobs.UniqueWhileKept())
	add("limited", key, jobs.LimitKey(key))
	add("capped", "-", jobs.Queue("capped"))
	add("exclusive", "-", jobs.Queue("exclusive"))
	add("child", "-", jobs.AfterSteps(add("left", "-"), add("right", "-", jobs.Queue("plain"))))
	client := jobs.NewClient(db)
	return inTx(db.SQL(), serial+producer, func(_ any, options ...jobs.Option) error {
		_, err := client.EnqueueBatch(ctx, &batch, options...)
		_, plainErr := task.Enqueue(ctx, client, fmt.Sprint("plain - ", producer, " ", serial), append(options, jobs.Queue("plain"))...)
		return errors.Join(err, plainErr)
	})
}

// everyRuleHolds has three processes produce and work at once, with every kind of rule between their jobs.
func everyRuleHolds(t *testing.T, at string) {
	const processes, rounds = 3, 24
	ctx, stop := context.WithCancel(t.Context())
	client := testdb.Client(t, at)
	ok(errors.Join(client.DeclareQueue(ctx, "task", jobs.KeyConcurrency(2)), client.DeclareQueue(ctx, "capped", jobs.Concurrency(2)),
		client.DeclareQueue(ctx, "exclusive", jobs.Exclusive(true))))
	seen := &witness{t: t, running: map[string]int{}, last: map[string]string{}, ended: map[string]int{}}
	var workers, producers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for process := range processes {
		db := testdb.Open(t, at)
		w := worker.New(jobs.NewClient(db), worker.Config{Concurrency: 8, Logger: quiet})
		for _, queue := range []string{"task", "capped", "exclusive", "plain"} {
			worker.HandleQueue(w, queue, func(ctx context.Context, job *jobs.Info) error {
				seen.run(string(job.Payload), process)
				return inTx(db.SQL(), int(job.ID/2), func(tx any, _ ...jobs.Option) error {
					if tx == nil {
						return nil
					}
					return worker.AckIn(ctx, tx)
				})
			})
		}
		workers.Go(func() { ok(w.Run(ctx)) })
		producers.Go(func() {
			for serial := range rounds {
				if err := produce(ctx, db, process, serial); err != nil {
					t.Error(err)
				}
			}
		})
	}
	producers.Wait()
	testdb.Eventually(t, "no job is left", func() bool { return count(client, jobs.Scheduled, jobs.Blocked, jobs.Ready, jobs.Running) == 0 })
	if done, want := count(client, jobs.Done), rounds*(8*processes+1); done != want {
		t.Errorf("%d jobs are done, want %d", done, want)
	}
}

func TestEveryRuleHoldsUnderConcurrentWriters(t *testing.T) {
	t.Parallel()
	everyRuleHolds(t, testdb.Postgres(t))
}

func TestEveryRuleHoldsBehindAPooler(t *testing.T) {
	t.Parallel()
	everyRuleHolds(t, testdb.NewServer(t).Pooler(t, 3))
}

func TestWritersThatOverlapNeverDeadlock(t *testing.T) {
	t.Parallel()
	at := testdb.Postgres(t)
	var producers sync.WaitGroup
	for process := range 4 {
		client := testdb.Client(t, at)
		work(t, client, worker.Config{}, succeed)
		producers.Go(func() {
			for range 50 {
				var batch jobs.Batch
				for _, lane := range rand.Perm(4) { // each takes the lanes in an order of its own
					task.Add(&batch, "", jobs.Queue([]string{"task", "a", "b", "c"}[lane]))
				}
				if _, err := client.EnqueueBatch(t.Context(), &batch); err != nil {
					t.Errorf("process %d: %v", process, err)
				}
			}
		})
	}
	producers.Wait()
	client := testdb.Client(t, at)
	testdb.Eventually(t, "the tasks are done", func() bool { return count(client, jobs.Done) == 200 })
}

// A process that enqueues one job after another draws each id a transaction early.
func TestIDsStayInOrderAfterALongRunOfEnqueues(t *testing.T) {
	t.Parallel()
	at := testdb.Postgres(t)
	busy, other := testdb.Client(t, at), testdb.Client(t, at)
	var last int64
	enqueueNext := func(client *jobs.Client, n int) {
		for range n {
			id := enqueue(t, client, "").ID
			if id <= last || id > last+2 {
				t.Fatalf("job %d came after job %d", id, last)
			}
			last = id
		}
	}
	enqueueNext(busy, 70)
	enqueueNext(other, 1)
	enqueueNext(busy, 70)
	tx := beginWriting(t, other.Store(), true)
	bound := must(tx.LastID()) // as for deleting a queue, where the jobs up to this id go
	ok(errors.Join(tx.Revise(), tx.Commit(true)))
	if enqueueNext(busy, 1); last <= bound {
		t.Errorf("job %d was enqueued after the last id was %d", last, bound)
	}
}
