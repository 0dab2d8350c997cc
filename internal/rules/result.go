package rules

import (
	"errors"
	"fmt"
	"time"
)

// RejectError is the error that jobs.Reject returns.
type RejectError struct{ Err error }

func (r RejectError) Error() string {
	if r.Err == nil {
		return "rejected"
	}
	return r.Err.Error()
}

func (r RejectError) Unwrap() error { return r.Err }

// SnoozeError is the error that jobs.Snooze returns.
type SnoozeError time.Duration

func (s SnoozeError) Error() string { return fmt.Sprintf("snoozed for %v", time.Duration(s)) }

// OutcomeOf reads what a handler returned.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Outcome{Event: Succeeded}
	}
	if snooze, ok := errors.AsType[SnoozeError](err); ok {
		return Outcome{Event: Snoozed, Delay: time.Duration(snooze)}
	}
	outcome := Outcome{Event: Failed, Error: CleanError(err.Error())}
	if _, ok := errors.AsType[RejectError](err); ok {
		outcome.Event = Rejected
	}
	return outcome
}
