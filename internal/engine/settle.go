package engine

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

const rolledBackAck = "the handler acked in a transaction that was not committed"

// settleDeliveries applies the acks and nacks that consumers have made, and gives them their room back.
func (t *txn) settleDeliveries() {
	if t.retryLocked(); len(t.settling) == 0 {
		return
	}
	ids := make([]int64, 0, len(t.settling))
	for _, d := range t.settling {
		if d.charge(-1); !d.consumer.config.NoAck {
			ids = append(ids, d.Job.ID)
		}
	}
	leases := t.leases(ids)
	stored := t.setAsideLocked(leases)
	jobs := slices.Grow(t.engine.scratch.jobs, len(t.settling))[:len(t.settling)] // copies, since the transaction may be run again
	t.engine.scratch.jobs = jobs
	t.moves = slices.Grow(t.moves, len(jobs))
	var results []store.Output
	for i, d := range t.settling {
		d.err = nil
		held, ok := leases.find(d.Job)
		switch {
		case d.consumer.config.NoAck:
		case !ok && d.joined.Load() && stored[d.Job.ID] != nil && stored[d.Job.ID].State == store.Done:
			d.verdict = store.Done
		case !ok:
			d.err = ErrLeaseLost
		default:
			outcome := d.outcome
			if d.joined.Load() && outcome.Event == rules.Succeeded && d.consumer.config.Slots > 0 {
				outcome = rules.Outcome{Event: rules.Failed, Error: rolledBackAck}
			}
			jobs[i] = *d.Job
			t.settle(&jobs[i], held, outcome, d.Policy)
			if d.verdict = jobs[i].State; outcome.Event == rules.Succeeded && d.result != nil {
				results = append(results, store.Output{ID: d.Job.ID, Slot: store.Result, Data: d.result})
			}
		}
	}
	t.saveResults(results)
	t.followEndings()
}

func (t *txn) saveResults(results []store.Output) {
	if len(results) > 0 && t.err == nil {
		t.durable = true
		t.check(t.SaveOutputs(results))
	}
}

// leaseSet is leases in id order.
type leaseSet []store.Held

// leases locks and returns the leases on these jobs.
func (t *txn) leases(ids []int64) leaseSet {
	if t.flush(); len(ids) == 0 || t.err != nil {
		return nil
	}
	leases, err := t.Leases(ids)
	t.check(err)
	slices.SortFunc(leases, func(a, b store.Held) int { return cmp.Compare(a.ID, b.ID) })
	return leases
}

// find returns a job's lease if its token is still the one that the job carries.
func (s leaseSet) find(job *store.Job) (store.Held, bool) {
	i, ok := slices.BinarySearchFunc(s, job.ID, func(h store.Held, id int64) int { return cmp.Compare(h.ID, id) })
	if !ok || s[i].Token != job.Lease.Token {
		return store.Held{}, false
	}
	return s[i], true
}

// settle ends the lease on a running job.
func (t *txn) settle(job *store.Job, held store.Held, outcome rules.Outcome, policy store.Policy) {
	q := t.lane(job.Lane).queue
	t.durable = t.durable || !q.Transient && (held.HasDependents || !rules.Repeatable(job))
	t.ring = t.ring || q.Concurrency > 0
	if outcome.Event == rules.Succeeded {
		t.succeed(job, q, held.HasDependents)
		return
	}
	job.Lease.Cancelled = held.Cancelled
	verdict := rules.Judge(job, outcome, policy, t.Now(), rand.Float64())
	if verdict.Marks != job.Marks {
		job.Marks = verdict.Marks
		t.mark(job)
	}
	if verdict.Error != "" && verdict.State != store.Cancelled {
		t.tally.of(q.Name).Failed++
	}
	switch {
	case verdict.State.Finished():
		t.end(job, verdict.State, verdict.Error)
	case verdict.Error != "":
		t.record(job, verdict.Error)
		t.advance(job, rules.Cause(verdict.Error))
	default:
		t.advance(job, 0)
	}
}

func (t *txn) succeed(job *store.Job, q *queue, mayHaveDependents bool) {
	t.move(job, store.Place{State: store.Done, At: t.Now()})
	t.tally.of(q.Name).Done++
	if mayHaveDependents {
		t.ended = append(t.ended, job)
	}
}

// release ends leases that no delivery stands for, and returns how many it ended.
func (t *txn) release(ids []int64, event rules.Event) (ended int) {
	leases := t.leases(ids)
	for _, job := range t.load(ids) {
		if held, ok := leases.find(job); ok {
			t.settle(job, held, rules.Outcome{Event: event}, rules.DefaultPolicy)
			ended++
		}
	}
	t.followEndings()
	return ended
}
