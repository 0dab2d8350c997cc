package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

// Verb is something that an operator does to jobs.
type Verb uint8

// The verbs.
const (
	Retry Verb = iota
	Cancel
	Delete
)

// AppliesTo returns the states of the jobs that a verb can change.
func (v Verb) AppliesTo() []store.State {
	switch v {
	case Retry:
		return []store.State{store.Scheduled, store.Dead, store.Cancelled}
	case Cancel:
		return []store.State{store.Scheduled, store.Blocked, store.Ready, store.Running}
	}
	return []store.State{store.Scheduled, store.Blocked, store.Ready, store.Done, store.Dead, store.Cancelled}
}

// String returns the verb's past participle.
func (v Verb) String() string { return [...]string{"retried", "cancelled", "deleted"}[v] }

// Operation applies a verb to a small batch of jobs.
type Operation struct {
	Verb Verb
	IDs  []int64
	// Only, if set, says that the ids came from a filter on these states, and
	// that a job that has since left them is to be passed over in silence.
	Only []store.State
	// Delay, if set, gives the delay of the retry of the nth job in the batch.
	Delay func(n int) time.Duration
}

// Operate returns how many jobs it changed, and why it left each of the others.
func (e *Engine) Operate(ctx context.Context, op Operation) (int, map[int64]error, error) {
	var changed int
	var refused map[int64]error
	var postponed bool
	err := e.change(ctx, func(t *txn) error {
		refused = map[int64]error{}
		jobs := t.eligible(op, refused)
		switch op.Verb {
		case Retry:
			jobs = t.retry(jobs, op.Delay, refused)
		case Cancel:
			t.cancel(jobs)
		case Delete:
			t.remove(jobs)
		}
		t.followEndings()
		changed, postponed = len(jobs), t.postponed
		return nil
	})
	if err != nil {
		return 0, nil, err
	}
	if postponed {
		_ = e.finishEndings(ctx) // the change is stored, and whoever does the upkeep next finishes this otherwise
	}
	return changed, refused, nil
}

func (t *txn) eligible(op Operation, refused map[int64]error) []*store.Job {
	jobs := t.load(op.IDs)
	if op.Only != nil {
		return t.lockRunning(slices.DeleteFunc(jobs, func(job *store.Job) bool { return !slices.Contains(op.Only, job.State) }))
	}
	for _, id := range op.IDs {
		refused[id] = NoJob(id)
	}
	states := op.Verb.AppliesTo()
	jobs = t.lockRunning(slices.DeleteFunc(jobs, func(job *store.Job) bool {
		refused[job.ID] = fmt.Errorf("%w: job %d is %s, so it cannot be %s", ErrConflict, job.ID, job.State, op.Verb)
		return !slices.Contains(states, job.State)
	}))
	for _, job := range jobs {
		delete(refused, job.ID)
	}
	return jobs
}

// NoJob is the error for a job that does not exist.
func NoJob(id int64) error { return fmt.Errorf("job %d: %w", id, ErrNotFound) }

// lockRunning leaves out the running jobs that an application's transaction is acking.
func (t *txn) lockRunning(jobs []*store.Job) []*store.Job {
	var ids []int64
	for _, job := range jobs {
		if job.State == store.Running {
			ids = append(ids, job.ID)
		}
	}
	leases := t.leases(ids)
	return slices.DeleteFunc(jobs, func(job *store.Job) bool {
		_, locked := leases.find(job)
		return job.State == store.Running && !locked
	})
}

// cancel ends waiting jobs. A running job keeps its lease, and so its place at
// any limit, until its worker has stopped it.
func (t *txn) cancel(jobs []*store.Job) {
	for _, job := range jobs {
		if job.State != store.Running {
			t.end(job, store.Cancelled, "")
			continue
		}
		place := job.Place
		place.Lease.Cancelled = true
		t.move(job, place)
		t.revise()
	}
}

// remove deletes jobs, and cancels those that were waiting for them.
func (t *txn) remove(jobs []*store.Job) {
	t.dropUniqueKeys(jobs)
	for _, job := range jobs {
		if job.State == store.Running {
			t.revise()
		}
		if job.State != store.Done {
			t.ended = append(t.ended, job)
		}
		t.move(job, store.Place{})
	}
	if t.flush(); t.err == nil && len(jobs) > 0 {
		t.check(t.Delete(idsOf(jobs)))
	}
	t.followEndings()
}

// retry makes scheduled jobs due, and sends finished ones to the back with fresh attempts.
func (t *txn) retry(jobs []*store.Job, delay func(int) time.Duration, refused map[int64]error) []*store.Job {
	t.vetRetries(jobs, refused)
	jobs = slices.DeleteFunc(jobs, func(job *store.Job) bool { return refused[job.ID] != nil })
	if len(jobs) == 0 || t.err != nil {
		return nil
	}
	positions, err := t.NewIDs(len(jobs))
	if t.check(err); err != nil {
		return nil
	}
	for n, job := range jobs {
		due := t.Now()
		if delay != nil {
			due = due.Add(delay(n))
		}
		if t.mark(job); job.State == store.Scheduled {
			job.Marks.Due, job.Marks.FirstDue = due, min(job.Marks.FirstDue, due)
			t.advance(job, job.Cause)
			continue
		}
		job.Marks = store.Marks{Position: positions[n], Due: due, FirstDue: due, Unmet: job.Marks.Unmet, Redelivered: job.Marks.Redelivered}
		t.readmit(job)
	}
	return jobs
}

// vetRetries refuses the jobs that could never run, and the finished ones whose unique key a
// live twin has. It gives the others their keys back. Parents come before their children in jobs.
func (t *txn) vetRetries(jobs []*store.Job, refused map[int64]error) {
	lostParents, names := t.lostParents(jobs), t.uniqueNames(jobs)
	owners, taken := t.owners(slices.Collect(maps.Values(names))), map[string]int64{}
	retried := make(map[int64]bool, len(jobs))
	for _, job := range jobs {
		for _, parent := range lostParents[job.ID] {
			if !retried[parent.id] {
				refused[job.ID] = fmt.Errorf("%w: job %d depends on job %d, which %s", ErrConflict, job.ID, parent.id, parent.fate)
			}
		}
		if name := names[job.ID]; name != "" && job.State.Finished() && refused[job.ID] == nil {
			twin := taken[name]
			if owner := owners[name]; owner != nil && !owner.State.Finished() {
				twin = owner.ID
			}
			if twin != 0 {
				refused[job.ID] = fmt.Errorf("%w: job %d has the same unique key as job %d, which is unfinished", ErrConflict, job.ID, twin)
			} else {
				taken[name] = job.ID
			}
		}
		retried[job.ID] = refused[job.ID] == nil
	}
	if len(taken) > 0 && t.err == nil {
		t.check(t.SaveUnique(taken))
	}
}

// lostParent is a parent that its child would wait for in vain.
type lostParent struct {
	id   int64
	fate string
}

// lostParents returns, by child, the deleted and cancelled parents that jobs still wait for.
func (t *txn) lostParents(jobs []*store.Job) map[int64][]lostParent {
	waiting := slices.DeleteFunc(slices.Clone(jobs), func(job *store.Job) bool { return job.Marks.Unmet == 0 })
	dependencies, err := t.Parents(idsOf(waiting))
	t.check(err)
	dependencies = slices.DeleteFunc(dependencies, func(d store.Dependency) bool { return d.Met })
	parents, children := byID(t.load(parentsOf(dependencies))), byID(waiting)
	lost := map[int64][]lostParent{}
	for _, d := range dependencies {
		switch parent := parents[d.Parent]; {
		case parent == nil:
			lost[d.Child] = append(lost[d.Child], lostParent{d.Parent, "was deleted"})
		case parent.State == store.Cancelled && !meets(parent.State, children[d.Child]):
			lost[d.Child] = append(lost[d.Child], lostParent{d.Parent, "is cancelled; retry that too"})
		}
	}
	return lost
}
