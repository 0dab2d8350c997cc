package rules_test

import (
	"testing"
	"time"

	"github.com/warren-queue/warren/internal/rules"
)

func TestRewindAfterTheClockGoesBack(t *testing.T) {
	now := time.Date(2027, 1, 10, 8, 50, 0, 0, time.UTC)
	const day = 24 * time.Hour
	for _, c := range []struct {
		name, spec string
		due, want  time.Duration
	}{
		{"the clock is right", "0 9 * * *", 10 * time.Minute, 10 * time.Minute},
		{"a missed tick stays due", "@every 1h", -day, -day},
		{"nine o'clock has fired already", "0 9 * * *", day + 10*time.Minute, day + 10*time.Minute},
		{"the clock was a year ahead", "0 9 * * *", 365*day + 10*time.Minute, 10 * time.Minute},
		{"an interval keeps its phase", "@every 1h", time.Hour, time.Hour},
		{"an interval carries on", "@every 10s", 10 * time.Minute, 10 * time.Second},
	} {
		cron, err := rules.ParseCron(c.spec, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := cron.Rewind(now.Add(c.due), now).Sub(now); got != c.want {
			t.Errorf("%s: due in %v, want %v", c.name, got, c.want)
		}
	}
}
