// Package store is the contract between Warren's engine and a database.
//
// A store keeps records and decides nothing: the engine reads, applies the
// rules and writes, all in one transaction. Applications open a store with
// sqlite.Open or postgres.Open and hand it to jobs.NewClient; they need
// nothing else from this package. Package storetest checks an implementation.
package store

import (
	"context"
	"errors"
	"io"
)

var (
	// ErrBusy means that another writer held the database. Nothing was written.
	ErrBusy = errors.New("the database is held by another writer")
	// ErrClosed means that the store was closed.
	ErrClosed = errors.New("the database is closed")
	// ErrOutcomeUnknown means that a write may or may not have been stored.
	ErrOutcomeUnknown = errors.New("the outcome is unknown: the change may or may not be stored")
	// ErrNewerFormat means that a newer Warren wrote the database.
	ErrNewerFormat = errors.New("the database was written by a newer version of Warren; upgrade this program")
	// ErrNoDatabase means that the database had to exist and does not.
	ErrNoDatabase = errors.New("no Warren database")
)

// Store is an open database.
type Store interface {
	// Read calls read with a consistent view. It never waits for a writer.
	Read(ctx context.Context, read func(Reader) error) error
	// Begin starts a write transaction, one at a time per Store. With alone, no
	// other transaction from Begin overlaps it in any process. After a short
	// wait it returns ErrBusy. The context bounds only the wait.
	Begin(ctx context.Context, alone bool) (Tx, error)
	// Join starts a transaction nested in one of the application's. It refuses
	// one that would break a promise, such as one on another database.
	Join(ctx context.Context, applicationTx any) (Tx, error)
	// Sync returns once every commit before the call would survive a power cut.
	Sync() error

	// Listen makes this process known under a name until the result is closed,
	// and calls wake, which must not block, after any process calls Ring.
	Listen(process string, wake func()) (io.Closer, error)
	// Ring wakes listeners. It is a hint and may be lost.
	Ring()
	// Gone reports whether a process that called Listen has certainly died.
	Gone(process string) bool
	// Forget drops what a dead process left behind, once its consumers are removed.
	Forget(process string)

	// Backup writes a consistent copy to a new file while others keep working.
	Backup(ctx context.Context, path string) error
	// Compact returns unused space to the file system.
	Compact(ctx context.Context) error
	// Verify describes any damage below the level of records.
	Verify(ctx context.Context) ([]string, error)

	// Attach returns this store's one engine, calling create the first time.
	// Close closes the engine first.
	Attach(create func() io.Closer) io.Closer
	io.Closer
}

// Doubter is a Store that has to watch a process for a moment before it calls it gone.
type Doubter interface {
	// InDoubt reports whether a process seems dead, and Gone will soon say so if that lasts.
	InDoubt(process string) bool
}

// Reader reads records. Lookups leave out what does not exist.
type Reader interface {
	// Now is the database's clock at the start of the transaction.
	Now() Time
	// Revision changes whenever Tx.Revise is committed, and never returns to an earlier value.
	Revision() int64
	// LastID is at least the highest id in use.
	LastID() (int64, error)

	// Jobs returns jobs in id order, without payloads.
	Jobs(ids []int64) ([]*Job, error)
	// Payloads fills in the payload of each job, cut at limit bytes if limit is positive.
	Payloads(jobs []*Job, limit int) error
	// Find returns the ids of the jobs that match, in the query's order.
	Find(query Query) ([]int64, error)
	// Containing returns those ids whose payload or errors contain text, ignoring ASCII case.
	Containing(ids []int64, text string) ([]int64, error)
	// PayloadBytes returns the size of these jobs' payloads together, without reading them.
	PayloadBytes(ids []int64) (int64, error)
	// Fronts returns the first ready job of each of a lane's priorities, highest first.
	Fronts(lane int64) ([]int64, error)
	// Front returns the first ready jobs of one priority.
	Front(lane int64, priority, limit int) ([]int64, error)
	// Due returns scheduled jobs whose time is not after until, earliest first.
	Due(until Time, limit int) ([]int64, error)
	// NextDue returns the time of the earliest scheduled job and of the earliest
	// tick of a schedule, each Never if there is none.
	NextDue() (job, tick Time, err error)
	// Finished returns a lane's first jobs in one finished state, of those with
	// ids above a bound, in id order and without marks or payloads.
	Finished(lane int64, state State, above int64, limit int) ([]*Job, error)
	// Retrying reports whether a lane has a job that is scheduled after a failure.
	Retrying(lane int64) (bool, error)
	// LeasesOf returns the leases that a consumer holds, in id order.
	LeasesOf(consumer int64) ([]Held, error)
	// Failures returns the errors of jobs, each job's oldest first.
	Failures(ids []int64) ([]Failure, error)
	// Outputs returns what handlers stored in one slot, by job.
	Outputs(ids []int64, slot Slot) (map[int64][]byte, error)
	// Causes counts dead jobs by group of errors.
	Causes() ([]CauseCount, error)

	// Gates returns gates by name.
	Gates(names []string) ([]Gate, error)
	// GatesUnder returns the names of the gates that start with prefix.
	GatesUnder(prefix string) ([]string, error)
	// Waiters returns up to limit of the jobs blocked at each gate, by turn and then id.
	Waiters(gates []string, limit int) ([]int64, error)
	// Unique returns the job last recorded for each unique key.
	Unique(names []string) (map[string]int64, error)
	// Dependents returns dependencies on these parents, of children above an id. Fewer than
	// limit means that there are no others. For one parent it returns the lowest children, in order.
	Dependents(parents []int64, above int64, limit int) ([]Dependency, error)
	// Parents returns the dependencies of these children.
	Parents(children []int64) ([]Dependency, error)
	// SomeParents returns a child's lowest parents, in order: up to limit, and with unmet only those that still hold it.
	SomeParents(child int64, unmet bool, limit int) ([]int64, error)

	// Queues returns the named queues, or all in name order if names is nil.
	Queues(names []string) ([]Queue, error)
	// Lanes returns the lanes of the named queues, or of all if queues is nil, with current counts.
	Lanes(queues []string) ([]Lane, error)
	// LanesByID returns lanes by id, with current counts.
	LanesByID(ids []int64) ([]Lane, error)
	// Stocked returns the lanes that have a ready job.
	Stocked() ([]int64, error)
	// Exchanges returns the named exchanges with their bindings, or all in name order if names is nil.
	Exchanges(names []string) ([]Exchange, error)
	// Consumers returns every consumer, oldest first.
	Consumers() ([]Consumer, error)
	// Beats returns the last heartbeat of every consumer.
	Beats() (map[int64]Time, error)
	// Schedules returns the named schedules, or all in name order if names is nil.
	Schedules(names []string) ([]Schedule, error)
	// DueSchedules returns the names of schedules whose next tick has come.
	DueSchedules(limit int) ([]string, error)
	// History returns the samples of some queues between two times, inclusive, each queue's oldest first.
	History(queues []string, from, to Time) ([]Sample, error)

	// Audit describes any records that contradict each other.
	Audit() ([]string, error)
}

// Tx is a write transaction. It reads its own writes. Once a statement has
// failed nothing more is written; its error may surface in a later call.
type Tx interface {
	Reader
	// Alone reports whether no other writer overlaps this transaction.
	Alone() bool
	// Revise tells every process to drop what it has cached.
	Revise() error

	// NewIDs returns ascending numbers that were never returned by a committed transaction.
	NewIDs(count int) ([]int64, error)
	// Insert writes jobs. They are in no state until they are moved to one.
	Insert(jobs []*Job) error
	// Replace rewrites the lane, priority, options and payload of a job that is in no state, and drops its outputs.
	Replace(job *Job) error
	// Move takes each job from one place to its current one and keeps the counts. A job appears once.
	Move(moves []Move) error
	// SaveMarks writes the jobs' marks. A job appears once.
	SaveMarks(jobs []*Job) error
	// Delete removes jobs that are in no state, with their marks, errors, outputs and own dependencies.
	Delete(ids []int64) error
	// Head returns the next ready jobs of a lane that no other transaction has
	// taken. A payload over InlinePayload bytes is left nil.
	Head(lane int64, limit int) ([]*Job, error)
	// Leases returns the leases on these jobs and keeps other transactions off them.
	// It may leave out one that another transaction has locked.
	Leases(ids []int64) ([]Held, error)
	// AddFailures records errors.
	AddFailures(failures []Failure) error
	// SaveOutputs writes outputs. A job and slot appears once.
	SaveOutputs(outputs []Output) error

	// SaveGates writes gates, and removes those that no job holds.
	SaveGates(gates []Gate) error
	// SaveUnique records the job for each unique key. An id of 0 removes the key.
	SaveUnique(owners map[string]int64) error
	// SaveDependencies adds or updates dependencies.
	SaveDependencies(dependencies []Dependency) error

	// SaveQueue adds or updates a queue.
	SaveQueue(queue Queue) error
	// DeleteQueue removes a queue that has no jobs, with its lanes.
	DeleteQueue(name string) error
	// AddLane creates a lane and returns its id.
	AddLane(queue, kind string) (int64, error)
	// AddExchange creates an exchange.
	AddExchange(name string, typ ExchangeType) error
	// DeleteExchange removes an exchange and its bindings.
	DeleteExchange(name string) error
	// Bind adds a binding unless it exists.
	Bind(exchange string, binding Binding) error
	// Unbind removes a binding.
	Unbind(exchange string, binding Binding) error
	// AddConsumer registers a consumer under an id that is higher than any before.
	AddConsumer(consumer Consumer) (int64, error)
	// Beat renews a consumer's heartbeat.
	Beat(consumer int64) error
	// DeleteConsumer removes a consumer.
	DeleteConsumer(id int64) error
	// SaveSchedule adds or updates a schedule.
	SaveSchedule(schedule Schedule) error
	// DeleteSchedule removes a schedule.
	DeleteSchedule(name string) error
	// AddHistory adds samples to those stored, except that a backlog replaces the stored one.
	AddHistory(samples []Sample) error
	// TrimHistory removes samples from before a time, other than all-time totals.
	TrimHistory(before Time) error

	// Commit ends the transaction. A durable commit survives a power cut once a
	// later Sync returns. If it fails, nothing was stored unless the error is
	// ErrOutcomeUnknown.
	Commit(durable bool) error
	// Rollback discards the transaction. It does nothing after Commit.
	Rollback()
}
