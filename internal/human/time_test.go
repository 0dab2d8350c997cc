package human

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

// noonInNewYork is the day before its clocks go forward.
func noonInNewYork(t testing.TB) time.Time {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2027, 3, 13, 12, 0, 0, 0, zone)
}

func TestParseTime(t *testing.T) {
	now := noonInNewYork(t)
	for text, want := range map[string]string{
		"now":                        "2027-03-13T12:00:00-05:00",
		"2027-03-01":                 "2027-03-01T00:00:00-05:00",
		"2027-03-01 9:00":            "2027-03-01T09:00:00-05:00",
		"2027-03-01 09:00 UTC":       "2027-03-01T09:00:00Z",
		"2027-03-01T09:00:01.5+0530": "2027-03-01T09:00:01.5+05:30",
		"13:00":                      "2027-03-13T13:00:00-05:00",
		"11:00":                      "2027-03-14T11:00:00-04:00",
		"Tomorrow 12:00":             "2027-03-14T12:00:00-04:00",
		"2027-11-07 01:30":           "2027-11-07T01:30:00-04:00",
		"9999-12-31T23:59:59Z":       "9999-12-31T23:59:59Z",
	} {
		if got, err := ParseTime(text, now); err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("ParseTime(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a time", "01/02/2027": "not a time", "2027-02-30": "not a time", "25:00": "not a time", "now 09:00": "not a time",
		"1800000000": "not a time", "09:00+99": "not a time", "2027-03-14 02:30": "clocks skip",
	} {
		if _, err := ParseTime(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseTime(%q) fails with %v, want %q", text, err, want)
		}
	}
}

func TestRelative(t *testing.T) {
	now := noonInNewYork(t)
	for want, at := range map[string]time.Time{
		"5m10s ago": now.Add(-310 * time.Second), "in 2d3h": now.Add(51 * time.Hour), "in 1000 years": now.AddDate(1000, 1, 0),
	} {
		if got := Relative(at, now); got != want {
			t.Errorf("Relative(%v) = %q, want %q", at, got, want)
		}
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2027-03-01 09:00", "2027-11-07T01:30:00-05:00", "tomorrow 9:00 utc", "23:59:59.999", "0000-01-01"} {
		f.Add(seed)
	}
	now := noonInNewYork(f)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTime(text, now)
		if standard, standardErr := time.Parse(time.RFC3339, text); standardErr == nil && !strings.Contains(text, ",") && !got.Equal(standard) {
			t.Errorf("%q is %v (%v), and to package time %v", text, got, err, standard)
		}
		if err != nil || got.UTC().Year() < 0 || got.UTC().Year() > 9999 {
			return
		}
		if again, err := ParseTime(got.UTC().Format(time.RFC3339Nano), now); err != nil || !again.Equal(got) {
			t.Errorf("%q is %v, which reads back as %v (%v)", text, got, again, err)
		}
	})
}
