package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren-queue/warren/store"
)

// Where writers overlap, an application's transaction locks the lease that it
// acks, and Tx.Leases passes over it. That lease is not lost: its delivery stays
// with its consumer, and is settled once the transaction has ended.

// lockedDeliveries are those whose outcome waits for a lock. It belongs to the writer.
type lockedDeliveries struct {
	waiting []*Delivery
	retryAt time.Time
}

// lockPatience is how long a caller waits for a locked lease. The transaction
// may be its own, which it will end only after the call.
const lockPatience = time.Second

var errLeaseLocked = fmt.Errorf("%w: a transaction that called AckIn on the job is still open; "+
	"this outcome is recorded when it ends, unless it acks the job", store.ErrOutcomeUnknown)

// stillHeld reports whether the stored job, which may be nil, is running under the delivery's lease.
func (d *Delivery) stillHeld(stored *store.Job) bool {
	return stored != nil && stored.State == store.Running && stored.Lease.Token == d.Job.Lease.Token
}

// retryLocked takes up the deliveries that were set aside, if it is time.
func (t *txn) retryLocked() {
	l := &t.engine.locked
	if len(l.waiting) == 0 || !t.serving {
		return
	}
	if wait := time.Until(l.retryAt); wait > 0 {
		t.wakeAfter(wait)
		return
	}
	t.settling, l.waiting = append(l.waiting, t.settling...), nil
}

// setAsideLocked takes out of the transaction, whether or not it commits, the deliveries
// whose leases are locked. It returns the stored jobs of all whose leases were not found.
func (t *txn) setAsideLocked(leases leaseSet) map[int64]*store.Job {
	var missing []int64
	for _, d := range t.settling {
		if _, ok := leases.find(d.Job); !ok && !d.consumer.config.NoAck {
			missing = append(missing, d.Job.ID)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	stored := byID(t.load(missing))
	t.settling = slices.DeleteFunc(t.settling, func(d *Delivery) bool {
		_, found := leases.find(d.Job)
		locked := !found && d.stillHeld(stored[d.Job.ID])
		if locked {
			t.setAside(d)
		}
		return locked
	})
	return stored
}

func (t *txn) setAside(d *Delivery) {
	l, now := &t.engine.locked, time.Now()
	if d.lockedAt == 0 || d.lockedAt > t.Now() {
		d.lockedAt = t.Now()
	}
	waited := t.Now().Sub(d.lockedAt)
	if waited >= lockPatience {
		t.effects = append(t.effects, func() {
			d.tell(errLeaseLocked)
			t.engine.trouble.once(t.engine.consumers, "a job is held by a transaction that was left open", d.Queue, fmt.Errorf("job %d: %w", d.Job.ID, errLeaseLocked))
		})
	}
	pause := min(time.Millisecond+waited/2, pulseInterval)
	if at := now.Add(pause); len(l.waiting) == 0 || at.Before(l.retryAt) {
		l.retryAt = at
	}
	l.waiting = append(l.waiting, d)
	d.charge(+1)
	t.wakeAfter(pause)
}
