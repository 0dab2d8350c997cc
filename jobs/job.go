package jobs

import (
	"time"

	"github.com/warren-queue/warren/store"
)

// State is where a job is in its life. It prints and parses as its name in lower case.
type State = store.State

// The states of a job.
const (
	Scheduled = store.Scheduled // delayed, or waiting to retry
	Blocked   = store.Blocked   // behind its order key or per-key limit, or waiting for a parent
	Ready     = store.Ready     // can be claimed: higher priority first, then oldest first
	Running   = store.Running   // leased to a worker
	Done      = store.Done      // succeeded
	Dead      = store.Dead      // out of attempts, rejected or expired
	Cancelled = store.Cancelled // stopped by request
)

// States returns every state, in the order of a job's life.
func States() []State { return store.States() }

// Counts is a number of jobs for each state: counts[jobs.Ready].
type Counts = store.Counts

// Policy is attempts, backoff and timeout. A zero field is not set.
type Policy = store.Policy

// Job is what a handler receives.
type Job[T any] struct {
	Info
	Args T
}

// Info describes a job whatever its kind.
type Info struct {
	ID          int64
	Queue, Kind string
	Payload     []byte
	Headers     map[string]string
	Priority    int
	CreatedAt   time.Time
	// Attempt counts from 1. For a job that is not running or done, it is the number spent.
	Attempt int
	// Policy is what applies to this attempt. In a Record it is only what the job itself sets.
	Policy Policy
	// Redelivered says that the job may have been started before.
	Redelivered bool
	// Exchange and RoutingKey are set if the job was published.
	Exchange, RoutingKey string
}

// Record is a job as it is stored.
type Record struct {
	Info
	State State
	// PayloadCut says that Payload is only the start; see Client.Page.
	PayloadCut bool
	RunAt      time.Time // when it is or was last due
	StartedAt  time.Time // when it was leased, if it is running
	FinishedAt time.Time
	// Worker is the id of the worker that holds it, if it is running.
	Worker int64
	// Cancelling says that it is running and has been told to stop.
	Cancelling bool

	UniqueKey, OrderKey, LimitKey string

	Failures []Failure // oldest first
	Group    int64     // its ErrorGroup, if it is dead
	Result   []byte    // nil if the handler stored none
	Progress *Progress // nil if the handler reported none
}

// LastError returns the newest error, or "".
func (r *Record) LastError() string {
	if len(r.Failures) == 0 {
		return ""
	}
	return r.Failures[len(r.Failures)-1].Error
}

// Failure is the error that ended an attempt, or that ended the job between attempts.
type Failure struct {
	Attempt int
	At      time.Time
	Error   string
}

// Progress is what a handler last reported.
type Progress struct {
	Fraction float64 `json:"fraction"` // from 0 to 1
	Note     string  `json:"note,omitempty"`
}
