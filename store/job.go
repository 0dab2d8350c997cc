package store

import (
	"cmp"
	"time"
)

// InlinePayload is the largest payload that Tx.Head returns with its job.
const InlinePayload = 16 << 10

// Job is a stored job.
type Job struct {
	ID       int64
	Lane     int64
	Priority int
	Created  Time
	Options  *Options // never nil; shared between jobs, so never changed
	Payload  []byte
	Marks    Marks
	Place
}

// Position orders ready jobs of equal priority.
func (j *Job) Position() int64 { return cmp.Or(j.Marks.Position, j.ID) }

// Attempt is the number of the attempt that is running or succeeded, or else the number spent.
func (j *Job) Attempt() int {
	if j.State == Running || j.State == Done {
		return j.Marks.Spent + 1
	}
	return j.Marks.Spent
}

// Policy says how a job is retried and how long it may run. A zero field is not set.
type Policy struct {
	Attempts   int           `json:"attempts,omitempty"`    // the most times it is started
	Backoff    time.Duration `json:"backoff,omitempty"`     // the wait before the first retry, doubled for each later one
	MaxBackoff time.Duration `json:"max_backoff,omitempty"` // where the doubling stops
	Timeout    time.Duration `json:"timeout,omitempty"`     // the longest that one attempt may run
}

// Or fills the fields that p does not set from fallback.
func (p Policy) Or(fallback Policy) Policy {
	return Policy{
		Attempts:   cmp.Or(p.Attempts, fallback.Attempts),
		Backoff:    cmp.Or(p.Backoff, fallback.Backoff),
		MaxBackoff: cmp.Or(p.MaxBackoff, fallback.MaxBackoff),
		Timeout:    cmp.Or(p.Timeout, fallback.Timeout),
	}
}

// Options is what a job was given when it was enqueued, beyond its payload.
type Options struct {
	Policy
	Headers    map[string]string `json:"headers,omitempty"`
	Exchange   string            `json:"exchange,omitempty"`
	RoutingKey string            `json:"routing_key,omitempty"`
	UniqueKey  string            `json:"unique_key,omitempty"`
	Debounced  bool              `json:"debounced,omitempty"`
	OrderKey   string            `json:"order_key,omitempty"`
	LimitKey   string            `json:"limit_key,omitempty"`
	Dependent  bool              `json:"dependent,omitempty"`   // it has parents
	AnyOutcome bool              `json:"any_outcome,omitempty"` // it runs however they end
	DiedIn     []string          `json:"died_in,omitempty"`     // the queues that dead-lettered it here
}

// NoOptions stands for the options of a job that has none.
var NoOptions = &Options{}

// Marks is what has happened to a job.
type Marks struct {
	Spent       int   `json:"spent,omitempty"` // attempts used up
	Lost        int   `json:"lost,omitempty"`  // how many of those ended with a lost lease
	Redelivered bool  `json:"redelivered,omitempty"`
	Position    int64 `json:"position,omitempty"`  // replaces the id in the order of claiming
	Due         Time  `json:"due,omitempty"`       // it may not run earlier
	FirstDue    Time  `json:"first_due,omitempty"` // when its time-to-live starts, if not at its creation
	Unmet       int   `json:"unmet,omitempty"`     // parents that it still waits for
}

// Place is a job's state and what goes with it.
type Place struct {
	State State
	At    Time   // when a scheduled job is due, else when the state began; not kept for Ready
	Gate  string // what a blocked job waits at, if not only for its parents
	Turn  int    // lower passes the gate first
	Cause int64  // the group of the error behind a dead or scheduled job
	Lease Lease  // of a running job
}

// Lease is a consumer's hold on a job.
type Lease struct {
	Consumer  int64
	Token     int64
	Last      bool // losing the lease kills the job
	Cancelled bool // someone has asked the consumer to stop
}

// Held is the state of one lease.
type Held struct {
	ID            int64
	Token         int64
	Cancelled     bool
	HasDependents bool
}

// Move is a change from one place to Job.Place. Either may have no state.
type Move struct {
	Job  *Job
	From Place
}

// Query selects jobs for Reader.Find.
type Query struct {
	Lanes   []Lane  // with current counts; nil means every job, whatever the other filters
	States  []State // in any of these
	Cause   int64   // if set, only dead jobs of this group
	Above   int64   // only ids above this
	Below   int64   // only ids below this
	Reverse bool    // highest id first
	Limit   int
}

// Failure is the error of one attempt.
type Failure struct {
	ID      int64
	Attempt int
	At      Time
	Error   string
}

// CauseCount is the number of dead jobs in a lane with one group of errors.
type CauseCount struct {
	Lane, Cause, Jobs int64
}

// Slot names one of the values that a handler can store. The numbers are part of the stored format.
type Slot int

// The slots.
const (
	Result Slot = iota + 1
	Progress
	Checkpoint
)

// Output is a value that a handler stored.
type Output struct {
	ID   int64
	Slot Slot
	Data []byte
}

// Gate counts the jobs that have passed an order key or a limit key.
type Gate struct {
	Name    string
	Passed  int
	Running int
	Latest  int64
}

// Dependency says that Child runs after Parent.
type Dependency struct {
	Parent, Child int64
	Met           bool
}
