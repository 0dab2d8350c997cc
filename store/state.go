package store

import (
	"fmt"
	"slices"
	"strings"
)

// State is where a job is in its life. The numbers are part of the stored format.
type State uint8

// The states of a job. The zero State is no state.
const (
	Scheduled State = iota + 1 // delayed, or waiting to retry
	Blocked                    // behind an order key, a per-key limit or a dependency
	Ready                      // can be claimed
	Running                    // leased to a worker
	Done                       // succeeded
	Dead                       // failed for good
	Cancelled                  // stopped by request
)

var stateNames = [...]string{"", "scheduled", "blocked", "ready", "running", "done", "dead", "cancelled"}

// States returns every state, in the order of a job's life.
func States() []State { return []State{Scheduled, Blocked, Ready, Running, Done, Dead, Cancelled} }

// String returns the state's name in lower case.
func (s State) String() string {
	if int(s) >= len(stateNames) {
		return fmt.Sprintf("state %d", s)
	}
	return stateNames[s]
}

// Waiting reports whether the state is scheduled, blocked or ready.
func (s State) Waiting() bool { return s >= Scheduled && s <= Ready }

// Finished reports whether the state is done, dead or cancelled.
func (s State) Finished() bool { return s >= Done }

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name. The empty string is the zero State.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames[:], strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown state %q: use one of %s", text, strings.Join(stateNames[1:], ", "))
	}
	*s = State(i)
	return nil
}

// Counts is a number of jobs for each state; index it with a State.
type Counts [Cancelled + 1]int64

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	for state, n := range other {
		c[state] += n
	}
}

// Waiting is the number of jobs that are scheduled, blocked or ready.
func (c Counts) Waiting() int64 { return c[Scheduled] + c[Blocked] + c[Ready] }

// Total is the number of jobs in all states.
func (c Counts) Total() int64 { return c.Waiting() + c[Running] + c[Done] + c[Dead] + c[Cancelled] }
