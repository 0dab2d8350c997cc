package rules

import (
	"time"

	"github.com/warren-queue/warren/store"
)

// Event is a way in which a lease ends.
type Event uint8

// The events.
const (
	Succeeded   Event = iota + 1
	Failed            // retry after a backoff
	Requeued          // retry after Delay, by default at once
	Rejected          // dead now
	Snoozed           // back after Delay, with the attempt refunded
	Returned          // never started
	Interrupted       // stopped by a shutdown
	Lost              // its worker died or fell silent
)

// Outcome is how an attempt ended.
type Outcome struct {
	Event Event
	Error string
	Delay time.Duration
}

// Verdict is what follows from an outcome.
type Verdict struct {
	State store.State // Dead, Cancelled, or Ready for a job that waits again from Marks.Due
	Marks store.Marks
	Error string // to record, if not empty
}

// The errors that Warren itself records.
const (
	LostLease        = "lease lost: the worker died or stopped responding"
	InterruptedOnce  = "interrupted by a shutdown, and the job may be started only once"
	ExpiredError     = "expired: it waited longer than the queue's time-to-live"
	unexplainedError = "failed with an empty error message"
)

// Judge decides what becomes of a running job that did not succeed.
func Judge(job *store.Job, outcome Outcome, policy store.Policy, now store.Time, jitter float64) Verdict {
	v := Verdict{State: store.Ready, Marks: job.Marks}
	spend := func(reason string, fatal bool) {
		v.Marks.Spent++
		if v.Error = CleanError(reason); fatal {
			v.State = store.Dead
		}
	}
	wait := outcome.Delay
	switch outcome.Event {
	case Failed:
		spend(outcome.Error, job.Lease.Last)
		wait = Backoff(policy, v.Marks.Spent, jitter)
	case Requeued, Rejected:
		spend(outcome.Error, job.Lease.Last || outcome.Event == Rejected)
	case Lost:
		spend(LostLease, job.Lease.Last)
		v.Marks.Lost++
	case Interrupted:
		if policy.Attempts == 1 {
			spend(InterruptedOnce, true)
		}
	}
	v.Marks.Redelivered = v.Marks.Redelivered || outcome.Event != Returned
	if job.Lease.Cancelled {
		v.State = store.Cancelled
	}
	if v.State == store.Ready && wait > 0 {
		v.Marks.Due = now.Add(wait)
	}
	return v
}

// Repeatable reports whether losing a job's claim or ack to a power cut would
// do no more than run it again, so that neither needs to wait for the disk.
func Repeatable(job *store.Job) bool {
	o := job.Options
	return !job.Lease.Last && o.UniqueKey == "" && o.OrderKey == "" && o.LimitKey == "" && !o.Dependent
}
