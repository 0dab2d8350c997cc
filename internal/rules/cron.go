package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Cron is a parsed schedule in a time zone.
type Cron struct {
	every time.Duration
	spec  *cron.SpecSchedule // evaluated on wall-clock time held in UTC
	zone  *time.Location
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// ParseCron reads five fields, six with seconds first, or a descriptor such as
// @daily or "@every 90s". The zone is UTC unless given or named by a TZ= prefix.
func ParseCron(spec, zone string) (Cron, error) {
	if err := cmp.Or(CheckName("schedule", spec), CheckKey("time zone", zone)); err != nil {
		return Cron{}, err
	}
	fields := strings.Fields(spec)
	if len(fields) > 0 {
		if prefix, name, _ := strings.Cut(fields[0], "="); prefix == "TZ" || prefix == "CRON_TZ" {
			if zone != "" && zone != name {
				return Cron{}, Invalid("the schedule %q names a time zone other than %q", spec, zone)
			}
			zone, fields = name, fields[1:]
		}
	}
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" { // which would differ between processes
		return Cron{}, Invalid("unknown time zone %.64q: use a name such as Europe/Paris", zone)
	}
	c := Cron{zone: location}
	switch {
	case len(fields) == 0 || strings.Contains(fields[0], "="):
		return Cron{}, Invalid("the schedule %q has no times: add five fields such as \"0 9 * * *\"", spec)
	case len(fields) == 2 && fields[0] == "@every":
		if c.every, err = time.ParseDuration(fields[1]); err != nil || c.every < time.Second {
			return Cron{}, Invalid("the schedule %q needs an interval of at least 1s, such as 90s or 2h", spec)
		}
		return c, nil
	case len(fields) >= 5:
		fields[len(fields)-1] = sundayAsZero(fields[len(fields)-1])
	}
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return Cron{}, Invalid("the schedule %q is not valid: %q", spec, err)
	}
	var ok bool
	if c.spec, ok = parsed.(*cron.SpecSchedule); !ok || !c.fires() {
		return Cron{}, Invalid("the schedule %q never fires", spec)
	}
	return c, nil
}

func (c Cron) fires() bool {
	s := c.spec
	// The parser takes "," for a field with no values, which would be searched for second by second.
	return min(s.Second, s.Minute, s.Hour, s.Dom, s.Month, s.Dow) != 0 && !c.nextWall(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero()
}

// sundayAsZero rewrites a day-of-week field that uses 7, which the parser refuses.
func sundayAsZero(field string) string {
	parts := strings.Split(field, ",")
	for i, part := range parts {
		span, stepText, stepped := strings.Cut(part, "/")
		first, last, ranged := strings.Cut(span, "-")
		if !ranged {
			last = first
		}
		from, err := strconv.Atoi(first)
		if err != nil {
			from = slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, strings.ToLower(first))
		}
		step := 1
		if stepped {
			step, _ = strconv.Atoi(stepText)
		}
		if toSunday := last == "7" || from > 0 && strings.EqualFold(last, "sun"); !toSunday || from < 0 || from > 7 || step < 1 {
			continue
		}
		var days []string
		for day := from; day <= 7; day += min(step, 8) {
			days = append(days, strconv.Itoa(day%7))
		}
		parts[i] = strings.Join(days, ",")
	}
	return strings.Join(parts, ",")
}

// nextWall looks beyond the parser's five years, which 29 February can exceed.
func (c Cron) nextWall(wall time.Time) time.Time {
	if next := c.spec.Next(wall); !next.IsZero() {
		return next
	}
	return c.spec.Next(wall.AddDate(5, 0, 0))
}

// Next returns the first tick after t.
//
// When clocks change, a schedule for every hour follows real time. One for
// fixed hours fires once: at the change if its time is skipped, and the first
// time round if its time is repeated.
func (c Cron) Next(t time.Time) time.Time {
	if c.every > 0 {
		return t.Add(c.every).In(c.zone)
	}
	const allHours = 1<<24 - 1
	hourly := c.spec.Hour&allHours == allHours
	// Each pass searches one period in which the zone's offset is constant.
	for from, at := t, t.In(c.zone); ; {
		offset := offsetAt(at)
		start, end := at.ZoneBounds()
		wall := from.Add(offset).UTC()
		if !hourly && !start.IsZero() {
			shownBefore := start.Add(offsetAt(start.Add(-time.Second)) - time.Second).UTC()
			if shownBefore.After(wall) || from.Before(start) {
				wall = shownBefore
			}
		}
		next := c.nextWall(wall).Add(-offset).In(c.zone)
		if !start.IsZero() && next.Before(start) {
			return start
		}
		if end.IsZero() || next.Before(end) {
			return next
		}
		if !end.After(at) { // package time reports such a bound on the last day of some leap years
			end = at.Add(time.Hour)
			if next.Before(end) {
				return next
			}
		}
		from, at = end.Add(-time.Second), end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// onTime is how late a tick may be handled without counting as missed.
const onTime = time.Minute

// Ticks says how many jobs to enqueue for a schedule that was due at due, and
// when it is due next. Several ticks at once, or a late one, count as missed.
func (c Cron) Ticks(due, now time.Time, catchUp int) (jobs int, next time.Time) {
	ticks, latest := 0, due
	for next = due; !next.After(now) && ticks <= catchUp; next = c.Next(next) {
		ticks, latest = ticks+1, next
	}
	if !next.After(now) {
		if next = c.Next(now); c.every > 0 {
			next = now.Add(c.every - now.Sub(due)%c.every) // keeps its phase
		}
		return catchUp, next
	}
	if ticks == 1 && now.Sub(latest) <= onTime {
		return 1, next
	}
	return min(ticks, catchUp), next
}
