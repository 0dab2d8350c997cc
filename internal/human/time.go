package human

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var timeForm = regexp.MustCompile(`^(now|today|tomorrow|\d{4}-\d\d-\d\d)?(?:(?:^|t| +)(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? *(z|utc|[+-]\d\d(?::?\d\d)?)?)?$`)

// ParseTime reads a time such as "2027-03-01 09:00", "2027-03-01", RFC 3339,
// "tomorrow 09:00", "now", or "09:00" for the next such moment. One without an
// offset is in the zone of now. It refuses a time that the clocks skip, and of
// one that they repeat it takes the first.
func ParseTime(text string, now time.Time) (time.Time, error) {
	malformed := fmt.Errorf("%.64q is not a time: write it as 2027-03-01 09:00, 2027-03-01T09:00:00Z, tomorrow 09:00 or 09:00", text)
	parts := timeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil || parts[0] == "" {
		return time.Time{}, malformed
	}
	if parts[0] == "now" {
		return now, nil
	}
	date, clock := parts[1], completeClock(parts[2], parts[3])
	zone, ok := zoneOf(parts[4], now.Location())
	today := wallClock(now.In(zone))
	switch date {
	case "", "today":
		date = today.Format(time.DateOnly)
	case "tomorrow":
		date = today.AddDate(0, 0, 1).Format(time.DateOnly)
	}
	wall, err := time.Parse(time.DateTime, date+" "+clock)
	if err != nil || !ok {
		return time.Time{}, malformed
	}
	if parts[1] == "" && !wall.After(today) {
		wall = wall.AddDate(0, 0, 1)
	}
	// The offset before a change of the clocks is tried first, which gives the earlier of a repeated time.
	for _, near := range []time.Time{wall.Add(-day), wall, wall.Add(day)} {
		_, offset := near.In(zone).Zone()
		if t := wall.Add(-time.Duration(offset) * time.Second).In(zone); wallClock(t).Equal(wall) {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("the clocks skip %s in the zone %s: choose another time, or add an offset such as +01:00", wall.Format(time.DateTime), zone)
}

func completeClock(minutes, seconds string) string {
	switch {
	case minutes == "":
		return "00:00:00"
	case seconds == "":
		return minutes + ":00"
	}
	return minutes + seconds
}

func zoneOf(offset string, local *time.Location) (*time.Location, bool) {
	switch offset {
	case "":
		return local, true
	case "z", "utc":
		return time.UTC, true
	}
	t, err := time.Parse("-0700", (strings.ReplaceAll(offset, ":", "") + "00")[:5])
	_, seconds := t.Zone()
	return time.FixedZone("", seconds), err == nil
}

// wallClock returns what a clock shows at t, held in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Time prints t in the zone of now, with how far off it is: "2027-03-01 09:00:00 (in 2d3h)".
func Time(t, now time.Time) string {
	return fmt.Sprintf("%s (%s)", t.In(now.Location()).Format(time.DateTime), Relative(t, now))
}

// Relative prints how far t is from now: "5m10s ago", "in 2d3h".
func Relative(t, now time.Time) string {
	const year = 365*day + day/4
	distance := t.Sub(now).Abs()
	amount := Roughly(distance.Truncate(time.Second))
	if distance > 2*year { // a Duration cannot span them all
		amount = fmt.Sprint(max(t.Unix()-now.Unix(), now.Unix()-t.Unix())/int64(year.Seconds()), " years")
	}
	if t.After(now) {
		return "in " + amount
	}
	return amount + " ago"
}
