package rules

import (
	"time"

	"github.com/warren-queue/warren/store"
)

// A rate spaces starts evenly. Timers are too coarse for that above some
// hundreds a second, so starts that fall within this time may go together.
const rateSlack = 10 * time.Millisecond

// Pace asks to start one job under a rate that is spent up to pacedTo. If the
// job may start, next is the new pacedTo; otherwise it is when to ask again.
func Pace(rate int, period time.Duration, pacedTo, now store.Time) (ok bool, next store.Time) {
	interval := store.Time((period.Microseconds() + int64(rate) - 1) / int64(rate))
	interval = max(interval, 1)
	burst := max(1, store.Time(rateSlack.Microseconds())/interval) * interval
	if pacedTo > now+burst+interval {
		pacedTo = now + burst // the clock went back or the rate went up, and the stored time would stall the queue
	}
	if from := max(pacedTo, now); from+interval <= now+burst {
		return true, from + interval
	}
	return false, pacedTo + interval - burst
}
