package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-queue/warren/store"
)

// The jobs that share an order key form a line. One of them holds the key, from
// passing the key's gate until it finishes, and the lowest id passes next.
//
// Waiting at that gate costs a page of the index for each key in a commit. So a
// new job waits instead at a gate named for the job before it, which keeps the
// index in the order of running, and comes forward when that job has left.
//
// The stored gate exists while the key is held. Its Latest is the newest job in the line.

// lines is what a transaction knows of order keys.
type lines struct {
	byName   map[string]*line
	joining  []*store.Job // new jobs, in no state until the next flush
	departed []int64      // jobs that have left, and may have one behind them
}

type line struct {
	known         bool // whether held and wasHeld are
	held, wasHeld bool // now, and as stored
	last          int64
	grown         bool // last has changed
	poked         bool // a job at the gate may be able to pass
}

// OrderGate names the gate of a job's order key, or is empty. Debouncing orders
// jobs too, so that a successor waits for the job that is running.
func OrderGate(queue string, o *store.Options) string {
	switch {
	case o.OrderKey != "":
		return "order/" + scoped(queue, o.OrderKey)
	case o.Debounced:
		return "debounce/" + scoped(queue, o.UniqueKey)
	}
	return ""
}

func ordered(o *store.Options) bool { return o.OrderKey != "" || o.Debounced }

const behindPrefix = "behind/"

func behindGate(id int64) string { return fmt.Sprintf("%s%019d", behindPrefix, id) }

// Ahead returns the job that one at this place waits directly behind, or 0.
func Ahead(p *store.Place) int64 {
	digits, ok := strings.CutPrefix(p.Gate, behindPrefix)
	if !ok {
		return 0
	}
	id, _ := strconv.ParseInt(digits, 10, 64) // behindGate wrote them
	return id
}

func inLine(p *store.Place) bool { return p.State != 0 && !p.State.Finished() }

// HoldsOrder reports whether a job that has an order key is past it.
func HoldsOrder(p *store.Place) bool {
	return inLine(p) && (p.Gate == "" || strings.HasPrefix(p.Gate, limitPrefix))
}

func (t *txn) lineOf(job *store.Job) (string, *line) {
	name := OrderGate(t.lane(job.Lane).queue.Name, job.Options)
	l := t.lines.byName[name]
	if l == nil {
		if t.needAlone(); t.lines.byName == nil {
			t.lines.byName = map[string]*line{}
		}
		l = &line{}
		t.lines.byName[name] = l
	}
	return name, l
}

func (t *txn) readLines(names []string) {
	if len(names) == 0 || t.err != nil {
		return
	}
	stored, err := t.Gates(names)
	t.check(err)
	for _, g := range stored {
		l := t.lines.byName[g.Name]
		if l.last = max(l.last, g.Latest); !l.known {
			l.held, l.wasHeld = true, true
		}
	}
	for _, name := range names {
		t.lines.byName[name].known = true
	}
}

// joinLines puts each new job behind the last one with its key, if that is still unfinished.
func (t *txn) joinLines() {
	joining := t.lines.joining
	if t.lines.joining = nil; len(joining) == 0 {
		return
	}
	joined := map[string]*line{}
	for _, job := range joining {
		name, l := t.lineOf(job)
		joined[name] = l
	}
	t.readLines(slices.Collect(maps.Keys(joined)))
	unfinished := t.unfinishedLasts(joined)
	for _, job := range joining {
		_, l := t.lineOf(job)
		if unfinished[l.last] && l.last < job.ID {
			t.move(job, store.Place{State: store.Blocked, At: t.Now(), Gate: behindGate(l.last)})
		} else {
			t.waitAtGate(job)
		}
		l.last, l.grown, unfinished[job.ID] = max(l.last, job.ID), true, true
	}
}

// unfinishedLasts may count a job whose end is not written yet. Its departure is then still to be handled.
func (t *txn) unfinishedLasts(lines map[string]*line) map[int64]bool {
	var ids []int64
	for _, l := range lines {
		if l.last != 0 {
			ids = append(ids, l.last)
		}
	}
	unfinished := map[int64]bool{}
	if len(ids) > 0 && t.err == nil {
		lasts, err := t.Jobs(ids)
		t.check(err)
		for _, job := range lasts {
			unfinished[job.ID] = inLine(&job.Place)
		}
	}
	return unfinished
}

func (t *txn) waitAtGate(job *store.Job) {
	name, l := t.lineOf(job)
	t.move(job, store.Place{State: store.Blocked, At: t.Now(), Gate: name})
	l.poked = true
}

// leaveLine notes that a job has finished or is being taken out, from a place in its line.
func (t *txn) leaveLine(job *store.Job, from *store.Place) {
	_, l := t.lineOf(job)
	if HoldsOrder(from) {
		l.known, l.held, l.wasHeld = true, false, l.wasHeld || !l.known
	}
	l.poked = true
	t.lines.departed = append(t.lines.departed, job.ID)
}

// openLines gives each free key to the lowest id that waits for it, once that job's parents allow.
func (t *txn) openLines() {
	if t.flush(); len(t.lines.byName) == 0 {
		return
	}
	behind := make([]string, len(t.lines.departed))
	for i, id := range t.lines.departed {
		behind[i] = behindGate(id)
	}
	t.lines.departed = nil
	ids := append(t.waiters(behind, 1), t.waiters(t.freeLines(), 1)...)
	for _, job := range t.load(ids) {
		switch name, l := t.lineOf(job); {
		case l.poked && !l.held && job.Marks.Unmet == 0:
			l.held = true
			t.advance(job, 0)
		case job.Gate != name:
			t.waitAtGate(job)
			fallthrough
		default:
			l.poked = false // higher ids may not overtake it
		}
	}
	t.flush()
	t.saveLines()
}

// freeLines names the poked lines whose key no job holds.
func (t *txn) freeLines() []string {
	var unknown, free []string
	for name, l := range t.lines.byName {
		if l.poked && !l.known {
			unknown = append(unknown, name)
		}
	}
	t.readLines(unknown)
	for name, l := range t.lines.byName {
		if l.poked && !l.held {
			free = append(free, name)
		}
	}
	return free
}

// saveLines writes nothing for a key that has only passed from one job to the next.
func (t *txn) saveLines() {
	var changed []store.Gate
	for name, l := range t.lines.byName {
		if l.held != l.wasHeld || l.held && l.grown {
			changed = append(changed, store.Gate{Name: name, Passed: btoi(l.held), Latest: l.last})
		}
	}
	if t.lines.byName = nil; len(changed) > 0 && t.err == nil {
		slices.SortFunc(changed, func(a, b store.Gate) int { return strings.Compare(a.Name, b.Name) })
		t.check(t.SaveGates(changed))
	}
}
