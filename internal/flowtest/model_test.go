package flowtest

import (
	"maps"
	"slices"

	"github.com/warren-queue/warren/jobs"
)

// model is what the manual promises, written for clarity and sharing no code
// with the engine. Its time stands still: a job is due now, or later.
type model struct {
	jobs   []job // in the order of enqueueing; jobs refer to each other by this index
	limits [2]limits
	unique map[key]int // the job that took each key last
	turns  int         // numbers the places in line
}

type limits struct {
	concurrency, perKey, maxLength int
	oneStart, started              bool // a rate of one an hour, and whether that is spent
}

type key struct {
	queue int
	name  string
}

type phase int

const (
	waiting phase = iota
	running
	done
	dead
	cancelled
	deleted
)

// spec is a job as it is enqueued.
type spec struct {
	Queue, Priority, Attempts   int
	Kind, Payload               string
	Unique, Order, Limit        string
	Later                       bool
	Debounce, WhileKept, Anyhow bool
	After, AfterSteps           []int
}

type job struct {
	spec
	id          int64
	phase       phase
	unmet       []int
	spent, lost int
	turn, born  int
	hasOrder    bool // it is first in its line
	cancelling  bool
}

func (j *job) live() bool { return j.phase <= running }

func (j *job) line() key {
	switch {
	case j.Order != "":
		return key{j.Queue, "order " + j.Order}
	case j.Debounce:
		return key{j.Queue, "debounce " + j.Unique}
	}
	return key{}
}

// unblocked reports whether a job waits for nothing but its time and its limits.
func (j *job) unblocked() bool {
	return j.phase == waiting && len(j.unmet) == 0 && (j.hasOrder || j.line() == key{})
}

func (j *job) eligible() bool { return j.unblocked() && !j.Later }

func (m *model) count(match func(*job) bool) (n int) {
	for i := range m.jobs {
		if match(&m.jobs[i]) {
			n++
		}
	}
	return n
}

// obstacle says why a job may not start now, or is empty.
func (m *model) obstacle(j *job) string {
	l := m.limits[j.Queue]
	inQueue := func(o *job) bool { return o.phase == running && o.Queue == j.Queue }
	switch {
	case !j.eligible():
		return "it is not due, not first in line, or before its parents"
	case l.concurrency > 0 && m.count(inQueue) >= l.concurrency:
		return "the queue is at its concurrency"
	case l.perKey > 0 && j.Limit != "" && m.count(func(o *job) bool { return inQueue(o) && o.Limit == j.Limit }) >= l.perKey:
		return "its key is at its concurrency"
	case l.oneStart && l.started:
		return "the rate is spent"
	}
	return ""
}

func (m *model) startable(queue int) bool {
	return m.count(func(j *job) bool { return j.Queue == queue && m.obstacle(j) == "" }) > 0
}

// enqueue returns the index of each job or its twin, or the error that refuses them all.
func (m *model) enqueue(specs []spec) (placed []int, err error) {
	next := model{jobs: slices.Clone(m.jobs), limits: m.limits, unique: maps.Clone(m.unique), turns: m.turns}
	for _, s := range specs {
		parents := slices.Clone(s.After)
		for _, p := range parents {
			if m.jobs[p].phase == deleted {
				return nil, jobs.ErrNotFound
			} else if m.jobs[p].phase == cancelled && !s.Anyhow {
				return nil, jobs.ErrConflict
			}
		}
		for _, step := range s.AfterSteps {
			parents = append(parents, placed[step])
		}
		placed = append(placed, next.add(s, parents))
	}
	for _, added := range next.jobs[len(m.jobs):] {
		limit := m.limits[added.Queue].maxLength
		if limit > 0 && next.count(func(j *job) bool { return j.Queue == added.Queue && j.phase == waiting }) > limit {
			return nil, jobs.ErrQueueFull
		}
	}
	*m = next
	return placed, nil
}

func (m *model) add(s spec, parents []int) int {
	name := key{s.Queue, s.Unique}
	if i, taken := m.unique[name]; taken && s.Unique != "" {
		switch twin := &m.jobs[i]; {
		case twin.phase == waiting && s.Debounce:
			s.Order, s.Limit, s.Anyhow = twin.Order, twin.Limit, twin.Anyhow
			*twin = job{spec: s, id: twin.id, unmet: twin.unmet, turn: twin.born, born: twin.born}
			return i
		case twin.phase == waiting, twin.phase == running && !s.Debounce, twin.phase == done && s.WhileKept:
			return i
		}
	}
	m.turns++
	m.jobs = append(m.jobs, job{spec: s, turn: m.turns, born: m.turns})
	j := &m.jobs[len(m.jobs)-1]
	j.unmet = slices.DeleteFunc(parents, func(p int) bool { return j.acceptsEnd(m.jobs[p].phase) })
	m.unique[name] = len(m.jobs) - 1
	return len(m.jobs) - 1
}

func (j *job) acceptsEnd(parent phase) bool { return parent == done || parent > done && j.Anyhow }

func (m *model) end(i int, how phase) {
	m.jobs[i].phase, m.jobs[i].hasOrder, m.jobs[i].cancelling = how, false, false
	for c := range m.jobs {
		switch child := &m.jobs[c]; {
		case !slices.Contains(child.unmet, i):
		case child.acceptsEnd(how):
			child.unmet = slices.DeleteFunc(slices.Clone(child.unmet), func(p int) bool { return p == i })
		case how != dead && child.phase == waiting:
			m.end(c, cancelled)
		}
	}
}

// giveBack ends an attempt that did not succeed.
func (m *model) giveBack(i int, spend, fatal, later bool) {
	j := &m.jobs[i]
	if spend {
		j.spent++
	}
	switch {
	case j.cancelling:
		m.end(i, cancelled)
	case fatal || j.spent >= j.Attempts:
		m.end(i, dead)
	default:
		j.phase, j.Later = waiting, later
	}
}

func (m *model) cancel(i int) error {
	switch j := &m.jobs[i]; j.phase {
	case running:
		j.cancelling = true
	case waiting:
		m.end(i, cancelled)
	default:
		return j.refusal()
	}
	return nil
}

func (j *job) refusal() error {
	if j.phase == deleted {
		return jobs.ErrNotFound
	}
	return jobs.ErrConflict
}

func (m *model) delete(i int) error {
	if j := &m.jobs[i]; j.phase == running || j.phase == deleted {
		return j.refusal()
	}
	m.end(i, deleted)
	return nil
}

func (m *model) retry(i int) error {
	j := &m.jobs[i]
	if j.unblocked() && j.Later {
		j.Later = false
		return nil
	}
	name := key{j.Queue, j.Unique}
	if j.phase != dead && j.phase != cancelled || j.Unique != "" && m.jobs[m.unique[name]].live() ||
		slices.ContainsFunc(j.unmet, func(p int) bool { return m.jobs[p].phase == deleted || m.jobs[p].phase == cancelled }) {
		return j.refusal()
	}
	m.turns++
	m.unique[name] = i
	j.phase, j.Later, j.spent, j.lost, j.turn = waiting, false, 0, 0, m.turns
	return nil
}

// formLines gives each free order key to its oldest job, once that job's parents allow.
func (m *model) formLines() {
	taken := map[key]bool{}
	for _, j := range m.jobs {
		taken[j.line()] = taken[j.line()] || j.hasOrder
	}
	for i := range m.jobs {
		if j := &m.jobs[i]; j.phase == waiting && j.line() != (key{}) && !taken[j.line()] {
			taken[j.line()], j.hasOrder = true, len(j.unmet) == 0
		}
	}
}

// expire kills every job of a queue as soon as it could start.
func (m *model) expire(queue int) {
	for {
		i := slices.IndexFunc(m.jobs, func(j job) bool { return j.Queue == queue && j.eligible() })
		if i < 0 {
			return
		}
		m.end(i, dead)
		m.formLines()
	}
}

// states returns the states that a job may be in. Which of a limit key's jobs are ready is the engine's choice.
func (j *job) states() []jobs.State {
	switch {
	case j.phase != waiting:
		return []jobs.State{map[phase]jobs.State{running: jobs.Running, done: jobs.Done, dead: jobs.Dead, cancelled: jobs.Cancelled}[j.phase]}
	case !j.unblocked():
		return []jobs.State{jobs.Blocked}
	case j.Later:
		return []jobs.State{jobs.Scheduled}
	case j.Limit != "":
		return []jobs.State{jobs.Ready, jobs.Blocked}
	}
	return []jobs.State{jobs.Ready}
}
