package rules_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

func TestJudge(t *testing.T) {
	const now, second = store.Time(100), store.Time(1e6)
	last, cancelled := store.Lease{Last: true}, store.Lease{Cancelled: true}
	for name, c := range map[string]struct {
		event            rules.Event
		delay            time.Duration
		lease            store.Lease
		onlyOnce         bool
		state            store.State
		spent, lost      int
		due              store.Time
		recorded         string
		neverEvenStarted bool
	}{
		"failed":               {event: rules.Failed, state: store.Ready, spent: 1, due: now + second, recorded: "boom"},
		"failed for good":      {event: rules.Failed, lease: last, state: store.Dead, spent: 1, recorded: "boom"},
		"failed as cancelled":  {event: rules.Failed, lease: cancelled, state: store.Cancelled, spent: 1, recorded: "boom"},
		"requeued":             {event: rules.Requeued, state: store.Ready, spent: 1, recorded: "boom"},
		"requeued for later":   {event: rules.Requeued, delay: 3 * time.Second, state: store.Ready, spent: 1, due: now + 3*second, recorded: "boom"},
		"requeued too often":   {event: rules.Requeued, lease: last, state: store.Dead, spent: 1, recorded: "boom"},
		"rejected":             {event: rules.Rejected, state: store.Dead, spent: 1, recorded: "boom"},
		"snoozed":              {event: rules.Snoozed, delay: time.Second, lease: last, state: store.Ready, due: now + second},
		"snoozed into history": {event: rules.Snoozed, delay: -time.Second, state: store.Ready},
		"snoozed as cancelled": {event: rules.Snoozed, delay: time.Second, lease: cancelled, state: store.Cancelled},
		"returned":             {event: rules.Returned, lease: last, onlyOnce: true, state: store.Ready, neverEvenStarted: true},
		"interrupted":          {event: rules.Interrupted, lease: last, state: store.Ready},
		"interrupted its once": {event: rules.Interrupted, lease: last, onlyOnce: true, state: store.Dead, spent: 1, recorded: rules.InterruptedOnce},
		"lost":                 {event: rules.Lost, state: store.Ready, spent: 1, lost: 1, recorded: rules.LostLease},
		"lost for good":        {event: rules.Lost, lease: last, state: store.Dead, spent: 1, lost: 1, recorded: rules.LostLease},
	} {
		policy := rules.DefaultPolicy
		if c.onlyOnce {
			policy.Attempts = 1
		}
		got := rules.Judge(&store.Job{Place: store.Place{Lease: c.lease}}, rules.Outcome{Event: c.event, Error: "boom", Delay: c.delay}, policy, now, 0)
		want := rules.Verdict{State: c.state, Error: c.recorded, Marks: store.Marks{Spent: c.spent, Lost: c.lost, Due: c.due, Redelivered: !c.neverEvenStarted}}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestOutcomeOfAHandlersError(t *testing.T) {
	boom := errors.New("boom")
	for err, want := range map[error]rules.Outcome{
		nil:                 {Event: rules.Succeeded},
		boom:                {Event: rules.Failed, Error: "boom"},
		rules.RejectError{}: {Event: rules.Rejected, Error: "rejected"},
		fmt.Errorf("pay: %w", rules.RejectError{Err: boom}): {Event: rules.Rejected, Error: "pay: boom"},
		fmt.Errorf("pay: %w", rules.SnoozeError(5)):         {Event: rules.Snoozed, Delay: 5},
	} {
		if got := rules.OutcomeOf(err); got != want {
			t.Errorf("%v gave %+v, want %+v", err, got, want)
		}
	}
}

func TestOnlyAPlainJobWithAttemptsLeftIsRepeatable(t *testing.T) {
	if !rules.Repeatable(&store.Job{Options: store.NoOptions}) {
		t.Error("a plain job is not repeatable")
	}
	for _, job := range []store.Job{
		{Options: store.NoOptions, Place: store.Place{Lease: store.Lease{Last: true}}},
		{Options: &store.Options{UniqueKey: "k"}}, {Options: &store.Options{OrderKey: "k"}},
		{Options: &store.Options{LimitKey: "k"}}, {Options: &store.Options{Dependent: true}},
	} {
		if rules.Repeatable(&job) {
			t.Errorf("a job with %+v and %+v is repeatable", job.Options, job.Lease)
		}
	}
}
