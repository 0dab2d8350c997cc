package engine

import (
	"cmp"

	"github.com/warren-queue/warren/store"
)

// rank is a ready job's place in the order of claiming. The zero rank is unknown.
type rank struct {
	priority int
	position int64
}

func (r rank) before(other rank) bool {
	return cmp.Or(cmp.Compare(other.priority, r.priority), cmp.Compare(r.position, other.position)) < 0
}

func (s *stock) setHead(head []*store.Job) {
	if s.head, s.next = head, (rank{}); len(head) > 0 {
		s.next = rank{head[0].Priority, head[0].Position()}
	}
}

// first returns the lane whose next job comes first, or nil. Of the lanes whose
// next job an earlier transaction has seen, it reads only that one.
func (d *dealer) first(lanes []*stock) *stock {
	for !d.yields(lanes) {
		var best *stock
		for _, s := range lanes {
			if d.hasNext(s) && (best == nil || s.next.before(best.next)) {
				best = s
			}
		}
		if best == nil || len(best.head) > 0 {
			return best
		}
		d.refill(best)
	}
	return nil
}

func (d *dealer) hasNext(s *stock) bool { return s.stocked && (s.next != rank{} || d.refill(s)) }

// yields reports whether other processes have a head start on every job of a queue.
// To pass over only some of its lanes would take its jobs out of order.
func (d *dealer) yields(lanes []*stock) bool {
	for _, s := range lanes {
		if !s.stocked {
			continue
		}
		if wait := s.notBefore.Sub(d.Now()); wait > 0 && wait <= headStart && len(s.head) == 0 {
			d.wakeAfter(wait)
		} else if d.hasNext(s) {
			return false
		}
	}
	return true
}

// refill reads the head of a lane, and reports whether it has a job.
func (d *dealer) refill(s *stock) bool {
	if s.chunk == 0 {
		d.read = append(d.read, s)
	} else {
		d.flush() // so that the jobs dealt already are not read again
	}
	chunk := max(d.chunk, 2*s.chunk)
	if len(s.queue.lanes) > 1 {
		chunk++ // to learn where the lane stands after those
	}
	if s.queue.Rate > 0 || s.queue.Concurrency > 0 {
		chunk = min(chunk, 8) // most reads of a limited queue are for one job or none
	}
	s.chunk = min(chunk, d.budget)
	head, err := d.Head(s.id, s.chunk)
	d.check(err)
	s.setHead(head)
	s.headIsAll = len(head) < s.chunk
	if s.arrivals != nil && len(head) > 0 {
		d.admitArrivals(s)
		return d.refill(s)
	} else if s.arrivals != nil {
		s.takeArrivals()
	}
	d.setStocked(s, len(s.head) > 0)
	return s.stocked
}

func (d *dealer) pop(s *stock) *store.Job {
	job := s.head[0]
	d.budget--
	if s.setHead(s.head[1:]); len(s.head) == 0 && s.headIsAll {
		d.setStocked(s, false)
	}
	return job
}
