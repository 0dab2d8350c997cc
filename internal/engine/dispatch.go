package engine

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// dealer claims jobs for the consumers of this process, one job at a time:
// consumers take turns, and so do the queues of each.
type dealer struct {
	*txn
	token  int64
	budget int
	chunk  int // how many jobs to read from a lane at first
	read   []*stock
	limits map[*queue]*limit
}

// limit is what a queue's concurrency and rate still allow in this transaction.
type limit struct {
	room  int
	queue store.Queue // as stored now, for PacedTo
	next  store.Time  // what PacedTo becomes with one more start
	paced bool
}

func (t *txn) dispatch() {
	e := t.engine
	d := dealer{txn: t, token: rand.Int64(), budget: batchSize}
	var hungry []*round
	for _, c := range t.consumers {
		if room := c.room(); room > 0 && e.stocked > 0 {
			hungry, d.chunk = append(hungry, &round{Consumer: c, unvisited: len(c.subscriptions)}), d.chunk+room
		}
	}
	if len(hungry) > 0 {
		d.chunk = min(d.chunk, d.budget)
		d.chunk = (d.chunk + e.stocked - 1) / e.stocked
		slices.SortFunc(hungry, func(a, b *round) int { return cmp.Compare(a.servedAt, b.servedAt) })
	}
	for len(hungry) > 0 && d.budget > 0 && t.err == nil {
		hungry = slices.DeleteFunc(hungry, func(r *round) bool { return d.budget == 0 || r.room() <= 0 || !d.serve(r) })
	}

	for _, s := range d.read {
		s.head, s.headIsAll, s.chunk = nil, false, 0
	}
	for _, s := range t.arriving {
		t.admitArrivals(s)
	}
	for _, l := range d.limits {
		if l.paced {
			t.check(t.SaveQueue(l.queue))
		}
	}
	t.unfinished, t.restocked = t.unfinished || d.budget == 0, 0
}

// round is one consumer's part in a dispatch. Each of its queues is visited once,
// and after that only those that had a job, so idle queues cost nothing per job.
type round struct {
	*Consumer
	unvisited int
	fruitful  []int // indexes of subscriptions
	revisits  int
}

// serve gives a consumer one job from the next of its queues that has one.
func (d *dealer) serve(r *round) bool {
	for range r.unvisited + len(r.fruitful) {
		firstVisit := r.unvisited > 0
		if firstVisit {
			r.unvisited--
		} else {
			r.turn, r.revisits = r.fruitful[r.revisits%len(r.fruitful)], r.revisits+1
		}
		served, keepsTurn := d.serveFrom(r.subscriptions[r.turn])
		if keepsTurn {
			return false
		}
		if served && firstVisit {
			r.fruitful = append(r.fruitful, r.turn)
		}
		if r.turn = (r.turn + 1) % len(r.subscriptions); served {
			d.engine.served++
			r.servedAt = d.engine.served
			return true
		}
	}
	return false
}

// serveFrom claims the first job of a queue, or nothing: it never skips one. A
// queue whose job waits only for the consumer to have a free slot keeps its
// turn, or the jobs prefetched from the others would never leave one free.
func (d *dealer) serveFrom(sub *subscription) (served, keepsTurn bool) {
	q, c := sub.queue, sub.consumer
	for len(sub.lanes) > 0 && sub.room() > 0 && d.budget > 0 {
		s := d.first(sub.lanes)
		if s == nil {
			return false, false
		}
		job := s.head[0]
		if rules.Expired(job, q.TTL, d.Now()) {
			d.expire(d.pop(s), q)
			continue
		}
		if d.overLimit(job, q) {
			d.holdAtLimit(d.pop(s))
			continue
		}
		policy := rules.PolicyFor(job.Options.Policy, q.Policy, sub.policy(s.kind))
		last := job.Marks.Spent+1 >= policy.Attempts
		suspect := rules.Suspect(job.Marks, last)
		// A prefetched job would die unstarted if the lease were lost, or use up a limit while it waits.
		mustStart := last || q.Rate > 0 || q.Concurrency > 0
		if suspect && c.suspects > 0 || !d.allowedBy(q) {
			return false, false
		}
		if mustStart && !sub.canStart(d.txn) {
			return false, sub.hasSlot()
		}
		d.limits[q].spend()
		d.claim(d.pop(s), &Delivery{Queue: q.Name, Kind: s.kind, Policy: policy, consumer: c, sub: sub, suspect: suspect}, last)
		s.gotLast = true
		return true, false
	}
	return false, false
}

// allowedBy reports whether a queue's limits over all workers have one start to give.
func (d *dealer) allowedBy(q *queue) bool {
	if q.Concurrency == 0 && q.Rate == 0 {
		return true
	}
	l := d.limits[q]
	if l == nil {
		d.needAlone()
		if l = (&limit{room: math.MaxInt}); q.Concurrency > 0 {
			l.room = q.Concurrency - int(d.counts(q.Name)[store.Running])
		}
		if q.Rate > 0 {
			l.queue, _ = d.storedQueue(q.Name)
		}
		if d.limits == nil {
			d.limits = map[*queue]*limit{}
		}
		d.limits[q] = l
	}
	if l.room <= 0 || d.err != nil {
		return false
	}
	if q.Rate > 0 {
		ok, next := rules.Pace(q.Rate, q.RatePeriod, l.queue.PacedTo, d.Now())
		if !ok {
			d.wakeAfter(next.Sub(d.Now()))
			return false
		}
		l.next = next
	}
	return true
}

// spend takes the start that allowedBy found. A queue without limits has a nil limit.
func (l *limit) spend() {
	if l == nil {
		return
	}
	if l.room--; l.next != 0 {
		l.queue.PacedTo, l.paced = l.next, true
	}
}

func (d *dealer) claim(job *store.Job, delivery *Delivery, last bool) {
	q, c := delivery.sub.queue, delivery.consumer
	if job.State == 0 { // an arrival, whose payload other copies of it may share
		job.Payload = append([]byte{}, job.Payload...)
	} else if job.Payload == nil {
		d.check(d.Payloads([]*store.Job{job}, 0))
	}
	sample := d.tally.of(q.Name)
	sample.Started++
	sample.WaitedMS += max(0, d.Now().Sub(rules.ReadySince(job)).Milliseconds())

	if c.config.NoAck {
		d.succeed(job, q, true)
	} else {
		d.move(job, store.Place{State: store.Running, At: d.Now(), Lease: store.Lease{Consumer: c.id, Token: d.token, Last: last}})
	}
	if !q.Transient {
		d.durable = d.durable || c.config.NoAck || !rules.Repeatable(job)
		// A job that ran and then vanished in a power cut would leave its id to another.
		if job.ID > d.syncedID {
			lastID, err := d.LastID()
			d.check(err)
			d.durable, d.syncedID = true, lastID
		}
	}

	delivery.Job, delivery.size = job, len(job.Payload)
	delivery.charge(+1)
	d.claimed = append(d.claimed, delivery)
}

func (t *txn) expire(job *store.Job, q *queue) {
	t.end(job, store.Dead, rules.ExpiredError)
	t.tally.of(q.Name).Failed++
}
