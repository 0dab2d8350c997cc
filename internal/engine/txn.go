package engine

import (
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// txn is one transaction. It gathers changes to jobs and writes them in
// batches (flush). The first error from the store sticks in err and leads to a
// rollback, so the rules can be written without checking each step.
type txn struct {
	store.Tx
	engine  *Engine
	catalog *catalog
	err     error

	// The work, from take.
	requests  []*request
	settling  []*Delivery
	consumers []*Consumer
	serving   bool // it does the consumers' work as well as requests
	keeping   bool // it does the upkeep
	rescan    bool
	recheck   bool // consumers compare what they hold with the database
	joined    bool
	syncedID  int64

	// Changes not yet written. Between flushes a job moves at most once.
	fresh    []*store.Job
	moves    []store.Move
	marked   []*store.Job
	failures []store.Failure
	arriving []*stock // lanes with arrivals

	// Consequences not yet drawn.
	ended       []*store.Job // their dependents may be affected
	followed    int          // the work spent on dependents so far
	deadLetters []deadLetter
	gates       map[string]*gate
	lines       lines

	// The results.
	claimed      []*Delivery
	effects      []func() // on memory, to make after the commit, with Engine.mu held
	tally        tally
	readied      []int64 // lanes that gained a ready job
	restocked    int64   // the last of those since the dispatch, if any
	wakeIn       time.Duration
	forget       []string // dead processes
	savedHistory bool
	durable      bool
	wrote        bool
	revised      bool
	neededAlone  bool
	ring         bool // other processes should look for work
	postponed    bool // dependents are left for a later transaction
	unfinished   bool // a budget ran out, so another transaction should follow
}

// batchSize bounds the jobs that one step of background work handles, so that no transaction is long.
const batchSize = 500

func (e *Engine) newTxn(tx store.Tx, cached *catalog) *txn {
	if cached == nil || cached.revision != tx.Revision() {
		cached = newCatalog(tx.Revision())
	}
	return &txn{Tx: tx, engine: e, catalog: cached}
}

func (t *txn) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

// needAlone marks work that reads, decides and writes rows that other writers might also change.
func (t *txn) needAlone() {
	if t.neededAlone = true; !t.Alone() {
		t.check(errNotAlone)
	}
}

// move changes a job's state.
func (t *txn) move(job *store.Job, to store.Place) {
	from := job.Place
	job.Place = to
	t.moves = append(t.moves, store.Move{Job: job, From: from})
	if keyed(job.Options) {
		t.countAtGates(job, &from)
	}
	switch to.State {
	case store.Ready:
		t.restock(job.Lane)
	case store.Scheduled:
		t.expect(to.At)
	}
}

func (t *txn) mark(job *store.Job) { t.marked = append(t.marked, job) }

func (t *txn) record(job *store.Job, text string) {
	t.failures = append(t.failures, store.Failure{ID: job.ID, Attempt: job.Marks.Spent, At: t.Now(), Error: text})
}

// end moves a job to dead or cancelled, recording the reason if there is one.
func (t *txn) end(job *store.Job, state store.State, reason string) {
	place := store.Place{State: state, At: t.Now()}
	if reason != "" {
		t.record(job, reason)
	}
	if state == store.Dead {
		place.Cause = rules.Cause(reason)
		if t.lane(job.Lane).queue.DeadLetterExchange != "" {
			t.deadLetters = append(t.deadLetters, deadLetter{job, reason})
		}
	}
	t.move(job, place)
	t.ended = append(t.ended, job)
	t.durable = true
}

// flush writes the gathered changes, so that the store's next read sees them.
func (t *txn) flush() {
	for _, job := range t.insertFresh() {
		t.admitFresh(job)
	}
	t.joinLines()
	if t.err == nil && len(t.moves) > 0 {
		t.wrote = true
		t.check(t.Move(t.moves))
	}
	if t.err == nil && len(t.marked) > 0 {
		t.check(t.SaveMarks(t.marked))
	}
	if t.err == nil && len(t.failures) > 0 {
		t.check(t.AddFailures(t.failures))
	}
	clear(t.moves)
	t.moves, t.marked, t.failures = t.moves[:0], nil, nil
}

// load returns the current records of those jobs that exist, in id order.
func (t *txn) load(ids []int64) []*store.Job {
	if t.flush(); len(ids) == 0 || t.err != nil {
		return nil
	}
	jobs, err := t.Jobs(ids)
	t.check(err)
	return jobs
}

// cascade draws the consequences of the changes so far, and writes everything.
func (t *txn) cascade() {
	t.followEndings()
	t.openGates()
}

func (t *txn) followEndings() {
	for t.flush(); t.err == nil && len(t.ended)+len(t.deadLetters) > 0; t.flush() {
		t.releaseDependents()
		t.routeDeadLetters()
	}
}

func idsOf(jobs []*store.Job) []int64 {
	ids := make([]int64, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	return ids
}

func byID(jobs []*store.Job) map[int64]*store.Job {
	index := make(map[int64]*store.Job, len(jobs))
	for _, job := range jobs {
		index[job.ID] = job
	}
	return index
}
