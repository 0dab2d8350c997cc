package engine

import (
	"maps"
	"slices"
	"strconv"

	"github.com/warren-queue/warren/store"
)

// scoped names a key within a queue. The length keeps "a"+"bc" apart from "ab"+"c".
func scoped(queue, key string) string { return strconv.Itoa(len(queue)) + "/" + queue + "/" + key }

// owners returns the newest job that has each unique key.
func (t *txn) owners(names []string) map[string]*store.Job {
	owners := map[string]*store.Job{}
	if len(names) == 0 {
		return owners
	}
	ids, err := t.Unique(names)
	t.check(err)
	jobs := byID(t.load(slices.Collect(maps.Values(ids))))
	for name, id := range ids {
		owners[name] = jobs[id]
	}
	return owners
}

// findTwins marks the drafts whose unique key is taken, by a stored job or an earlier draft.
func (t *txn) findTwins(drafts []Draft, placed []Placed) {
	var names []string
	for i := range drafts {
		if key := drafts[i].Options.UniqueKey; key != "" {
			names = append(names, scoped(drafts[i].Queue, key))
		}
	}
	owners := t.owners(names)
	for i := range drafts {
		d := &drafts[i]
		if d.Options.UniqueKey == "" {
			continue
		}
		name := scoped(d.Queue, d.Options.UniqueKey)
		if twin := owners[name]; twin != nil && takesKey(twin.State, d) {
			placed[i].job, placed[i].Duplicate = twin, true
		} else {
			owners[name] = placed[i].job
		}
	}
}

func takesKey(state store.State, d *Draft) bool {
	switch state {
	case store.Running:
		return !d.Options.Debounced // it has read its payload, so the new one needs a successor
	case store.Done:
		return d.UniqueWhileKept
	}
	return !state.Finished()
}

func (t *txn) takeUniqueKeys(drafts []Draft, placed []Placed) {
	owners := map[string]int64{}
	for i, p := range placed {
		if key := drafts[i].Options.UniqueKey; key != "" && !p.Duplicate {
			owners[scoped(p.Queue, key)] = p.job.ID
		}
	}
	if len(owners) > 0 && t.err == nil {
		t.check(t.SaveUnique(owners))
	}
}

// debounce gives each waiting twin the content and time of its draft. The twin
// keeps its id, keys and parents, so that whatever refers to it still does.
func (t *txn) debounce(drafts []Draft, placed []Placed) {
	for i, p := range placed {
		d, twin := &drafts[i], p.job
		if !p.Duplicate || !d.Options.Debounced || !twin.State.Waiting() || t.err != nil {
			continue
		}
		t.move(twin, store.Place{})
		t.flush()
		old, options := twin.Options, *d.Options
		options.OrderKey, options.LimitKey, options.Dependent, options.AnyOutcome = old.OrderKey, old.LimitKey, old.Dependent, old.AnyOutcome
		twin.Marks = store.Marks{Unmet: twin.Marks.Unmet, FirstDue: t.Now()}
		t.fill(twin, d)
		twin.Lane, twin.Options = t.ensureLane(d.Queue, d.Kind).id, &options
		t.check(t.Replace(twin))
		t.mark(twin)
		t.readmit(twin)
		t.flush()
	}
}

// uniqueNames returns the name of each job's unique key, by job, for those that have one.
func (t *txn) uniqueNames(jobs []*store.Job) map[int64]string {
	names := map[int64]string{}
	for _, job := range jobs {
		if key := job.Options.UniqueKey; key != "" {
			names[job.ID] = scoped(t.lane(job.Lane).queue.Name, key)
		}
	}
	return names
}

// dropUniqueKeys frees the keys that belong to jobs that are being deleted.
func (t *txn) dropUniqueKeys(jobs []*store.Job) {
	names := t.uniqueNames(jobs)
	if len(names) == 0 {
		return
	}
	owners, err := t.Unique(slices.Collect(maps.Values(names)))
	t.check(err)
	free := map[string]int64{}
	for name, id := range owners {
		if names[id] == name {
			free[name] = 0
		}
	}
	t.check(t.SaveUnique(free))
}
