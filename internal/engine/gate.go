package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/warren-queue/warren/store"
)

// On its way to ready a job passes, in this order: its order key (line.go) and
// its parents (depend.go), its due time, and its limit key. A limit key is a gate
// that lets the queue's KeyConcurrency of jobs hold a place, while ready or running.

// gate is a limit key's state in this transaction. Until loaded, its counts are changes.
type gate struct {
	store.Gate
	queue    *queue
	loaded   bool
	poked    bool // a waiter may be able to pass
	changed  bool
	arrivals int
}

func keyed(o *store.Options) bool { return o.LimitKey != "" || ordered(o) }

const limitPrefix = "limit/"

// LimitGate names the gate of a limit key.
func LimitGate(queue, key string) string { return limitPrefix + scoped(queue, key) }

// admit starts a new job on its way.
func (t *txn) admit(job *store.Job) {
	if ordered(job.Options) {
		t.lines.joining = append(t.lines.joining, job)
	} else {
		t.readmit(job)
	}
}

// readmit starts a job on its way again. Among the jobs that wait for its order key, its id gives it its old place.
func (t *txn) readmit(job *store.Job) {
	switch {
	case ordered(job.Options):
		t.waitAtGate(job)
	case job.Marks.Unmet > 0:
		t.move(job, store.Place{State: store.Blocked, At: t.Now()})
	default:
		t.advance(job, 0)
	}
}

// unblock lets a job go on whose parents no longer hold it.
func (t *txn) unblock(job *store.Job) {
	if job.Gate == "" {
		t.advance(job, 0)
		return
	}
	_, l := t.lineOf(job)
	l.poked = true
}

// advance moves on a job that is past its order key and parents. The cause is that of its last error, if it has just failed.
func (t *txn) advance(job *store.Job, cause int64) {
	switch {
	case job.Marks.Due > t.Now():
		t.move(job, store.Place{State: store.Scheduled, At: job.Marks.Due, Cause: cause})
	case job.Options.LimitKey != "":
		t.holdAtLimit(job)
	default:
		t.move(job, store.Place{State: store.Ready})
	}
}

func (t *txn) holdAtLimit(job *store.Job) {
	name := LimitGate(t.lane(job.Lane).queue.Name, job.Options.LimitKey)
	t.move(job, store.Place{State: store.Blocked, At: t.Now(), Gate: name, Turn: -job.Priority})
}

func (t *txn) gate(name string, q *queue) *gate {
	g := t.gates[name]
	if g == nil {
		t.needAlone()
		if t.gates == nil {
			t.gates = map[string]*gate{}
		}
		g = &gate{Gate: store.Gate{Name: name}, queue: q}
		t.gates[name] = g
	}
	return g
}

// countAtGates keeps a job's keys in step with its move.
func (t *txn) countAtGates(job *store.Job, from *store.Place) {
	to := &job.Place
	if ordered(job.Options) && inLine(from) && !inLine(to) {
		t.leaveLine(job, from)
	}
	if job.Options.LimitKey == "" {
		return
	}
	q := t.lane(job.Lane).queue
	name := LimitGate(q.Name, job.Options.LimitKey)
	passed, running := btoi(holdsLimit(to))-btoi(holdsLimit(from)), btoi(to.State == store.Running)-btoi(from.State == store.Running)
	if passed == 0 && running == 0 && from.Gate != name && to.Gate != name {
		return
	}
	g := t.gate(name, q)
	g.Passed, g.Running = g.Passed+passed, g.Running+running
	g.changed = g.changed || passed != 0 || running != 0
	g.poked = g.poked || passed <= 0 && running <= 0
	g.arrivals += btoi(to.Gate == name)
}

func holdsLimit(p *store.Place) bool { return p.State == store.Ready || p.State == store.Running }

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (t *txn) loadGates() {
	var names []string
	for name, g := range t.gates {
		if !g.loaded {
			g.loaded, names = true, append(names, name)
		}
	}
	if len(names) == 0 || t.err != nil {
		return
	}
	stored, err := t.Gates(names)
	t.check(err)
	for _, s := range stored {
		g := t.gates[s.Name]
		g.Passed, g.Running = g.Passed+s.Passed, g.Running+s.Running
	}
}

// room is how many waiters may pass now. A large line goes in parts: each job that finishes lets more through.
func (t *txn) room(g *gate) int {
	room := batchSize + g.arrivals
	if limit := t.queue(g.queue.Name).KeyConcurrency; limit > 0 {
		room = min(room, limit-g.Passed)
	}
	return room
}

// openGates lets through every waiter that has room, and saves the gates.
func (t *txn) openGates() {
	for t.openLines(); len(t.gates) > 0 && t.err == nil; t.flush() {
		t.loadGates()
		byRoom := map[int][]string{}
		for name, g := range t.gates {
			if room := t.room(g); g.poked && room > 0 {
				byRoom[room] = append(byRoom[room], name)
			}
			g.poked, g.arrivals = false, 0
		}
		if len(byRoom) == 0 {
			t.saveGates()
			return
		}
		var ids []int64
		for room, names := range byRoom {
			ids = append(ids, t.waiters(names, room)...)
		}
		for _, job := range t.load(ids) {
			t.move(job, store.Place{State: store.Ready})
		}
	}
}

func (t *txn) waiters(gates []string, limit int) []int64 {
	if len(gates) == 0 || limit <= 0 || t.err != nil {
		return nil
	}
	ids, err := t.Waiters(gates, limit)
	t.check(err)
	return ids
}

func (t *txn) saveGates() {
	var changed []store.Gate
	for _, name := range slices.Sorted(maps.Keys(t.gates)) {
		if g := t.gates[name]; g.changed {
			g.changed, changed = false, append(changed, g.Gate)
		}
	}
	if len(changed) > 0 {
		t.check(t.SaveGates(changed))
	}
}

// overLimit reports whether a ready job's key already has its limit running,
// which happens only after the limit was lowered.
func (t *txn) overLimit(job *store.Job, q *queue) bool {
	if job.Options.LimitKey == "" || q.KeyConcurrency == 0 {
		return false
	}
	g := t.gate(LimitGate(q.Name, job.Options.LimitKey), q)
	if !g.loaded {
		t.loadGates()
	}
	return g.Running >= q.KeyConcurrency
}

// reopenLimits lets through the jobs that a queue's raised KeyConcurrency has
// room for, in small transactions. If it is interrupted no job is stranded:
// every key with waiters has a holder, whose end looks at the limit again.
func (e *Engine) reopenLimits(ctx context.Context, queue string) error {
	var names []string
	err := e.store.Read(ctx, func(r store.Reader) (err error) {
		names, err = r.GatesUnder(LimitGate(queue, ""))
		return err
	})
	for err == nil && len(names) > 0 {
		var finished int
		err = e.change(ctx, func(t *txn) error {
			finished = t.reopen(queue, names[:min(len(names), batchSize)])
			return nil
		})
		if err != nil {
			return err
		}
		names = names[finished:]
	}
	return err
}

// reopen pokes limit keys until about a batch of jobs can pass, and returns how many keys it is done with.
func (t *txn) reopen(queue string, names []string) int {
	t.cascade()
	passing := 0
	for i, name := range names {
		g := t.gate(name, t.queue(queue))
		t.loadGates()
		waiters := t.waiters([]string{name}, t.room(g))
		g.poked = len(waiters) > 0
		if passing += len(waiters); passing >= batchSize {
			return i + btoi(len(waiters) < batchSize)
		}
	}
	return len(names)
}
