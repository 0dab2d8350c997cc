package engine

import (
	"fmt"
	"slices"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// catalog caches what seldom changes. It loads on demand, and is dropped
// whole when the store's revision is not its own.
type catalog struct {
	revision  int64
	queues    map[string]*queue
	lanes     map[int64]*lane
	routers   map[string]*rules.Router
	consumers []store.Consumer   // nil until loaded
	takers    map[string][]taker // by queue, oldest first
	last      *lane              // most transactions touch only one
}

type queue struct {
	store.Queue
	stored bool
	lanes  map[string]*lane // by kind
}

type lane struct {
	id    int64
	kind  string
	queue *queue
}

type taker struct {
	*store.Consumer
	store.Subscription
}

func newCatalog(revision int64) *catalog {
	return &catalog{revision: revision, queues: map[string]*queue{}, lanes: map[int64]*lane{}, routers: map[string]*rules.Router{}}
}

// revise tells other processes that the catalog has changed.
func (t *txn) revise() {
	t.needAlone()
	if !t.revised && t.err == nil {
		t.check(t.Revise())
	}
	t.revised, t.ring, t.unfinished = true, true, true
	t.catalog.revision = t.Revision()
}

// reviseAndForget is revise for a change that the cached catalog does not have.
func (t *txn) reviseAndForget() {
	t.revise()
	t.catalog = newCatalog(t.Revision())
}

// queue returns a queue, which has default settings if it is not stored.
func (t *txn) queue(name string) *queue {
	if q := t.catalog.queues[name]; q != nil {
		return q
	}
	q := &queue{lanes: map[string]*lane{}}
	q.Queue, q.stored = t.storedQueue(name)
	lanes, err := t.Lanes([]string{name})
	t.check(err)
	for _, l := range lanes {
		t.catalog.add(&lane{id: l.ID, kind: l.Kind, queue: q})
	}
	t.catalog.queues[name] = q
	return q
}

func (t *txn) storedQueue(name string) (q store.Queue, stored bool) {
	queues, err := t.Queues([]string{name})
	if t.check(err); len(queues) == 0 {
		return store.Queue{Name: name}, false
	}
	return queues[0], true
}

func (c *catalog) add(l *lane) { c.lanes[l.id], l.queue.lanes[l.kind] = l, l }

// ensureQueue returns a queue, creating it if need be.
func (t *txn) ensureQueue(name string) *queue {
	q := t.queue(name)
	if !q.stored {
		if t.revise(); t.err == nil {
			t.check(t.SaveQueue(q.Queue))
		}
		q.stored = true
	}
	return q
}

// ensureLane returns a lane, creating it and its queue if need be.
func (t *txn) ensureLane(queue, kind string) *lane {
	if l := t.catalog.last; l != nil && l.kind == kind && l.queue.Name == queue {
		return l
	}
	q := t.ensureQueue(queue)
	if q.lanes[kind] == nil {
		l := &lane{kind: kind, queue: q}
		if t.revise(); t.err == nil {
			l.id, t.err = t.AddLane(queue, kind)
		}
		t.catalog.add(l)
	}
	t.catalog.last = q.lanes[kind]
	return t.catalog.last
}

// lane returns the lane of a stored job.
func (t *txn) lane(id int64) *lane {
	c := t.catalog
	if c.last != nil && c.last.id == id {
		return c.last
	}
	if c.lanes[id] == nil {
		lanes, err := t.LanesByID([]int64{id})
		if t.check(err); len(lanes) > 0 {
			t.queue(lanes[0].Queue)
		}
	}
	if c.last = c.lanes[id]; c.last == nil {
		t.check(fmt.Errorf("the database is damaged: a job is in lane %d, which does not exist", id))
		return &lane{queue: &queue{}}
	}
	return c.last
}

// counts returns a queue's current counts.
func (t *txn) counts(queue string) (sum store.Counts) {
	t.flush()
	lanes, err := t.Lanes([]string{queue})
	t.check(err)
	for _, l := range lanes {
		sum.Add(l.Counts)
	}
	return sum
}

// router returns nil if there is no such exchange.
func (t *txn) router(exchange string) *rules.Router {
	if t.catalog.routers[exchange] == nil {
		if stored, ok := t.exchange(exchange); ok {
			t.catalog.routers[exchange] = rules.NewRouter(stored)
		}
	}
	return t.catalog.routers[exchange]
}

func (t *txn) exchange(name string) (store.Exchange, bool) {
	exchanges, err := t.Exchanges([]string{name})
	if t.check(err); len(exchanges) == 0 {
		return store.Exchange{}, false
	}
	return exchanges[0], true
}

// registered returns the consumers of every process, oldest first.
func (t *txn) registered() []store.Consumer {
	c := t.catalog
	if c.consumers == nil {
		consumers, err := t.Consumers()
		t.check(err)
		c.consumers, c.takers = append([]store.Consumer{}, consumers...), map[string][]taker{}
		for i := range c.consumers {
			for _, s := range c.consumers[i].Subscriptions {
				c.takers[s.Queue] = append(c.takers[s.Queue], taker{&c.consumers[i], s})
			}
		}
	}
	return c.consumers
}

// takers returns the consumers of a queue, oldest first.
func (t *txn) takers(queue string) []taker {
	t.registered()
	return t.catalog.takers[queue]
}

// wantedElsewhere reports whether a consumer in another process takes from a lane.
func (t *txn) wantedElsewhere(l *lane) bool {
	return slices.ContainsFunc(t.takers(l.queue.Name), func(other taker) bool {
		return other.Process != t.engine.process && other.Takes(l.kind)
	})
}

// decideRing wakes other processes only if they have something to do.
func (t *txn) decideRing() {
	for _, id := range t.readied {
		if s := t.engine.stock[id]; !t.ring && (s == nil || s.stocked) {
			t.ring = t.wantedElsewhere(t.lane(id))
		}
	}
	t.ring = t.ring && (t.revised || slices.ContainsFunc(t.registered(), func(c store.Consumer) bool { return c.Process != t.engine.process }))
}
