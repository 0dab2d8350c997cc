package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-queue/warren/store"
)

// The end of a job is passed on to its dependents in the same transaction,
// unless that is too much work: a wide fan-out, or a long chain that is
// cancelled. The rest is then postponed, in a record that any process takes up.
// That record is a gate named for the parent, in which Passed is the state that
// it ended in and Latest is the last dependent that has been told.
const endedPrefix = "ended/"

func endedGate(id int64) string { return fmt.Sprintf("%s%019d", endedPrefix, id) }

const (
	followLimit = 4 * batchSize // the dependencies that one transaction follows
	linkCost    = 8             // what each step down a chain counts as
)

// releaseDependents passes the end of each job in t.ended on to the jobs that wait for it.
func (t *txn) releaseDependents() {
	ended, room := t.ended, max(1, followLimit+len(t.ended)-t.followed)
	t.ended = nil
	dependencies, err := t.Dependents(idsOf(ended), 0, room)
	if t.check(err); len(dependencies) == 0 {
		return
	}
	states := make(map[int64]store.State, len(ended))
	for _, job := range ended {
		states[job.ID] = job.State
	}
	if len(dependencies) < room && t.followed < followLimit {
		t.passOn(states, dependencies)
		return
	}
	var records []store.Gate
	for id, state := range states {
		records = append(records, store.Gate{Name: endedGate(id), Passed: int(cancelledIfDeleted(state))})
	}
	t.saveEndings(records)
}

func cancelledIfDeleted(state store.State) store.State {
	if state == 0 {
		return store.Cancelled
	}
	return state
}

// saveEndings writes records of postponed work, and has the next transaction look at them.
func (t *txn) saveEndings(records []store.Gate) {
	if t.needAlone(); t.err == nil {
		t.check(t.SaveGates(records))
	}
	t.wrote, t.unfinished, t.postponed = true, true, true
	t.effects = append(t.effects, func() { t.engine.postponed = true })
}

// resumeEndings does one transaction's share of the postponed work, and reports whether there was any.
func (t *txn) resumeEndings() bool {
	t.followEndings()
	names, err := t.GatesUnder(endedPrefix)
	if t.check(err); len(names) == 0 {
		t.effects = append(t.effects, func() { t.engine.postponed = false })
		return false
	}
	// The newest go first, so that what one part of a fan-out postpones is done before the next adds more.
	slices.Sort(names)
	records, err := t.Gates(names[max(0, len(names)-followLimit/linkCost):])
	t.check(err)
	slices.SortFunc(records, func(a, b store.Gate) int { return strings.Compare(b.Name, a.Name) })
	for i := range records {
		if t.followed < followLimit {
			t.resume(&records[i])
		}
	}
	t.saveEndings(records)
	t.followEndings()
	return true
}

// resume tells some more of one job's dependents. It clears Passed, which removes the record, after the last.
func (t *txn) resume(record *store.Gate) {
	id, err := strconv.ParseInt(strings.TrimPrefix(record.Name, endedPrefix), 10, 64)
	t.check(err)
	var state store.State
	if parent := t.load([]int64{id}); len(parent) > 0 {
		state = parent[0].State // which holds its dependents again if it has been retried since
	} else if record.Passed == int(store.Done) {
		state = store.Done
	}
	room := followLimit - t.followed
	dependencies, err := t.Dependents([]int64{id}, record.Latest, room)
	if t.check(err); len(dependencies) < room {
		record.Passed = 0
	} else {
		record.Latest = dependencies[len(dependencies)-1].Child
	}
	t.passOn(map[int64]store.State{id: state}, dependencies)
}

// finishEndings does all the postponed work, for a caller who may have no workers.
func (e *Engine) finishEndings(ctx context.Context) error {
	for {
		var more bool
		err := e.change(ctx, func(t *txn) error {
			more = t.resumeEndings()
			return nil
		})
		if err != nil || !more {
			return err
		}
	}
}

// passOn tells children how their parents ended. A deleted parent, which has no state, counts as cancelled; a dead one holds them.
func (t *txn) passOn(parents map[int64]store.State, dependencies []store.Dependency) {
	t.followed += len(dependencies) + linkCost
	if dependencies = slices.DeleteFunc(dependencies, func(d store.Dependency) bool { return d.Met }); len(dependencies) == 0 {
		return
	}
	t.needAlone()
	t.durable = true
	loaded := t.load(childrenOf(dependencies))
	children := byID(loaded)

	var met []store.Dependency
	changed := map[int64]bool{}
	for _, d := range dependencies {
		child, state, fate := children[d.Child], cancelledIfDeleted(parents[d.Parent]), "cancelled"
		if parents[d.Parent] == 0 {
			fate = "deleted"
		}
		switch {
		case child == nil:
		case meets(state, child):
			child.Marks.Unmet--
			changed[child.ID], d.Met = true, true
			met = append(met, d)
		case state == store.Cancelled && child.State == store.Blocked:
			t.end(child, store.Cancelled, fmt.Sprintf("job %d, which it depends on, was %s", d.Parent, fate))
		}
	}
	if t.err == nil {
		t.check(t.SaveDependencies(met))
	}
	for _, child := range loaded {
		if !changed[child.ID] {
			continue
		}
		if t.mark(child); child.Marks.Unmet == 0 && child.State == store.Blocked {
			t.unblock(child)
		}
	}
}
