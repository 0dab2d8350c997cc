package engine

import (
	"fmt"
	"slices"

	"github.com/warren-queue/warren/store"
)

// A job can name only parents that exist already or come earlier in the same
// call. Every wait therefore points to a lower id, and no cycle can form.

// findParents returns the parents of each draft, and refuses one that could never run.
func (t *txn) findParents(drafts []Draft, placed []Placed) ([][]*store.Job, error) {
	var ids []int64
	for i := range drafts {
		ids = append(ids, drafts[i].After...)
	}
	stored := byID(t.load(ids))
	parents := make([][]*store.Job, len(drafts))
	for i := range drafts {
		d := &drafts[i]
		for _, id := range d.After {
			switch parent := stored[id]; {
			case parent == nil:
				return nil, fmt.Errorf("the job would wait for ever for job %d: %w", id, ErrNotFound)
			case parent.State == store.Cancelled && !d.Options.AnyOutcome:
				return nil, fmt.Errorf("%w: the job would wait for ever for job %d, which was cancelled", ErrConflict, id)
			}
			parents[i] = append(parents[i], stored[id])
		}
		for _, earlier := range d.AfterDrafts {
			parents[i] = append(parents[i], placed[earlier].job)
		}
	}
	return parents, nil
}

func meets(parent store.State, child *store.Job) bool {
	return parent == store.Done || parent.Finished() && child.Options.AnyOutcome
}

func (t *txn) addDependencies(placed []Placed, parents [][]*store.Job) {
	var dependencies []store.Dependency
	for i, p := range placed {
		if p.Duplicate || len(parents[i]) == 0 {
			continue
		}
		for id, parent := range byID(parents[i]) {
			met := meets(parent.State, p.job)
			if !met {
				p.job.Marks.Unmet++
			}
			dependencies = append(dependencies, store.Dependency{Parent: id, Child: p.job.ID, Met: met})
		}
	}
	if len(dependencies) > 0 && t.err == nil {
		slices.SortStableFunc(dependencies, func(a, b store.Dependency) int { return int(a.Parent - b.Parent) })
		t.check(t.SaveDependencies(dependencies))
	}
}

// releaseDependents passes the end of each job in t.ended on to the jobs that
// wait for it. A deleted parent counts as cancelled; a dead one holds them.
func (t *txn) releaseDependents() {
	parents := byID(t.ended)
	dependencies, err := t.Dependents(idsOf(t.ended))
	t.check(err)
	t.ended = nil
	if dependencies = slices.DeleteFunc(dependencies, func(d store.Dependency) bool { return d.Met }); len(dependencies) == 0 {
		return
	}
	t.needAlone()
	t.durable = true
	ids := make([]int64, len(dependencies))
	for i, d := range dependencies {
		ids[i] = d.Child
	}
	loaded := t.load(ids)
	children := byID(loaded)

	var met []store.Dependency
	changed := map[int64]bool{}
	for _, d := range dependencies {
		child, state := children[d.Child], parents[d.Parent].State
		fate := "cancelled"
		if state == 0 {
			state, fate = store.Cancelled, "deleted"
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

// needed returns those of the jobs that a dependent may still want to read:
// one that is unfinished, or dead and so able to be retried.
func needed(r store.Reader, ids []int64) (map[int64]bool, error) {
	dependencies, err := r.Dependents(ids)
	if err != nil || len(dependencies) == 0 {
		return nil, err
	}
	childIDs := make([]int64, len(dependencies))
	for i, d := range dependencies {
		childIDs[i] = d.Child
	}
	children, err := r.Jobs(childIDs)
	index, parents := byID(children), map[int64]bool{}
	for _, d := range dependencies {
		if child := index[d.Child]; child != nil && (!child.State.Finished() || child.State == store.Dead) {
			parents[d.Parent] = true
		}
	}
	return parents, err
}
