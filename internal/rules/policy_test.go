package rules_test

import (
	"math"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

func TestPolicyComesFromJobThenQueueThenKind(t *testing.T) {
	type policy = store.Policy
	for _, c := range []struct{ job, queue, kind, want policy }{
		{want: policy{Attempts: 20, Backoff: time.Second, MaxBackoff: time.Hour}},
		{policy{Attempts: 1}, policy{Attempts: 2, Backoff: 2}, policy{Attempts: 3, Backoff: 3, Timeout: 3}, policy{Attempts: 1, Backoff: 2, MaxBackoff: time.Hour, Timeout: 3}},
		{kind: policy{Backoff: 5 * time.Hour}, want: policy{Attempts: 20, Backoff: 5 * time.Hour, MaxBackoff: 5 * time.Hour}},
	} {
		if got := rules.PolicyFor(c.job, c.queue, c.kind); got != c.want {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	const s, longest = time.Second, time.Duration(math.MaxInt64)
	for _, c := range []struct {
		first, limit        time.Duration
		attempt             int
		calm, mostJittering time.Duration
	}{
		{s, time.Hour, 1, s, s + s/4},
		{s, time.Hour, 3, 4 * s, 5 * s},
		{s, time.Hour, 12, 2048 * s, 2560 * s},
		{s, time.Hour, 13, time.Hour, 45 * time.Minute},
		{s, time.Hour, 64, time.Hour, 45 * time.Minute},
		{s, time.Hour, 310, time.Hour, 45 * time.Minute},
		{s, time.Hour, 10_000, time.Hour, 45 * time.Minute},
		{s, time.Hour, math.MaxInt, time.Hour, 45 * time.Minute},
		{s, 9 * s, 4, 8 * s, 9 * s},
		{s, s, 5, s, s},
		{time.Hour, s, 1, s, s},
		{1, longest, 10_000, longest, longest - 1<<61},
		{longest, longest, 2, longest, longest},
	} {
		policy := store.Policy{Backoff: c.first, MaxBackoff: c.limit}
		if calm, most := rules.Backoff(policy, c.attempt, 0), rules.Backoff(policy, c.attempt, 1); calm != c.calm || most != c.mostJittering {
			t.Errorf("%+v gave %v and %v", c, calm, most)
		}
	}
}

func TestTimeToLiveStartsWhenAJobIsFirstDue(t *testing.T) {
	for _, c := range []struct {
		marks store.Marks
		ttl   time.Duration
		now   store.Time
		want  bool
	}{
		{now: store.Never},
		{ttl: time.Millisecond, now: 1100},
		{ttl: time.Millisecond, now: 1101, want: true},
		{ttl: time.Millisecond, now: 1101, marks: store.Marks{FirstDue: 500}},
		{ttl: time.Millisecond, now: 1101, marks: store.Marks{Due: 500}, want: true},
	} {
		if got := rules.Expired(&store.Job{Created: 100, Marks: c.marks}, c.ttl, c.now); got != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func TestSuspectIsAJobThatAnotherLossWouldCondemn(t *testing.T) {
	for lost, want := range [][2]bool{{false, false}, {false, true}, {true, true}} {
		marks := store.Marks{Lost: lost}
		if got := [2]bool{rules.Suspect(marks, false), rules.Suspect(marks, true)}; got != want {
			t.Errorf("%d lost leases gave %v", lost, got)
		}
	}
}
