package engine

import (
	"time"

	"github.com/warren-queue/warren/store"
)

// stock is what the writer believes about a lane that consumers here take from.
// It keeps idle lanes from costing a query each.
type stock struct {
	*lane
	stocked bool // it may have a ready job
	next    rank // no ready job comes before this

	// Processes take turns at a trickle of jobs: the one that got the last job
	// gives the others a head start on the next.
	shared    bool
	gotLast   bool
	notBefore store.Time

	// The jobs read and not yet dealt in the current dispatch.
	head      []*store.Job
	headIsAll bool
	chunk     int
	arrivals  []*store.Job // see handoff.go
}

const headStart = 4 * time.Millisecond

func (t *txn) setStocked(s *stock, stocked bool) {
	if s.stocked == stocked {
		return
	}
	s.stocked = stocked
	if t.engine.stocked += 2*btoi(stocked) - 1; stocked && s.shared && s.gotLast {
		s.gotLast, s.notBefore = false, t.Now().Add(headStart)
	}
}

// restock notes that this transaction has made a job ready.
func (t *txn) restock(lane int64) {
	if t.restocked == lane || t.joined {
		return
	}
	t.restocked, t.readied = lane, append(t.readied, lane)
	if s := t.engine.stock[lane]; s != nil {
		s.next = rank{}
		t.setStocked(s, true)
	}
}

// rescanStock learns which lanes other processes have filled or emptied.
func (t *txn) rescanStock() {
	ids, err := t.Stocked()
	t.check(err)
	stocked := make(map[int64]bool, len(ids))
	for _, id := range ids {
		stocked[id] = true
	}
	for id, s := range t.engine.stock {
		s.next = rank{}
		t.setStocked(s, stocked[id])
	}
}

// resolve finds the lanes behind each subscription, after the catalog or the consumers have changed.
func (t *txn) resolve() {
	e := t.engine
	old := e.stock
	e.stock, e.stocked, e.resolvedAt = map[int64]*stock{}, 0, t.Revision()
	if t.revised {
		e.resolvedAt = 0 // later changes in this transaction will have the same revision
	}
	for _, c := range t.consumers {
		for _, sub := range c.subscriptions {
			q := t.queue(sub.Queue)
			takers := t.takers(sub.Queue)
			standby := q.Exclusive && (len(takers) == 0 || takers[0].ID != c.id)
			if sub.queue, sub.lanes = q, nil; q.Paused || q.DeleteBelow != 0 || standby {
				continue
			}
			for kind, l := range q.lanes {
				if !sub.takes(kind) {
					continue
				}
				if e.stock[l.id] == nil {
					e.stock[l.id] = &stock{lane: l, shared: !q.Exclusive && t.wantedElsewhere(l), gotLast: old[l.id] != nil && old[l.id].gotLast}
				}
				sub.lanes = append(sub.lanes, e.stock[l.id])
			}
		}
	}
	t.rescanStock()
}
