package rules_test

import (
	"strings"
	"testing"

	"github.com/warren-queue/warren/internal/rules"
)

func TestCleanError(t *testing.T) {
	full := strings.Repeat("x", rules.MaxError)
	for text, want := range map[string]string{
		"":                          "failed with an empty error message",
		"a\x00b\xff\xfec":           "a\uFFFDb\uFFFDc",
		full:                        full,
		full + "x":                  full[3:] + "…",
		full[4:] + "€€":             full[4:] + "…",
		strings.Repeat("\x00", 1e4): strings.Repeat("\uFFFD", rules.MaxError/3-1) + "…",
	} {
		if got := rules.CleanError(text); got != want {
			t.Errorf("%.20q (%d bytes) became %.20q (%d bytes)", text, len(text), got, len(got))
		}
	}
}

func TestErrorsAreGroupedWithoutTheirParticulars(t *testing.T) {
	for text, want := range map[string]string{
		"card declined\nstack 1":                              "card declined",
		"order 1234 not found":                                "order # not found",
		"user 550e8400-e29b-41d4-a716-446655440000 is locked": "user # is locked",
		`Get "https://example.com/a?b=1": EOF`:                `Get "#": EOF`,
		"dial tcp 192.0.2.1:443: i/o timeout":                 "dial tcp #: i/o timeout",
		"dial tcp [2001:db8::1]:443: refused":                 "dial tcp #: refused",
		"open /srv/in/report.csv: no such file":               "open #: no such file",
		"no mailbox for ada@example.com":                      "no mailbox for #",
		"gave up after 1.5s at 2027-01-01T00:00:00Z":          "gave up after # at #",
		"status 503 for order 9":                              "status 503 for order #",
	} {
		if got := rules.ErrorPattern(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if a, b, other := rules.Cause("status 503 for 1"), rules.Cause("status 503 for 22"), rules.Cause("status 404 for 1"); a != b || a == other || a <= 0 || a > 1<<53 {
		t.Errorf("the groups are %d, %d and %d", a, b, other)
	}
}
