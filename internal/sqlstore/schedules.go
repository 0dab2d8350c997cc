package sqlstore

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/store"
)

// Schedules implements store.Reader.
func (t *Tx) Schedules(names []string) ([]store.Schedule, error) {
	var d decoder
	query, args := named(`SELECT name, next_at, schedule, payload FROM warren_schedules`, "name", names)
	schedules, err := collect(t.conn, query, func(row Row) store.Schedule {
		schedule := store.Schedule{Name: row.Text(0), Next: row.Time(1), Payload: row.Bytes(3), Options: &store.Options{}}
		d.decode(row.Text(2), &schedule)
		return schedule
	}, args...)
	slices.SortFunc(schedules, func(a, b store.Schedule) int { return cmp.Compare(a.Name, b.Name) })
	return schedules, d.or(err)
}

// DueSchedules implements store.Reader.
func (t *Tx) DueSchedules(limit int) ([]string, error) {
	return collect(t.conn, `SELECT name FROM warren_schedules WHERE next_at <= ? ORDER BY next_at LIMIT ? + 0`, firstText, int64(t.now), int64(limit))
}

// SaveSchedule implements store.Tx.
func (t *Tx) SaveSchedule(schedule store.Schedule) error {
	return t.conn.Exec(`
		INSERT INTO warren_schedules (name, next_at, schedule, payload) VALUES (?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET next_at = excluded.next_at, schedule = excluded.schedule, payload = excluded.payload`,
		schedule.Name, nullable(int64(schedule.Next)), encode(&schedule), blob(schedule.Payload))
}

// DeleteSchedule implements store.Tx.
func (t *Tx) DeleteSchedule(name string) error {
	return t.conn.Exec(`DELETE FROM warren_schedules WHERE name = ?`, name)
}
