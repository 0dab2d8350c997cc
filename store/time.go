package store

import (
	"math"
	"time"
)

// Time is microseconds since the Unix epoch. Zero means "not set".
type Time int64

// Never is later than every real time.
const Never Time = math.MaxInt64

// TimeOf converts a time; the zero time becomes zero.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMicro())
}

// Time converts back; zero becomes the zero time.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(t))
}

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// Sub returns t-u, or the longest duration if that is too long to hold.
func (t Time) Sub(u Time) time.Duration {
	const longest = math.MaxInt64 / 1000
	return time.Duration(max(-longest, min(longest, t-u))) * time.Microsecond
}
