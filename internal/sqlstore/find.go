package sqlstore

import (
	"fmt"
	"math"
	"slices"

	"github.com/warren-queue/warren/store"
)

// finder merges index ranges that are each in id order. Once it has a full
// page, the last id of that page bounds the remaining ranges, so its work
// depends on the number of ranges and not on the number of jobs.
type finder struct {
	conn Conn
	store.Query
	ids []int64
	err error
}

func (f *finder) scan(column, from, where string, args ...any) {
	if f.err != nil {
		return
	}
	direction := ""
	if f.Reverse {
		direction = " DESC"
	}
	query := `SELECT id FROM ` + from + ` WHERE ` + where + column + ` > ? AND ` + column + ` < ? ORDER BY ` + column + direction + ` LIMIT ? + 0`
	before := len(f.ids)
	f.err = f.conn.Query(query, func(row Row) { f.ids = append(f.ids, row.Int(0)) }, append(args, f.Above, f.Below, int64(f.Limit))...)
	if len(f.ids) == before {
		return
	}
	slices.Sort(f.ids)
	if f.Reverse {
		slices.Reverse(f.ids)
	}
	if len(f.ids) < f.Limit {
		return
	}
	f.ids = f.ids[:f.Limit]
	if f.Reverse {
		f.Above = f.ids[f.Limit-1]
	} else {
		f.Below = f.ids[f.Limit-1]
	}
}

// Find implements store.Reader.
func (t *Tx) Find(query store.Query) ([]int64, error) {
	f := finder{conn: t.conn, Query: query}
	if query.Lanes == nil {
		f.scan("id", "warren_jobs", "")
	}
	for _, lane := range query.Lanes {
		for _, state := range query.States {
			switch {
			case lane.Counts[state] == 0:
			case query.Cause != 0:
				f.scan("id", "warren_parked", "lane = ? AND state = ? + 0 AND cause = ? AND ", lane.ID, int64(state), query.Cause)
			case state == store.Running:
				f.scan("id", "warren_leases", "lane = ? AND ", lane.ID)
			case state == store.Done:
				f.scan("id", "warren_done", "lane = ? AND ", lane.ID)
			case state == store.Ready:
				fronts, err := t.fronts(lane.ID)
				if err != nil {
					return nil, err
				}
				// Jobs that were sent back go first, to bound the other scans, which must step over them.
				f.scan("id", "warren_ready", "lane = ? AND position <> id AND ", lane.ID)
				for _, front := range fronts {
					f.scan("position", "warren_ready", "lane = ? AND priority = ? AND position - id = 0 AND ", lane.ID, front.priority)
				}
			default:
				f.scan("id", "warren_parked", "lane = ? AND state = ? + 0 AND ", lane.ID, int64(state))
			}
		}
	}
	return f.ids, f.err
}

type front struct{ priority, id int64 }

func (t *Tx) fronts(lane int64) ([]front, error) {
	var all []front
	for below := int64(math.MaxInt32); ; below = all[len(all)-1].priority {
		next, err := collect(t.conn, `SELECT priority, id FROM warren_ready WHERE lane = ? AND priority < ? ORDER BY priority DESC, position LIMIT 1`,
			func(row Row) front { return front{row.Int(0), row.Int(1)} }, lane, below)
		if len(next) == 0 {
			return all, err
		}
		all = append(all, next...)
	}
}

// Fronts implements store.Reader.
func (t *Tx) Fronts(lane int64) ([]int64, error) {
	fronts, err := t.fronts(lane)
	ids := make([]int64, len(fronts))
	for i, front := range fronts {
		ids[i] = front.id
	}
	return ids, err
}

// Front implements store.Reader.
func (t *Tx) Front(lane int64, priority, limit int) ([]int64, error) {
	return collect(t.conn, `SELECT id FROM warren_ready WHERE lane = ? AND priority = ? ORDER BY position LIMIT ? + 0`,
		firstInt, lane, int64(priority), int64(limit))
}

// Containing implements store.Reader.
func (t *Tx) Containing(ids []int64, text string) ([]int64, error) {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return collect(t.conn, `SELECT j.id FROM warren_jobs j WHERE j.id IN (...) AND (`+fmt.Sprintf(t.dialect.Contains, "j.payload")+
		` OR EXISTS (SELECT 1 FROM warren_failures f WHERE f.id = j.id AND `+fmt.Sprintf(t.dialect.TextContains, "f.error")+`))`,
		firstInt, IDs(slices.Clone(ids)), string(lower), string(lower))
}

// PayloadBytes implements store.Reader.
func (t *Tx) PayloadBytes(ids []int64) (total int64, err error) {
	err = t.conn.Query(`SELECT CAST(coalesce(sum(octet_length(payload)), 0) AS BIGINT) FROM warren_jobs WHERE id IN (...)`,
		func(row Row) { total += row.Int(0) }, IDs(slices.Clone(ids)))
	return total, err
}

// Due implements store.Reader.
func (t *Tx) Due(until store.Time, limit int) ([]int64, error) {
	return collect(t.conn, `SELECT id FROM warren_parked WHERE state = 1 AND at <= ? ORDER BY at LIMIT ? + 0`, firstInt, int64(until), int64(limit))
}

// NextDue implements store.Reader.
func (t *Tx) NextDue() (job, tick store.Time, err error) {
	job, tick = store.Never, store.Never
	err = t.conn.Query(`SELECT (SELECT min(at) FROM warren_parked WHERE state = 1), (SELECT min(next_at) FROM warren_schedules)`, func(row Row) {
		if row[0] != nil {
			job = row.Time(0)
		}
		if row[1] != nil {
			tick = row.Time(1)
		}
	})
	return job, tick, err
}

// Retrying implements store.Reader.
func (t *Tx) Retrying(lane int64) (bool, error) {
	ids, err := collect(t.conn, `SELECT id FROM warren_parked WHERE lane = ? AND state = 1 AND cause > 0 ORDER BY cause LIMIT 1`, firstInt, lane)
	return len(ids) > 0, err
}
