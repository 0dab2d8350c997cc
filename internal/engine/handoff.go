package engine

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/store"
)

// When consumers keep up, a job is enqueued and claimed in one transaction. It
// then goes straight to its lease, without being written to ready and read back.

// holdArrivals inserts the new jobs, and leaves in no state yet those that a consumer here may take at once.
func (t *txn) holdArrivals() {
	for _, job := range t.insertFresh() {
		s := t.engine.stock[job.Lane]
		if s == nil || s.stocked && s.arrivals == nil || s.shared || keyed(job.Options) || job.Marks != (store.Marks{}) {
			t.admitFresh(job)
			continue
		}
		if s.arrivals == nil {
			t.arriving = append(t.arriving, s)
			t.setStocked(s, true)
		}
		s.arrivals = append(s.arrivals, job)
	}
}

// takeArrivals makes the arrivals the head of a lane that has turned out to be empty.
func (s *stock) takeArrivals() {
	slices.SortStableFunc(s.arrivals, func(a, b *store.Job) int { return cmp.Compare(b.Priority, a.Priority) })
	s.setHead(s.arrivals)
	s.headIsAll = true
}

// admitArrivals makes ready the arrivals that nobody has taken.
func (t *txn) admitArrivals(s *stock) {
	for _, job := range s.arrivals {
		if job.State == 0 {
			t.admit(job)
		}
	}
	s.arrivals, s.next = nil, rank{}
}
