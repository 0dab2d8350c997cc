package jobs

import (
	"errors"
	"time"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// Errors to tell apart with errors.Is.
var (
	// ErrInvalid means that an argument is malformed or over a limit.
	ErrInvalid = rules.ErrInvalid
	// ErrNotFound means that a job, queue, exchange, binding or schedule does not exist.
	ErrNotFound = engine.ErrNotFound
	// ErrConflict means that the change does not fit what is stored, such as retrying a running job.
	ErrConflict = engine.ErrConflict
	// ErrQueueFull means that the enqueue would pass the queue's MaxLength.
	ErrQueueFull = engine.ErrQueueFull
	// ErrUnroutable means that a published job matched no binding.
	ErrUnroutable = engine.ErrUnroutable
	// ErrOutcomeUnknown means that the change may or may not have been stored.
	// A unique key makes it safe to enqueue again.
	ErrOutcomeUnknown = store.ErrOutcomeUnknown
	// ErrBusy means that something other than Warren held the database for too long.
	ErrBusy = store.ErrBusy
	// ErrCancelled is the cause with which a cancelled job's context ends, and what Result returns for one.
	ErrCancelled = engine.ErrCancelled
	// ErrDead is what Result returns for a job that died.
	ErrDead = errors.New("the job is dead")
)

// The limits on input. Sizes are in bytes.
const (
	MaxPayload  = rules.MaxPayload  // 16 MiB
	MaxResult   = rules.MaxOutput   // 1 MiB, and the same for a checkpoint
	MaxHeaders  = rules.MaxHeaders  // 64 KiB of names and values
	MaxName     = rules.MaxName     // 255, for every name, key and pattern
	MaxError    = rules.MaxError    // 8 KiB; longer error text is cut
	MaxPriority = rules.MaxPriority // 32,767, above or below zero
	MaxParents  = rules.MaxParents  // 250,000 for a job, and four times that in one call
	MaxBindings = rules.MaxBindings // 10,000 for an exchange
)

// Reject wraps a handler's error so that the job is dead at once, whatever attempts it has left.
func Reject(err error) error { return rules.RejectError{Err: err} }

// Snooze returns a handler's error that runs the job again after d, without spending an attempt.
func Snooze(d time.Duration) error { return rules.SnoozeError(d) }
