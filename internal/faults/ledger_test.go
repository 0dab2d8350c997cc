package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-queue/warren/jobs"
)

// entry is something that a producer or a worker saw happen.
type entry struct {
	Event   event
	Token   string // the payload, which all the jobs of one call share
	ID      int64
	Attempt int
	Error   string
}

type event int

const (
	confirmed event = iota
	refused         // an enqueue failed, and so stored nothing
	unknown         // an enqueue failed, and may have stored its jobs
	started
	acked
	turnedAway // a worker was told that it had lost the lease
)

// The shapes of a call. Its token starts with one.
const (
	plain   = "plain"
	once    = "once"
	delayed = "delayed"
	ordered = "ordered"
	payment = "payment" // enqueued, and acked, in the application's transaction
	many    = "many"
	fanOut  = "fan-out"
	graph   = "graph"
)

var (
	shapes       = []string{plain, plain, once, once, delayed, ordered, payment, payment, many, fanOut, graph}
	jobsOfShape  = map[string]int{plain: 1, once: 1, delayed: 1, ordered: 1, payment: 1, many: 5, fanOut: 2, graph: 4}
	ledgerQueues = []string{"task", "copy"}
)

func shapeOf(token string) string {
	shape, _, _ := strings.Cut(token, " ")
	return shape
}

func declareLedgerQueues(client *jobs.Client) {
	ctx := context.Background()
	must(client.DeclareExchange(ctx, "events", jobs.Fanout))
	for _, queue := range ledgerQueues {
		must(client.DeclareQueue(ctx, queue, jobs.DefaultAttempts(1000), jobs.DefaultBackoff(time.Millisecond), jobs.DefaultMaxBackoff(time.Millisecond)))
		must(client.Bind(ctx, "events", queue))
	}
}

// produce makes one call of a random shape, and records its outcome. app may be nil.
func produce(client *jobs.Client, app *sql.DB, name string, random *rand.Rand, record func(entry)) {
	produceShape(client, app, shapes[random.IntN(len(shapes))]+" "+name, record)
}

func produceShape(client *jobs.Client, app *sql.DB, token string, record func(entry)) {
	receipts, err := call(client, app, token)
	switch {
	case errors.Is(err, jobs.ErrOutcomeUnknown):
		record(entry{Event: unknown, Token: token, Error: err.Error()})
	case err != nil:
		record(entry{Event: refused, Token: token, Error: err.Error()})
	default:
		for _, receipt := range receipts {
			record(entry{Event: confirmed, Token: token, ID: receipt.ID})
		}
	}
}

func call(client *jobs.Client, app *sql.DB, token string) (receipts []jobs.Receipt, err error) {
	ctx, shape := context.Background(), shapeOf(token)
	send := func(options ...jobs.Option) ([]jobs.Receipt, error) {
		return task.EnqueueMany(ctx, client, slices.Repeat([]string{token}, jobsOfShape[shape]), options...)
	}
	switch {
	case shape == once:
		return send(jobs.Attempts(1))
	case shape == delayed:
		return send(jobs.In(5 * time.Millisecond))
	case shape == ordered:
		return send(jobs.OrderKey(token[len(token)-1:]), jobs.Unique(token))
	case shape == fanOut:
		return task.Publish(ctx, client, "events", "", token)
	case shape == graph:
		var batch jobs.Batch
		first := jobs.AfterSteps(task.Add(&batch, token))
		task.Add(&batch, token, jobs.AfterSteps(task.Add(&batch, token, first), task.Add(&batch, token, first, jobs.Queue("copy"))))
		return client.EnqueueBatch(ctx, &batch)
	case shape == payment && app != nil:
		err = inTransaction(app, func(tx *sql.Tx) (err error) {
			receipts, err = send(jobs.InTx(tx))
			return err
		})
		if err != nil && receipts != nil { // it was the application's own commit that failed
			err = errors.Join(err, jobs.ErrOutcomeUnknown)
		}
		return receipts, err
	}
	return send()
}

// ledger is the entries of a whole test, and the promises that they show to be broken.
type ledger struct {
	events       map[event]int
	confirmed    map[int64]string
	ran          map[int64]string
	refused      map[string]bool
	starts, acks map[int64][]int // attempts
	lastError    string
	violations   map[string][]string // by kind
}

// The violations that a disk which does not sync must cause.
const (
	lostJob      = "a confirmed job is lost"
	startedTwice = "a job with one attempt started twice"
	reusedID     = "the id of a job that ran was reused"
)

func newLedger() *ledger {
	return &ledger{
		events: map[event]int{}, confirmed: map[int64]string{}, ran: map[int64]string{}, refused: map[string]bool{},
		starts: map[int64][]int{}, acks: map[int64][]int{}, violations: map[string][]string{},
	}
}

func (l *ledger) violate(kind, format string, args ...any) {
	l.violations[kind] = append(l.violations[kind], fmt.Sprintf(format, args...))
}

func (l *ledger) add(e entry) {
	l.events[e.Event]++
	switch e.Event {
	case confirmed:
		if old, taken := l.confirmed[e.ID]; taken {
			l.violate(lostJob, "%q, whose id %d went to %q", old, e.ID, e.Token)
		}
		l.confirmed[e.ID] = e.Token
	case refused, unknown:
		l.refused[e.Token], l.lastError = e.Event == refused, e.Error
	case started:
		if old, ran := l.ran[e.ID]; ran && old != e.Token {
			l.violate(reusedID, "%d, for %q and then %q", e.ID, old, e.Token)
		} else if ran && shapeOf(e.Token) == once {
			l.violate(startedTwice, "job %d", e.ID)
		}
		l.ran[e.ID], l.starts[e.ID] = e.Token, append(l.starts[e.ID], e.Attempt)
	case acked:
		l.acks[e.ID] = append(l.acks[e.ID], e.Attempt)
	}
}

// audit holds the database against the ledger, and returns its jobs.
func (l *ledger) audit(client *jobs.Client) map[int64]*jobs.Record {
	stored, calls := map[int64]*jobs.Record{}, map[string]int{}
	for _, queue := range ledgerQueues {
		for job, err := range client.List(context.Background(), jobs.Filter{Queue: queue}) {
			must(err)
			stored[job.ID] = job
			calls[string(job.Payload)]++
		}
	}
	for id, token := range l.confirmed {
		if job := stored[id]; job == nil || string(job.Payload) != token {
			l.violate(lostJob, "job %d, %q", id, token)
		}
	}
	for token, n := range calls {
		if want := jobsOfShape[shapeOf(token)]; n != want {
			l.violate("a call is stored in part, or twice", "%q has %d jobs of %d", token, n, want)
		}
		if l.refused[token] {
			l.violate("a refused call is stored", "%q", token)
		}
	}
	return stored
}

// auditEnding checks a job after the workers have run out of work.
func (l *ledger) auditEnding(job *jobs.Record) {
	switch {
	case job.State == jobs.Dead && shapeOf(string(job.Payload)) == once && job.LastError() != "":
	case job.State != jobs.Done:
		l.violate("a job is not done", "job %d, %q, is %s: %s", job.ID, job.Payload, job.State, job.LastError())
	case len(l.starts[job.ID]) == 0:
		l.violate("a job is done without having run", "job %d", job.ID)
	}
}

// auditCalls is for tests in which nothing gives an enqueue cause to fail.
func (l *ledger) auditCalls() {
	if failed := l.events[refused] + l.events[unknown]; failed > 0 {
		l.violate("an enqueue failed", "%d times, last with %s", failed, l.lastError)
	}
}

func (l *ledger) report(t *testing.T) {
	t.Helper()
	for kind, cases := range l.violations {
		t.Errorf("%s, %d times: %s", kind, len(cases), strings.Join(cases[:min(len(cases), 5)], "; "))
	}
}
