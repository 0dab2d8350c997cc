package sqlstore

import "github.com/warren-queue/warren/store"

var historyTable = &Table{
	Name:    "warren_history",
	Columns: []string{"queue", "minute", "enqueued", "started", "done", "failed", "waited", "backlog"},
	OnConflict: `ON CONFLICT (queue, minute) DO UPDATE SET
		enqueued = warren_history.enqueued + excluded.enqueued, started = warren_history.started + excluded.started,
		done = warren_history.done + excluded.done, failed = warren_history.failed + excluded.failed,
		waited = warren_history.waited + excluded.waited, backlog = excluded.backlog`,
}

// AddHistory implements store.Tx.
func (t *Tx) AddHistory(samples []store.Sample) error {
	values := make([]any, 0, 8*len(samples))
	for _, s := range samples {
		values = append(values, s.Queue, int64(s.Minute), s.Enqueued, s.Started, s.Done, s.Failed, s.WaitedMS, s.Backlog)
	}
	return t.conn.Insert(historyTable, values)
}

// TrimHistory implements store.Tx.
func (t *Tx) TrimHistory(before store.Time) error {
	return t.conn.Exec(`
		DELETE FROM warren_history
		WHERE queue IN (SELECT name FROM warren_queues UNION ALL SELECT '') AND minute > 0 AND minute < ?`, int64(before))
}

// History implements store.Reader.
func (t *Tx) History(queues []string, from, to store.Time) ([]store.Sample, error) {
	return collect(t.conn, `
		SELECT queue, minute, enqueued, started, done, failed, waited, backlog FROM warren_history
		WHERE queue IN (...) AND minute BETWEEN ? AND ? ORDER BY queue, minute`,
		func(row Row) store.Sample {
			return store.Sample{
				Queue: row.Text(0), Minute: row.Time(1), Enqueued: row.Int(2), Started: row.Int(3),
				Done: row.Int(4), Failed: row.Int(5), WaitedMS: row.Int(6), Backlog: row.Int(7),
			}
		}, Names(queues), int64(from), int64(to))
}
