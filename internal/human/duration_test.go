package human

import (
	"strings"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, " 1 hour 30 min ": 90 * time.Minute, "2d": 48 * time.Hour,
		"1.5d": 36 * time.Hour, ".5s": 500 * time.Millisecond, "3 weeks": 21 * day, "9007199254740993ns": 9007199254740993,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a duration", "5": "not a duration", "1h30": "not a duration", "1M": "not a duration", "1,5h": "not a duration", "2 months": "not a duration",
		"-1s": "negative", "106752d": "too long", "99999999999999999999s": "too long", "100000d100000d": "too long",
	} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q) fails with %v, want %q", text, err, want)
		}
	}
}

func TestRoughly(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 40_500 * time.Microsecond: "40ms", 310_900 * time.Millisecond: "5m10s", 51*time.Hour + time.Minute: "2d3h", 11*day + time.Hour: "11d",
	} {
		if got := Roughly(d); got != want {
			t.Errorf("Roughly(%v) = %q, want %q", d, got, want)
		}
	}
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"90s", "1h30m", "2d", "1.5 weeks", "106751d23h47m16.854775807s", "1.000000001s", "-1s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := ParseDuration(Duration(d)); d < 0 || again != d || err != nil {
			t.Errorf("%q is %v, which prints as %q, which is %v (%v)", text, d, Duration(d), again, err)
		}
		// Package time drops what is finer than a nanosecond from each term.
		if standard, err := time.ParseDuration(text); err == nil && (d-standard).Abs() > time.Duration(len(text)) {
			t.Errorf("%q is %v, and to package time %v", text, d, standard)
		}
	})
}
