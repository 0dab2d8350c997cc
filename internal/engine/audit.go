package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warren-queue/warren/store"
)

// Audit describes any stored gate or dependency that disagrees with its jobs,
// and any blocked job that nothing will release.
func Audit(r store.Reader) ([]string, error) {
	lanes, err := r.Lanes(nil)
	if err != nil {
		return nil, err
	}
	a := auditor{queues: map[int64]string{}, gates: map[string]store.Gate{}, waiting: map[string]*store.Job{}}
	for _, l := range lanes {
		a.queues[l.ID] = l.Queue
	}
	query := store.Query{Lanes: append([]store.Lane{}, lanes...), States: Cancel.AppliesTo(), Below: math.MaxInt64, Limit: 10 * batchSize}
	for {
		ids, err := r.Find(query)
		if err != nil {
			return nil, err
		}
		if len(ids) == 0 {
			return a.compareGates(r)
		}
		if err := a.inspect(r, ids); err != nil {
			return nil, err
		}
		query.Above = ids[len(ids)-1]
	}
}

type auditor struct {
	queues   map[int64]string
	gates    map[string]store.Gate // as the jobs imply them
	waiting  map[string]*store.Job // the first job at each gate
	problems []string
}

func (a *auditor) report(format string, args ...any) {
	if len(a.problems) < 100 {
		a.problems = append(a.problems, fmt.Sprintf(format, args...))
	}
}

func (a *auditor) inspect(r store.Reader, ids []int64) error {
	jobs, err := r.Jobs(ids)
	if err != nil {
		return err
	}
	dependencies, err := r.Parents(ids)
	unmet := map[int64]int{}
	for _, d := range dependencies {
		unmet[d.Child] += btoi(!d.Met)
	}
	for _, job := range jobs {
		switch {
		case job.Marks.Unmet != unmet[job.ID]:
			a.report("job %d counts %d unmet dependencies and has %d", job.ID, job.Marks.Unmet, unmet[job.ID])
		case job.Marks.Unmet > 0 && job.State != store.Blocked:
			a.report("job %d is %s before its parents are done", job.ID, job.State)
		case job.State == store.Blocked && job.Gate == "" && job.Marks.Unmet == 0:
			a.report("job %d is blocked by nothing", job.ID)
		}
		if job.Gate != "" && Ahead(&job.Place) == 0 && a.waiting[job.Gate] == nil {
			a.waiting[job.Gate] = job
		}
		if name := OrderGate(a.queues[job.Lane], job.Options); name != "" && HoldsOrder(&job.Place) {
			a.gates[name] = store.Gate{Passed: a.gates[name].Passed + 1}
			if a.gates[name].Passed > 1 {
				a.report("job %d is past an order key that another job holds", job.ID)
			}
		}
		if job.Options.LimitKey != "" && holdsLimit(&job.Place) {
			name := LimitGate(a.queues[job.Lane], job.Options.LimitKey)
			a.gates[name] = store.Gate{Passed: a.gates[name].Passed + 1, Running: a.gates[name].Running + btoi(job.State == store.Running)}
		}
	}
	return errors.Join(err, a.inspectLines(r, jobs), a.inspectParents(r, slices.DeleteFunc(dependencies, func(d store.Dependency) bool { return d.Met })))
}

// inspectLines reports jobs that wait behind one that has left their line.
func (a *auditor) inspectLines(r store.Reader, jobs []*store.Job) error {
	var ids []int64
	followers := slices.DeleteFunc(jobs, func(job *store.Job) bool { return Ahead(&job.Place) == 0 })
	for _, job := range followers {
		ids = append(ids, Ahead(&job.Place))
	}
	found, err := r.Jobs(ids)
	ahead := byID(found)
	for i, job := range followers {
		if other := ahead[ids[i]]; err == nil && (other == nil || other.State.Finished()) {
			a.report("job %d waits behind job %d, which is finished or gone", job.ID, ids[i])
		}
	}
	return err
}

// inspectParents reports jobs that wait for a parent that will never end again.
func (a *auditor) inspectParents(r store.Reader, unmet []store.Dependency) error {
	jobs, err := r.Jobs(parentsOf(unmet))
	parents := byID(jobs)
	for _, d := range unmet {
		if parent := parents[d.Parent]; err != nil || parent != nil && parent.State != store.Done {
			continue
		}
		var postponed []store.Gate
		if postponed, err = r.Gates([]string{endedGate(d.Parent)}); len(postponed) == 0 {
			a.report("job %d waits for job %d, which is done or gone", d.Child, d.Parent)
		}
	}
	return err
}

func (a *auditor) compareGates(r store.Reader) ([]string, error) {
	for name, first := range a.waiting {
		if a.gates[name].Passed == 0 && first.Marks.Unmet == 0 {
			a.report("job %d is blocked at %q, which no job holds", first.ID, name)
		}
	}
	names, err := r.GatesUnder("")
	if err != nil {
		return nil, err
	}
	stored, err := r.Gates(slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, endedPrefix) }))
	for _, g := range stored {
		if want := a.gates[g.Name]; g.Passed != want.Passed || g.Running != want.Running {
			a.report("%q counts %d jobs with %d running, and has %d with %d running", g.Name, g.Passed, g.Running, want.Passed, want.Running)
		}
		delete(a.gates, g.Name)
	}
	for name := range a.gates {
		a.report("%q is held by a job and is not recorded", name)
	}
	return a.problems, err
}
