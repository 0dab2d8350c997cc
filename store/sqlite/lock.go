package sqlite

import (
	"context"
	"time"

	lib "modernc.org/sqlite/lib"
)

const (
	// lockPoll is how often a waiting writer tries again. SQLite's own waiting
	// slows to 100 ms, at which it would seldom find a busy queue's short gaps.
	lockPoll = 100 * time.Microsecond
	// A writer that has been busy for a streak leaves a gap that a poll cannot miss.
	streak, gap = 50 * time.Millisecond, 3 * lockPoll
	// lockPatience bounds the waits that no engine retries.
	lockPatience = 30 * time.Second
)

// whileBusy calls try until it gets the lock, patience runs out or ctx ends.
func whileBusy(ctx context.Context, patience time.Duration, try func() error) error {
	var start time.Time
	for {
		err := try()
		if code(err) != lib.SQLITE_BUSY {
			return err
		}
		if start.IsZero() {
			start = time.Now()
		}
		waited := time.Since(start)
		if waited > patience {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		nap(min(max(lockPoll, waited/500), 20*time.Millisecond))
	}
}
