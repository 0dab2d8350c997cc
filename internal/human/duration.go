// Package human reads and writes durations, times and counts as people type
// them, and makes other people's text safe to show on a terminal.
package human

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	durationTerm = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([a-zµμ]+)`)

	units = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day, "w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// ParseDuration reads a duration that is not negative, such as "90s", "1h30m",
// "2d" or "3 weeks". A day is 24 hours. Only "0" needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	switch {
	case rest == "0":
		return 0, nil
	case strings.HasPrefix(rest, "-"):
		return 0, fmt.Errorf("the duration %.64q cannot be negative", text)
	}
	var total time.Duration
	for {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || units[term[2]] == 0 {
			return 0, fmt.Errorf("%.64q is not a duration: give a number and a unit, such as 500ms, 90s, 5m, 1h30m or 2d", text)
		}
		d, ok := scale(term[1], units[term[2]])
		if total += d; !ok || total < 0 {
			return 0, fmt.Errorf("the duration %.64q is too long: the most is 292 years", text)
		}
		if rest = rest[len(term[0]):]; rest == "" {
			return total, nil
		}
	}
}

// scale multiplies a decimal number by a unit, keeping the whole part exact.
func scale(number string, unit time.Duration) (time.Duration, bool) {
	whole, fraction, _ := strings.Cut(number, ".")
	n, err := strconv.ParseInt("0"+whole, 10, 64)
	part, _ := strconv.ParseFloat("0."+fraction, 64) // it is all digits
	d := time.Duration(n)*unit + time.Duration(math.Round(part*float64(unit)))
	return d, err == nil && n <= math.MaxInt64/int64(unit) && d >= 0
}

// Duration prints d exactly, in the form that ParseDuration reads: "2d", "1h30m", "1.5s".
func Duration(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var text strings.Builder
	for _, name := range []string{"d", "h", "m"} {
		if unit := units[name]; d >= unit {
			fmt.Fprint(&text, int64(d/unit), name)
			d %= unit
		}
	}
	if d > 0 {
		text.WriteString(d.String())
	}
	return text.String()
}

// Roughly prints d to its two largest units at most: "2d3h", "5m10s", "12s", "40ms".
func Roughly(d time.Duration) string {
	switch d = d.Abs(); {
	case d >= 10*day:
		return Duration(d.Truncate(day))
	case d >= day:
		return Duration(d.Truncate(time.Hour))
	case d >= time.Hour:
		return Duration(d.Truncate(time.Minute))
	case d >= time.Second:
		return Duration(d.Truncate(time.Second))
	}
	return Duration(d.Truncate(time.Millisecond))
}
