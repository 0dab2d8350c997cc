package sqlstore

import (
	"cmp"
	"slices"

	"github.com/warren-queue/warren/store"
)

// named narrows a query to the given names; nil names mean all.
func named(query, column string, names []string) (string, []any) {
	if names == nil {
		return query, nil
	}
	return query + ` WHERE ` + column + ` IN (...)`, []any{Names(names)}
}

// Queues implements store.Reader.
func (t *Tx) Queues(names []string) ([]store.Queue, error) {
	var d decoder
	query, args := named(`SELECT name, paced_to, settings FROM warren_queues`, "name", names)
	queues, err := collect(t.conn, query, func(row Row) store.Queue {
		queue := store.Queue{Name: row.Text(0), PacedTo: row.Time(1)}
		d.decode(row.Text(2), &queue)
		return queue
	}, args...)
	slices.SortFunc(queues, func(a, b store.Queue) int { return cmp.Compare(a.Name, b.Name) })
	return queues, d.or(err)
}

// SaveQueue implements store.Tx.
func (t *Tx) SaveQueue(queue store.Queue) error {
	return t.conn.Exec(`
		INSERT INTO warren_queues (name, settings, paced_to) VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET settings = excluded.settings, paced_to = excluded.paced_to`,
		queue.Name, encode(&queue), int64(queue.PacedTo))
}

// DeleteQueue implements store.Tx.
func (t *Tx) DeleteQueue(name string) error {
	run := script{conn: t.conn}
	run.exec(`DELETE FROM warren_lanes WHERE queue = ?`, name)
	run.exec(`DELETE FROM warren_history WHERE queue = ?`, name)
	run.exec(`DELETE FROM warren_queues WHERE name = ?`, name)
	return run.err
}

// AddLane implements store.Tx.
func (t *Tx) AddLane(queue, kind string) (id int64, err error) {
	err = t.conn.Query(`INSERT INTO warren_lanes (queue, kind) VALUES (?, ?) RETURNING id`, func(row Row) { id = row.Int(0) }, queue, kind)
	return id, err
}

// Exchanges implements store.Reader.
func (t *Tx) Exchanges(names []string) ([]store.Exchange, error) {
	var exchanges []store.Exchange
	query, args := named(`SELECT e.name, e.type, b.queue, b.pattern FROM warren_exchanges e LEFT JOIN warren_bindings b ON b.exchange = e.name`, "e.name", names)
	err := t.conn.Query(query+` ORDER BY e.name, b.queue, b.pattern`, func(row Row) {
		if len(exchanges) == 0 || exchanges[len(exchanges)-1].Name != row.Text(0) {
			exchanges = append(exchanges, store.Exchange{Name: row.Text(0), Type: store.ExchangeType(row.Text(1))})
		}
		if last := &exchanges[len(exchanges)-1]; row[2] != nil {
			last.Bindings = append(last.Bindings, store.Binding{Queue: row.Text(2), Pattern: row.Text(3)})
		}
	}, args...)
	return exchanges, err
}

// AddExchange implements store.Tx.
func (t *Tx) AddExchange(name string, typ store.ExchangeType) error {
	return t.conn.Exec(`INSERT INTO warren_exchanges (name, type) VALUES (?, ?)`, name, string(typ))
}

// DeleteExchange implements store.Tx.
func (t *Tx) DeleteExchange(name string) error {
	run := script{conn: t.conn}
	run.exec(`DELETE FROM warren_bindings WHERE exchange = ?`, name)
	run.exec(`DELETE FROM warren_exchanges WHERE name = ?`, name)
	return run.err
}

// Bind implements store.Tx.
func (t *Tx) Bind(exchange string, binding store.Binding) error {
	return t.conn.Exec(`INSERT INTO warren_bindings (exchange, queue, pattern) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, exchange, binding.Queue, binding.Pattern)
}

// Unbind implements store.Tx.
func (t *Tx) Unbind(exchange string, binding store.Binding) error {
	return t.conn.Exec(`DELETE FROM warren_bindings WHERE exchange = ? AND queue = ? AND pattern = ?`, exchange, binding.Queue, binding.Pattern)
}

// Consumers implements store.Reader.
func (t *Tx) Consumers() ([]store.Consumer, error) {
	var d decoder
	consumers, err := collect(t.conn, `SELECT id, beat, profile FROM warren_consumers ORDER BY id`, func(row Row) store.Consumer {
		consumer := store.Consumer{ID: row.Int(0), Beat: row.Time(1)}
		d.decode(row.Text(2), &consumer)
		return consumer
	})
	return consumers, d.or(err)
}

// Beats implements store.Reader.
func (t *Tx) Beats() (map[int64]store.Time, error) {
	beats := map[int64]store.Time{}
	return beats, t.conn.Query(`SELECT id, beat FROM warren_consumers`, func(row Row) { beats[row.Int(0)] = row.Time(1) })
}

// AddConsumer implements store.Tx.
func (t *Tx) AddConsumer(consumer store.Consumer) (id int64, err error) {
	err = t.conn.Query(`INSERT INTO warren_consumers (beat, profile) VALUES (?, ?) RETURNING id`,
		func(row Row) { id = row.Int(0) }, int64(t.now), encode(&consumer))
	return id, err
}

// Beat implements store.Tx.
func (t *Tx) Beat(consumer int64) error {
	return t.conn.Exec(`UPDATE warren_consumers SET beat = ? WHERE id = ?`, int64(t.now), consumer)
}

// DeleteConsumer implements store.Tx.
func (t *Tx) DeleteConsumer(id int64) error {
	return t.conn.Exec(`DELETE FROM warren_consumers WHERE id = ?`, id)
}
