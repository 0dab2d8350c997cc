package rules_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/warren-queue/warren/internal/rules"
)

func mustParse(t *testing.T, spec, zone string) rules.Cron {
	t.Helper()
	cron, err := rules.ParseCron(spec, zone)
	if err != nil {
		t.Fatal(err)
	}
	return cron
}

const minutes = "2006-01-02T15:04Z07:00"

func TestCronTimes(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct{ name, spec, zone, times string }{ // the first time is where the search starts
		{"UTC by default", "0 9 * * *", "", "2027-01-01T09:00Z 2027-01-02T09:00Z"},
		{"a zone in the spec", "CRON_TZ=Asia/Kathmandu @daily", "", "2027-01-01T00:00Z 2027-01-02T00:00+05:45"},
		{"an interval", "@every 90m", "", "2027-01-01T00:07Z 2027-01-01T01:37Z"},
		{"seconds first", "0 */20 3 * * *", "", "2027-01-01T03:30Z 2027-01-01T03:40Z 2027-01-02T03:00Z"},
		{"Sunday as 7", "0 0 * * 7", "", "2027-01-01T00:00Z 2027-01-03T00:00Z 2027-01-10T00:00Z"},
		{"a range to 7", "0 0 * * 3,6-7", "", "2027-01-01T00:00Z 2027-01-02T00:00Z 2027-01-03T00:00Z 2027-01-06T00:00Z"},
		{"a stepped range to Sunday", "0 0 * * FRI-SUN/2", "", "2027-01-01T00:00Z 2027-01-03T00:00Z 2027-01-08T00:00Z"},
		{"day of month or of week", "0 0 5 * mon", "", "2027-01-01T00:00Z 2027-01-04T00:00Z 2027-01-05T00:00Z"},
		{"eight years without a leap day", "0 0 29 2 *", "", "2096-03-01T00:00Z 2104-02-29T00:00Z"},
		{"a skipped time", "30 2 * * *", newYork, "2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"several skipped times", "0,30 2,3 * * *", newYork, "2027-03-14T00:00-05:00 2027-03-14T03:00-04:00 2027-03-14T03:30-04:00"},
		{"a repeated time", "30 1 * * *", newYork, "2027-11-06T01:30-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"from inside the repeat", "30 1 * * *", newYork, "2027-11-07T01:10-05:00 2027-11-08T01:30-05:00"},
		{"hourly in spring", "30 * * * *", newYork, "2027-03-14T00:30-05:00 2027-03-14T01:30-05:00 2027-03-14T03:30-04:00"},
		{"hourly in autumn", "@hourly", newYork, "2027-11-07T00:00-04:00 2027-11-07T01:00-04:00 2027-11-07T01:00-05:00 2027-11-07T02:00-05:00"},
		{"a skipped midnight", "0 9 * * 6", "America/Santiago", "2027-08-28T09:00-04:00 2027-09-04T09:00-04:00 2027-09-11T09:00-03:00"},
		{"due at a skipped midnight", "@daily", "America/Santiago", "2027-09-04T00:00-04:00 2027-09-05T01:00-03:00 2027-09-06T00:00-03:00"},
		{"a change of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T02:15+10:30 2027-10-03T02:30+11:00"},
		{"a skipped day", "0 12 * * *", "Pacific/Apia", "2011-12-29T12:00-10:00 2011-12-31T00:00+14:00 2011-12-31T12:00+14:00"},
		{"the end of a far leap year", "0 12 * * *", newYork, "2040-12-30T12:00-05:00 2040-12-31T12:00-05:00 2041-01-01T12:00-05:00"},
	} {
		cron, times := mustParse(t, c.spec, c.zone), strings.Fields(c.times)
		at, err := time.Parse(minutes, times[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range times[1:] {
			if at = cron.Next(at); at.Format(minutes) != want {
				t.Errorf("%s: got %s, want %s", c.name, at.Format(minutes), want)
			}
		}
	}
}

var badSpecs = []struct{ spec, zone, cause string }{
	{"", "", "empty"},
	{" ", "", "no times"},
	{"TZ=UTC", "", "no times"},
	{"TZ=UTC TZ=UTC", "", "no times"},
	{"TZ=UTC @daily", "Europe/Paris", "other than"},
	{"@daily", "Mars/Olympus", "unknown time zone"},
	{"@daily", "Local", "unknown time zone"},
	{"0 0 30 2 *", "", "never fires"},
	{", * * * *", "", "never fires"},
	{"* * * *", "", "not valid"},
	{"60 * * * *", "", "not valid"},
	{"* * * * 8", "", "not valid"},
	{"*/0 * * * *", "", "not valid"},
	{"@reboot", "", "not valid"},
	{"@every 500ms", "", "at least 1s"},
	{"@every -1h", "", "at least 1s"},
	{"@\x1b[2J", "", "not valid"},
	{strings.Repeat("1,", 200) + "1 * * * *", "", "over the limit"},
}

func TestBadCronIsRefused(t *testing.T) {
	for _, c := range badSpecs {
		if _, err := rules.ParseCron(c.spec, c.zone); !errors.Is(err, rules.ErrInvalid) || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%q in %q gave %q, want %q", c.spec, c.zone, err, c.cause)
		}
	}
}

func TestTicksDueAtOnce(t *testing.T) {
	due := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	const decade = 87_600 * time.Hour
	for _, c := range []struct {
		name, spec    string
		late          time.Duration
		catchUp, jobs int
		next          time.Duration
	}{
		{"on time", "@hourly", 0, 0, 1, time.Hour},
		{"a little late", "@hourly", time.Minute, 0, 1, time.Hour},
		{"missed and dropped", "@hourly", 2 * time.Minute, 0, 0, time.Hour},
		{"missed and made up", "@hourly", 2 * time.Minute, 5, 1, time.Hour},
		{"fewer than the limit", "@hourly", 2 * time.Hour, 5, 3, 3 * time.Hour},
		{"one over the limit", "@hourly", 5 * time.Hour, 5, 5, 6 * time.Hour},
		{"too many to count", "* * * * * *", decade, 1000, 1000, decade + time.Second},
		{"an interval keeps its phase", "@every 7s", 100 * time.Second, 1, 1, 105 * time.Second},
	} {
		if jobs, next := mustParse(t, c.spec, "").Ticks(due, due.Add(c.late), c.catchUp); jobs != c.jobs || next.Sub(due) != c.next {
			t.Errorf("%s: %d jobs and next after %v, want %d and %v", c.name, jobs, next.Sub(due), c.jobs, c.next)
		}
	}
}

// FuzzCron checks that any schedule is refused or moves forward, and that where a search starts never changes what it finds.
func FuzzCron(f *testing.F) {
	for _, c := range badSpecs {
		f.Add(c.spec, uint8(0), uint32(0))
	}
	zones := []string{"", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "Antarctica/Troll"}
	for i, spec := range []string{"@every 90s", "30 1,2 * * *", "0 0 * * 5-7", "*/20 * * * *", "0 0 29 2 *", "1 2 3 4-9/2 jan,OCT ?", "@hourly"} {
		f.Add(spec, uint8(i), uint32(1825559000))
	}
	f.Fuzz(func(t *testing.T, spec string, zone uint8, seconds uint32) {
		cron, err := rules.ParseCron(spec, zones[int(zone)%len(zones)])
		if err != nil {
			if !errors.Is(err, rules.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		from := time.Unix(int64(seconds), 0)
		if _, change := cron.Next(from).ZoneBounds(); zone >= 128 && !change.IsZero() {
			from = change.Add(-time.Duration(seconds%7200) * time.Second)
		}
		for range 4 {
			next := cron.Next(from)
			if !next.After(from) {
				t.Fatalf("after %v comes %v", from, next)
			}
			for _, later := range []time.Time{from.Add(next.Sub(from) / 2), next.Add(-time.Microsecond)} {
				if got := cron.Next(later); !got.Equal(next) && !strings.Contains(spec, "@every") {
					t.Fatalf("after %v comes %v, but after %v comes %v", from, next, later, got)
				}
			}
			from = next
		}
	})
}
