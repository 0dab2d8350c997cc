package jobs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// An Option sets something about a job: for every job of a kind when given to
// Define, or for the jobs of one call. Keys apply within a queue.
type Option func(*settings)

type settings struct {
	queue           string
	priority        int
	delay           time.Duration
	at              time.Time
	stored          store.Options
	uniqueByPayload bool
	uniqueWhileKept bool
	after           []int64
	afterSteps      []Step
	allowUnrouted   bool
	tx              any
	err             error
}

func (s settings) with(options []Option) settings {
	if len(options) == 0 {
		return s
	}
	changed := s
	changed.stored.Headers = maps.Clone(s.stored.Headers)
	changed.after, changed.afterSteps = slices.Clip(s.after), slices.Clip(s.afterSteps)
	for _, option := range options {
		if option == nil {
			changed.check(rules.Invalid("an option is nil"))
			continue
		}
		option(&changed)
	}
	return changed
}

func (s *settings) check(err error) { s.err = cmp.Or(s.err, err) }

// Queue names the queue. The default is the kind's name. A queue needs no declaring.
func Queue(name string) Option {
	return func(s *settings) { s.queue = name; s.check(rules.CheckName("queue name", name)) }
}

// Priority puts the job ahead of those in its queue with a lower one. The default is 0.
func Priority(priority int) Option {
	return func(s *settings) { s.priority = priority; s.check(rules.CheckPriority(priority)) }
}

// In delays the job by d.
func In(d time.Duration) Option {
	return func(s *settings) { s.delay, s.at = d, time.Time{}; s.check(rules.NotNegative("the delay", d)) }
}

// At delays the job until t. A time in the past means now.
func At(t time.Time) Option {
	return func(s *settings) { s.delay, s.at = 0, t; s.check(rules.CheckTime("run time", t)) }
}

// Attempts sets the most times that the job is started. The default is 20.
// With 1 it never starts twice: if it is interrupted, it is dead.
func Attempts(n int) Option {
	return func(s *settings) {
		if s.stored.Attempts = n; n < 1 {
			s.check(rules.Invalid("attempts is %d, and must be at least 1", n))
		}
	}
}

// Backoff sets the wait before the first retry, which doubles for each later one. The default is 1 s.
func Backoff(d time.Duration) Option {
	// Zero would mean "not set", so the shortest wait stands for none.
	return func(s *settings) { s.stored.Backoff = cmp.Or(d, 1); s.check(rules.NotNegative("backoff", d)) }
}

// MaxBackoff sets where the doubling stops. The default is 1 h, or Backoff if that is longer.
func MaxBackoff(d time.Duration) Option {
	return func(s *settings) { s.stored.MaxBackoff = d; s.check(rules.NotNegative("the longest backoff", d)) }
}

// Timeout ends the handler's context after d, failing the attempt. By default there is none.
func Timeout(d time.Duration) Option {
	return func(s *settings) { s.stored.Timeout = d; s.check(rules.NotNegative("timeout", d)) }
}

// Header adds a text header.
func Header(name, value string) Option {
	return func(s *settings) {
		if s.stored.Headers == nil {
			s.stored.Headers = map[string]string{}
		}
		s.stored.Headers[name] = value
	}
}

// Unique enqueues nothing while an unfinished job has the same key. The receipt
// then has that job's id, and Duplicate set.
func Unique(key string) Option {
	return func(s *settings) {
		s.stored.UniqueKey, s.uniqueByPayload = key, false
		s.check(rules.CheckName("unique key", key))
	}
}

// UniqueByPayload is Unique with a key made from the kind and the payload's bytes.
func UniqueByPayload() Option { return func(s *settings) { s.uniqueByPayload = true } }

// UniqueWhileKept counts a done job as a duplicate too, until retention removes
// it. Enqueueing a half-finished list again then adds only what is missing.
// Without Unique it implies UniqueByPayload.
func UniqueWhileKept() Option { return func(s *settings) { s.uniqueWhileKept = true } }

// Debounce runs the job after d, unless it is enqueued again before it starts:
// then the waiting job takes the new payload and waits d anew. If the job is
// running, a successor waits for it. Without Unique it implies UniqueByPayload.
func Debounce(d time.Duration) Option {
	return func(s *settings) { s.stored.Debounced = true; In(d)(s) }
}

// OrderKey runs the jobs that share key one at a time, in the order of
// enqueueing, retries included. A job that dies lets the next one run.
func OrderKey(key string) Option {
	return func(s *settings) { s.stored.OrderKey = key; s.check(rules.CheckName("order key", key)) }
}

// LimitKey counts the job, with the others that share key, against the queue's KeyConcurrency.
func LimitKey(key string) Option {
	return func(s *settings) { s.stored.LimitKey = key; s.check(rules.CheckName("limit key", key)) }
}

// After blocks the job until the jobs with these ids are done. While one is
// dead it stays blocked; if one is cancelled or deleted, it is cancelled.
func After(ids ...int64) Option { return func(s *settings) { s.after = append(s.after, ids...) } }

// AfterSteps is After for jobs that were added earlier to the same Batch.
func AfterSteps(steps ...Step) Option {
	return func(s *settings) { s.afterSteps = append(s.afterSteps, steps...) }
}

// AnyOutcome lets the job run once its parents have finished, however they ended.
func AnyOutcome() Option { return func(s *settings) { s.stored.AnyOutcome = true } }

// AllowUnrouted lets a publish that matches no binding succeed, with no receipts.
func AllowUnrouted() Option { return func(s *settings) { s.allowUnrouted = true } }

// InTx enqueues inside the application's transaction on the same database: a
// *sql.Tx, or on PostgreSQL also a pgx.Tx. The job exists if that commits, and
// workers then wake with no further call.
func InTx(tx any) Option {
	return func(s *settings) {
		if s.tx = tx; tx == nil {
			s.check(rules.Invalid("the transaction is nil"))
		}
	}
}
