package rules

import "time"

// A clock that goes back by more than this was wrong, and is not merely repeating itself.
const clockCorrection = 3 * time.Hour

// Rewind returns when a schedule that is stored as due at due should fire, in case
// the clock has since gone back. An interval carries on from now. Times of day
// are waited for, so that none fires twice, unless the clock was far out.
func (c Cron) Rewind(due, now time.Time) time.Time {
	margin := clockCorrection
	if c.every > 0 {
		margin = onTime
	}
	if due.After(c.Next(now.Add(margin))) {
		return c.Next(now)
	}
	return due
}
