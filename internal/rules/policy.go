// Package rules holds Warren's decisions as pure functions of a job, an event and the time.
package rules

import (
	"time"

	"github.com/warren-queue/warren/store"
)

// DefaultPolicy applies where neither job, queue nor kind says otherwise.
var DefaultPolicy = store.Policy{Attempts: 20, Backoff: time.Second, MaxBackoff: time.Hour}

// DefaultRetention is how long done and cancelled jobs are kept.
const DefaultRetention = 24 * time.Hour

// PolicyFor resolves a job's policy: its own, else its queue's, else its kind's, else the default.
func PolicyFor(job, queue, kind store.Policy) store.Policy {
	policy := job.Or(queue).Or(kind)
	if policy.MaxBackoff == 0 {
		policy.MaxBackoff = max(policy.Backoff, DefaultPolicy.MaxBackoff)
	}
	return policy.Or(DefaultPolicy)
}

// Backoff is the wait after a job's nth failed attempt. A jitter from 0 to 1
// lengthens it by up to a quarter, or shortens it once it has reached the cap.
func Backoff(policy store.Policy, n int, jitter float64) time.Duration {
	wait := policy.Backoff
	for ; n > 1 && wait <= policy.MaxBackoff/2; n-- {
		wait *= 2
	}
	if n > 1 || wait > policy.MaxBackoff {
		wait = policy.MaxBackoff
	}
	spread := time.Duration(float64(wait) / 4 * jitter)
	switch {
	case wait < policy.MaxBackoff:
		return wait + min(spread, policy.MaxBackoff-wait)
	case policy.Backoff < policy.MaxBackoff:
		return wait - spread
	}
	return wait
}

// Suspect reports whether a job may be what keeps killing its workers. A worker
// holds one suspect at a time, so that the others are not blamed with it,
// until that one has run for a whole lease.
func Suspect(marks store.Marks, last bool) bool { return marks.Lost >= 2 || marks.Lost == 1 && last }

// Expired reports whether a waiting job has outlived its queue's time-to-live.
func Expired(job *store.Job, ttl time.Duration, now store.Time) bool {
	return ttl > 0 && now.Sub(max(job.Created, job.Marks.FirstDue)) > ttl
}

// ReadySince is when a ready job became due.
func ReadySince(job *store.Job) store.Time { return max(job.Created, job.Marks.Due) }
