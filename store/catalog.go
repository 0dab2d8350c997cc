package store

import (
	"slices"
	"time"
)

// Queue is a stored queue.
type Queue struct {
	Name string `json:"-"`
	QueueSettings
	Paused bool `json:"paused,omitempty"`
	// Declared holds the value that code last declared for each setting, so that
	// declaring it again does not undo an operator's change.
	Declared map[string]string `json:"declared,omitempty"`
	// DeleteBelow is set while the queue is being deleted: jobs with lower ids go.
	DeleteBelow int64 `json:"delete_below,omitempty"`
	PacedTo     Time  `json:"-"` // the time up to which the rate limit is spent
}

// QueueSettings is how a queue behaves. A zero field means the default.
type QueueSettings struct {
	Policy                           // for jobs that do not set their own
	Exclusive          bool          `json:"exclusive,omitempty"`            // one active consumer; others stand by
	AutoDelete         bool          `json:"auto_delete,omitempty"`          // deleted, with its jobs, when its last consumer leaves
	Transient          bool          `json:"transient,omitempty"`            // enqueues do not wait for the disk
	Retention          time.Duration `json:"retention,omitempty"`            // how long done and cancelled jobs are kept; default 24 h
	DeadRetention      time.Duration `json:"dead_retention,omitempty"`       // how long dead jobs are kept; default for ever
	TTL                time.Duration `json:"ttl,omitempty"`                  // a job still waiting this long after it was first due is dead
	MaxLength          int           `json:"max_length,omitempty"`           // the most waiting jobs
	DeadLetterExchange string        `json:"dead_letter_exchange,omitempty"` // gets a copy of each job that dies
	Concurrency        int           `json:"concurrency,omitempty"`          // the most running jobs, over all workers
	KeyConcurrency     int           `json:"key_concurrency,omitempty"`      // the same for each limit key
	Rate               int           `json:"rate,omitempty"`                 // the most starts in each RatePeriod
	RatePeriod         time.Duration `json:"rate_period,omitempty"`
}

// Lane is one kind of job in one queue.
type Lane struct {
	ID          int64
	Queue, Kind string
	Counts      Counts
}

// ExchangeType says how an exchange routes.
type ExchangeType string

// The types of exchange.
const (
	Fanout ExchangeType = "fanout" // to every bound queue
	Direct ExchangeType = "direct" // to queues bound with an equal key
	Topic  ExchangeType = "topic"  // to queues bound with a matching pattern
)

// Exchange routes published jobs to queues.
type Exchange struct {
	Name     string
	Type     ExchangeType
	Bindings []Binding
}

// Binding sends an exchange's jobs whose key matches Pattern to Queue.
type Binding struct {
	Queue, Pattern string
}

// Consumer is a worker or manual consumer that is registered in the database.
type Consumer struct {
	ID            int64          `json:"-"`
	Beat          Time           `json:"-"`
	Process       string         `json:"process"` // the name given to Store.Listen
	Name          string         `json:"name,omitempty"`
	Host          string         `json:"host"`
	PID           int            `json:"pid"`
	Started       Time           `json:"started"`
	Lease         time.Duration  `json:"lease"`
	Concurrency   int            `json:"concurrency,omitempty"`
	Prefetch      int            `json:"prefetch"`
	Subscriptions []Subscription `json:"subscriptions"`
}

// Subscription is what a consumer takes from one queue.
type Subscription struct {
	Queue string   `json:"queue"`
	Kinds []string `json:"kinds,omitempty"` // nil means every kind
}

// Takes reports whether the subscription covers a kind.
func (s Subscription) Takes(kind string) bool {
	return s.Kinds == nil || slices.Contains(s.Kinds, kind)
}

// Schedule is a stored cron schedule.
type Schedule struct {
	Name     string   `json:"-"`
	Spec     string   `json:"spec"`
	Zone     string   `json:"zone,omitempty"`
	Queue    string   `json:"queue"`
	Kind     string   `json:"kind"`
	Priority int      `json:"priority,omitempty"`
	Options  *Options `json:"options"`
	Payload  []byte   `json:"-"`
	CatchUp  int      `json:"catch_up"` // the most jobs for missed ticks
	Overlap  Overlap  `json:"overlap,omitempty"`
	Next     Time     `json:"-"` // zero while paused
	LastRun  Time     `json:"last_run,omitempty"`
	LastJob  int64    `json:"last_job,omitempty"`
}

// Overlap says what a tick does when the schedule's last job is unfinished.
type Overlap string

// The choices for an overlapping tick.
const (
	OverlapAllow Overlap = "allow" // enqueue it anyway
	OverlapSkip  Overlap = "skip"  // drop it
	OverlapWait  Overlap = "wait"  // enqueue it to run after the last one
)

// Sample is a queue's activity in one minute. The queue "" stands for all
// queues, and the zero Minute for all time.
type Sample struct {
	Queue    string
	Minute   Time
	Enqueued int64
	Started  int64
	Done     int64
	Failed   int64 // attempts that failed, and jobs that expired
	WaitedMS int64 // from due to claimed, summed over the jobs started
	Backlog  int64 // ready and blocked jobs when last seen
}

// Add adds the counts of other to s.
func (s *Sample) Add(other Sample) {
	s.Enqueued += other.Enqueued
	s.Started += other.Started
	s.Done += other.Done
	s.Failed += other.Failed
	s.WaitedMS += other.WaitedMS
	s.Backlog += other.Backlog
}
