package human

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Rate is a number of things in each period. The zero Rate is no limit.
type Rate struct {
	Count  int
	Period time.Duration
}

// ParseRate reads a rate such as "10/s" or "500/15m", or "0".
func ParseRate(text string) (r Rate, err error) {
	count, period, _ := strings.Cut(text, "/")
	if r.Count, err = strconv.Atoi(strings.TrimSpace(count)); err == nil && r.Count == 0 {
		return r, nil
	}
	if period = strings.TrimSpace(period); period != "" && !strings.ContainsAny(period[:1], "0123456789.") {
		period = "1" + period
	}
	if r.Period, _ = ParseDuration(period); err != nil || r.Count < 0 || r.Period == 0 {
		return Rate{}, errors.New("write a rate as 10/s, 100/m or 500/15m, or 0 for none")
	}
	return r, nil
}
