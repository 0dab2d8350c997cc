package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

// Draft is a job to be enqueued. The caller has checked it against the limits.
type Draft struct {
	Queue    string // empty to publish to Options.Exchange
	Kind     string
	Payload  []byte
	Priority int
	Delay    time.Duration
	At       store.Time
	Options  *store.Options

	After           []int64 // parents that are stored
	AfterDrafts     []int   // parents earlier in the same call
	UniqueWhileKept bool    // a done job still takes the unique key
	AllowUnrouted   bool

	index int // of the caller's draft, of which publishing makes copies

	// A job that was posted has these already (inbox.go).
	id      int64
	created store.Time
}

// Placed says what became of a draft, or of one copy of a published draft.
type Placed struct {
	Draft     int
	Queue     string
	Duplicate bool
	job       *store.Job
}

// ID returns the job's id, or its twin's if it is a duplicate.
func (p Placed) ID() int64 { return p.job.ID }

// Enqueue stores all of the drafts or none. If applicationTx is not nil, it does so inside that transaction.
func (e *Engine) Enqueue(ctx context.Context, drafts []Draft, applicationTx any) ([]Placed, error) {
	var placed []Placed
	apply := func(t *txn) (err error) {
		if outbox, ok := t.Tx.(store.Outbox); ok {
			placed, err = t.post(outbox, drafts)
		} else {
			placed, err = t.enqueue(drafts)
		}
		return err
	}
	var err error
	if applicationTx != nil {
		err = e.join(ctx, applicationTx, apply)
		// A commit that writes nothing syncs nothing, and the twins may not be on disk yet.
		if err == nil && len(placed) > 0 && !slices.ContainsFunc(placed, func(p Placed) bool { return !p.Duplicate }) {
			err = e.store.Sync()
		}
	} else {
		err = e.submit(ctx, &request{apply: apply})
	}
	if err != nil {
		return nil, err
	}
	return placed, nil
}

func (t *txn) enqueue(drafts []Draft) ([]Placed, error) {
	drafts, err := t.route(drafts)
	if err != nil {
		return nil, err
	}
	placed, conditional := t.place(drafts)
	if conditional {
		return placed, t.enqueueChecked(drafts, placed)
	}
	t.addFresh(drafts, placed)
	return placed, nil
}

// place makes a job of each draft, and reports whether the fate of any depends on other jobs.
func (t *txn) place(drafts []Draft) (placed []Placed, conditional bool) {
	placed, jobs := make([]Placed, len(drafts)), make([]store.Job, len(drafts))
	var q *queue
	for i := range drafts {
		d := &drafts[i]
		if q == nil || q.Name != d.Queue {
			q = t.queue(d.Queue)
			t.durable = t.durable || !q.Transient
		}
		conditional = conditional || q.MaxLength > 0 || d.Options.UniqueKey != "" || d.Options.Dependent
		jobs[i].ID, jobs[i].Created = d.id, cmp.Or(d.created, t.Now())
		t.fill(&jobs[i], d)
		placed[i] = Placed{Draft: d.index, Queue: d.Queue, job: &jobs[i]}
	}
	return placed, conditional
}

func (t *txn) fill(job *store.Job, d *Draft) {
	job.Priority, job.Options, job.Payload = d.Priority, d.Options, d.Payload
	if due := max(d.At, t.Now().Add(d.Delay)); due > t.Now() {
		job.Marks.Due, job.Marks.FirstDue = due, due
	}
}

// enqueueChecked handles drafts whose fate depends on other jobs. It writes only once nothing can refuse them.
func (t *txn) enqueueChecked(drafts []Draft, placed []Placed) error {
	if t.needAlone(); t.err != nil {
		return nil
	}
	t.followEndings()
	parents, err := t.vet(drafts, placed)
	if err != nil {
		return err
	}
	t.addFresh(drafts, placed)
	t.numberFresh()
	t.addDependencies(placed, parents)
	t.takeUniqueKeys(drafts, placed)
	t.flush()
	t.debounce(drafts, placed)
	return nil
}

// vet finds the drafts' twins and parents, or a reason to refuse them. It writes nothing.
func (t *txn) vet(drafts []Draft, placed []Placed) ([][]*store.Job, error) {
	t.findTwins(drafts, placed)
	parents, err := t.findParents(drafts, placed)
	if err != nil {
		return nil, err
	}
	return parents, t.checkRoom(placed)
}

// checkRoom leaves out the jobs that have ids, which were let in when they were posted.
func (t *txn) checkRoom(placed []Placed) error {
	adding := map[string]int64{}
	for _, p := range placed {
		if !p.Duplicate && p.job.ID == 0 && t.queue(p.Queue).MaxLength > 0 {
			adding[p.Queue]++
		}
	}
	for name, n := range adding {
		if waiting, limit := t.countPosted(name)+t.counts(name).Waiting(), int64(t.queue(name).MaxLength); waiting+n > limit {
			return fmt.Errorf("%w: %q has %d waiting jobs, and %d more would pass its maximum length of %d", ErrQueueFull, name, waiting, n, limit)
		}
	}
	return nil
}

func (t *txn) addFresh(drafts []Draft, placed []Placed) {
	t.fresh = slices.Grow(t.fresh, len(placed))
	for i, p := range placed {
		if !p.Duplicate {
			p.job.Lane = t.ensureLane(p.Queue, drafts[i].Kind).id
			t.fresh = append(t.fresh, p.job)
			t.tally.of(p.Queue).Enqueued++
		}
	}
}

// numberFresh gives ids late, so that all the callers in a transaction share one request for them.
func (t *txn) numberFresh() {
	first := slices.IndexFunc(t.fresh, func(job *store.Job) bool { return job.ID == 0 })
	if first < 0 || t.err != nil {
		return
	}
	ids, err := t.NewIDs(len(t.fresh) - first)
	t.check(err)
	for i, id := range ids {
		t.fresh[first+i].ID = id
	}
}

// insertFresh writes the new jobs and returns them, still in no state.
func (t *txn) insertFresh() []*store.Job {
	t.numberFresh()
	fresh := t.fresh
	if t.fresh = nil; len(fresh) == 0 || t.err != nil {
		return nil
	}
	t.check(t.Insert(fresh))
	t.moves = slices.Grow(t.moves, len(fresh))
	return fresh
}

func (t *txn) admitFresh(job *store.Job) {
	if job.Marks != (store.Marks{}) {
		t.mark(job)
	}
	t.admit(job)
}
