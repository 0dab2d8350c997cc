package engine

import (
	"errors"
	"fmt"
	"maps"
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

// needed returns those of the jobs that a dependent may still want to read:
// one that is unfinished, or dead and so able to be retried. A job with very
// many dependents is not worth the search, and stays until most of them have gone.
func needed(r store.Reader, ids []int64) (map[int64]bool, error) {
	dependencies, err := r.Dependents(ids, 0, followLimit)
	if err != nil || len(dependencies) == 0 {
		return nil, err
	}
	if len(dependencies) >= followLimit {
		if len(ids) == 1 {
			return map[int64]bool{ids[0]: true}, nil
		}
		low, lowErr := needed(r, ids[:len(ids)/2])
		high, err := needed(r, ids[len(ids)/2:])
		parents := map[int64]bool{}
		maps.Copy(parents, low)
		maps.Copy(parents, high)
		return parents, errors.Join(lowErr, err)
	}
	children, err := r.Jobs(childrenOf(dependencies))
	index, parents := byID(children), map[int64]bool{}
	for _, d := range dependencies {
		if child := index[d.Child]; child != nil && (!child.State.Finished() || child.State == store.Dead) {
			parents[d.Parent] = true
		}
	}
	return parents, err
}

func childrenOf(dependencies []store.Dependency) []int64 {
	ids := make([]int64, len(dependencies))
	for i, d := range dependencies {
		ids[i] = d.Child
	}
	return ids
}

func parentsOf(dependencies []store.Dependency) []int64 {
	ids := make([]int64, len(dependencies))
	for i, d := range dependencies {
		ids[i] = d.Parent
	}
	return ids
}
