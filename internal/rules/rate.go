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
// No span of one period ever holds more than rate starts.
func Pace(rate int, period time.Duration, pacedTo, now store.Time) (ok bool, next store.Time) {
	n, span := store.Time(rate), store.Time((period-1)/time.Microsecond+1)
	together := max(1, min(store.Time(rateSlack.Microseconds())/((span-1)/n+1), n/20))
	interval := (span-1)/(n-together+1) + 1 // those that go together come out of the period's allowance
	burst := together * interval
	if pacedTo > (now + burst).Add(time.Second) {
		pacedTo = now // the clock went back, and the stored time would stall the queue for as long
	}
	if from := max(pacedTo, now); from+interval <= now+burst {
		return true, from + interval
	}
	return false, pacedTo + interval - burst
}
