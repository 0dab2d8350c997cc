//go:build unix

package faults

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/worker"
)

// TestKills kills, freezes and thaws producers and workers at random, and then
// holds the database against the ledger that they kept outside it.
func TestKills(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, at string) {
		t.Parallel()
		runKills(t, at, size(16, 1000), nil)
	})
}

const killLease = 200 * time.Millisecond

// cast is the processes of a kill test, each of which is replaced when it is killed.
type cast struct {
	t         *testing.T
	script    script
	roles     []string
	processes []*process
	spawned   int
}

func (c *cast) replace(i int) {
	if old := c.processes[i]; old != nil {
		c.end(old)
	}
	s := c.script
	c.spawned++
	s.Role, s.Name, s.Seed = c.roles[i], fmt.Sprint("p", c.spawned), *seed<<32+uint64(c.spawned)
	c.processes[i] = spawn(c.t, s)
}

func (c *cast) end(p *process) {
	if !p.alive() {
		c.t.Fatalf("a process ended by itself:\n%s", p)
	}
	p.kill()
}

// runKills also calls disrupt, if it is not nil, before each kill. Calls may then fail.
func runKills(t *testing.T, at string, kills int, disrupt func(kill int)) {
	db := testdb.Open(t, at)
	client := jobs.NewClient(db)
	declareLedgerQueues(client)
	get(db.SQL().Exec(`CREATE TABLE payments (job BIGINT NOT NULL, attempt BIGINT NOT NULL)`))
	path := filepath.Join(t.TempDir(), "ledger")
	must(os.WriteFile(path, nil, 0o600))

	c := cast{t: t, script: script{Address: at, Ledger: path, Lease: killLease}, roles: []string{producer, producer, poolWorker, poolWorker, manualWorker}}
	c.processes = make([]*process, len(c.roles))
	for i := range c.roles {
		c.replace(i)
	}
	random, start, freezes := rand.New(rand.NewPCG(*seed, 0)), time.Now(), 0
	for kill := range kills {
		before := fileMiB(path)
		testdb.Eventually(t, "the ledger grows", func() bool { return fileMiB(path) > before })
		time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
		if kill%2 == 1 {
			p := c.processes[random.IntN(len(c.processes))]
			p.freeze()
			time.AfterFunc(killLease/2+time.Duration(random.Int64N(int64(2*killLease))), p.thaw)
			freezes++
		}
		if disrupt != nil {
			disrupt(kill)
		}
		c.replace(random.IntN(len(c.roles)))
	}

	testdb.Eventually(t, "jobs are done", func() bool { return count(client, jobs.Done) > 50 })
	c.end(c.processes[0])
	c.end(c.processes[1])
	for left := count(client, unfinished...); left > 0; left = count(client, unfinished...) {
		testdb.Eventually(t, fmt.Sprint("one of the last ", left, " jobs finishes"), func() bool { return count(client, unfinished...) != left })
	}
	for _, p := range c.processes[2:] {
		c.end(p)
	}

	l := newLedger()
	for line := range strings.Lines(string(get(os.ReadFile(path)))) {
		if e := (entry{}); json.Unmarshal([]byte(line), &e) == nil { // a kill can cut a line short
			l.add(e)
		}
	}
	stored := l.audit(client)
	auditCompletions(l, stored, db.SQL(), disrupt != nil)
	l.report(t)
	check(t, client)
	lost := 0
	for _, job := range stored {
		lost += len(job.Failures)
	}
	t.Logf("%d kills and %d freezes in %v: %d jobs confirmed, %d stored, %d leases lost, %d late acks refused, %d calls failed",
		kills, freezes, time.Since(start).Round(time.Second), l.events[confirmed], len(stored), lost, l.events[turnedAway], l.events[refused]+l.events[unknown])
}

// auditCompletions checks that each job was finished by its last holder, and by nobody else.
func auditCompletions(l *ledger, stored map[int64]*jobs.Record, app *sql.DB, disrupted bool) {
	payments := map[int64][]int{}
	rows := get(app.Query(`SELECT job, attempt FROM payments`))
	for rows.Next() {
		var id int64
		var attempt int
		must(rows.Scan(&id, &attempt))
		payments[id] = append(payments[id], attempt)
	}
	must(errors.Join(rows.Err(), rows.Close()))

	for id, job := range stored {
		starts, shape, last := l.starts[id], shapeOf(string(job.Payload)), fmt.Sprint([]int{job.Attempt})
		l.auditEnding(job)
		for i, attempt := range starts {
			if attempt > job.Attempt {
				l.violate("finished by a worker that had lost it", "job %d at attempt %d, after the starts %v", id, job.Attempt, starts)
			} else if i > 0 && attempt == starts[i-1] && !disrupted { // a server that crashes may forget a claim
				l.violate("held by two workers at once", "job %d, with the starts %v", id, starts)
			}
		}
		if acks := l.acks[id]; len(acks) > 0 && fmt.Sprint(acks) != last && !disrupted || job.Result != nil && "["+string(job.Result)+"]" != last {
			l.violate("finished by a worker that had lost it", "job %d at attempt %d, with the acks %v and the result %s", id, job.Attempt, acks, job.Result)
		}
		if shape == payment && fmt.Sprint(payments[id]) != last {
			l.violate("not paid exactly once", "job %d at attempt %d was paid by the attempts %v", id, job.Attempt, payments[id])
		}
	}
	if !disrupted {
		l.auditCalls()
	}
}

// ledger returns a function that appends to the ledger, in one write so that a kill loses nothing recorded.
func (s script) ledger() func(entry) {
	file := get(os.OpenFile(s.Ledger, os.O_WRONLY|os.O_APPEND, 0))
	return func(e entry) { get(fmt.Fprintf(file, "\n%s", get(json.Marshal(e)))) }
}

var producer = role("producer", func(s script) {
	db, client := s.open()
	record := s.ledger()
	random := rand.New(rand.NewPCG(s.Seed, 0))
	for n := 0; ; n++ {
		produce(client, db.SQL(), fmt.Sprintf("%s-%d", s.Name, n), random, record)
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
	}
})

// labour is what every handler of the kill test does.
func labour(ctx context.Context, job *jobs.Info, app *sql.DB, record func(entry)) error {
	record(entry{Event: started, Token: string(job.Payload), ID: job.ID, Attempt: job.Attempt})
	time.Sleep(rand.N(40 * time.Millisecond))
	ctx = context.WithoutCancel(ctx) // only the lease may stand in the way
	if job.ID%2 == 0 {
		if err := worker.SetResult(ctx, job.Attempt); err != nil {
			return err
		}
	}
	if shapeOf(string(job.Payload)) != payment {
		return nil
	}
	return inTransaction(app, func(tx *sql.Tx) error {
		if _, err := tx.Exec(`INSERT INTO payments VALUES ($1, $2)`, job.ID, job.Attempt); err != nil {
			return err
		}
		return worker.AckIn(ctx, tx)
	})
}

var poolWorker = role("pool worker", func(s script) {
	db, client := s.open()
	record := s.ledger()
	w := worker.New(client, worker.Config{Lease: s.Lease, Concurrency: 4, Prefetch: 8})
	for _, queue := range ledgerQueues {
		worker.HandleQueue(w, queue, func(ctx context.Context, job *jobs.Info) error {
			err := labour(ctx, job, db.SQL(), record)
			if errors.Is(err, worker.ErrLeaseLost) {
				record(entry{Event: turnedAway, ID: job.ID})
			}
			return err
		})
	}
	s.persist(func() error { return w.Run(context.Background()) })
})

var manualWorker = role("manual worker", func(s script) {
	db, client := s.open()
	record := s.ledger()
	ctx := context.Background()
	var consumer *worker.Consumer
	s.persist(func() (err error) {
		consumer, err = worker.Consume(ctx, client, worker.ConsumeConfig{Lease: s.Lease, Prefetch: 4}, ledgerQueues...)
		return err
	})
	for {
		d := get(consumer.Next(ctx))
		go func() {
			err := labour(d.Context(), &d.Info, db.SQL(), record)
			if err != nil {
				_ = d.Nack(ctx, err) // refused in turn if the lease is lost
			} else if err = d.Ack(ctx); err == nil {
				record(entry{Event: acked, ID: d.ID, Attempt: d.Attempt})
			}
			if errors.Is(err, worker.ErrLeaseLost) {
				record(entry{Event: turnedAway, ID: d.ID})
			}
		}()
	}
})
