package rules_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

func TestPaceNeverExceedsItsRateAndComesClose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		rate   int
		period time.Duration
	}{{1, time.Hour}, {3, time.Second}, {7, time.Minute}, {100, time.Second}, {5000, time.Second}, {50_000, time.Second}, {300_000, time.Second}, {40, 100 * time.Millisecond}} {
		for _, pausing := range []bool{false, true} {
			var starts []store.Time
			var pacedTo store.Time
			for now := store.Time(1e15); len(starts) <= 3*c.rate; {
				ok, next := rules.Pace(c.rate, c.period, pacedTo, now)
				switch {
				case ok:
					starts, pacedTo = append(starts, now), next
				case next <= now:
					t.Fatalf("%+v: told to ask again at once", c)
				case pausing && random.IntN(c.rate) == 0:
					now = next.Add(time.Duration(random.Int64N(int64(c.period))))
				default:
					now = next
				}
			}
			for i, start := range starts[c.rate:] {
				span := start.Sub(starts[i])
				rounding := time.Duration(c.rate) * time.Microsecond // times are whole microseconds
				if span < c.period || !pausing && span > c.period+c.period/15+rounding {
					t.Fatalf("%+v: a period's worth of starts took %v", c, span)
				}
			}
		}
	}
}

func TestPaceAtTheExtremes(t *testing.T) {
	const now = store.Time(1e15)
	for name, c := range map[string]struct {
		rate    int
		period  time.Duration
		pacedTo store.Time
	}{
		"the highest rate":    {math.MaxInt, 1, now},
		"the longest period":  {1, math.MaxInt64, 0},
		"both":                {math.MaxInt, math.MaxInt64, 0},
		"the clock went back": {10, time.Second, now.Add(time.Hour)},
	} {
		if ok, next := rules.Pace(c.rate, c.period, c.pacedTo, now); !ok || next <= now {
			t.Errorf("%s: got %v and %d", name, ok, next-now)
		}
	}
}
