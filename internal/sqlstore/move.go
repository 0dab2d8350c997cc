package sqlstore

import (
	"github.com/warren-queue/warren/store"
)

var (
	readyTable  = &Table{Name: "warren_ready", Columns: []string{"lane", "priority", "position", "id"}}
	parkedTable = &Table{Name: "warren_parked", Columns: []string{"id", "lane", "state", "at", "gate", "turn", "cause"}}
)

// Move implements store.Tx.
func (t *Tx) Move(moves []store.Move) error {
	for i := range moves {
		t.Count(&moves[i])
	}
	if err := t.takeOut(moves); err != nil {
		return err
	}
	return t.putIn(moves)
}

// Count keeps the counts for a move that the store writes itself.
func (t *Tx) Count(move *store.Move) {
	t.count(move.Job.Lane, &move.From, -1)
	t.count(move.Job.Lane, &move.Job.Place, +1)
}

type lanePriority struct{ lane, priority int64 }

func (t *Tx) takeOut(moves []store.Move) error {
	var ready groups[lanePriority, IDs]
	var done groups[int64, IDs]
	var leased, parked IDs
	for i := range moves {
		switch job := moves[i].Job; moves[i].From.State {
		case 0:
		case store.Ready:
			ready.at(lanePriority{job.Lane, int64(job.Priority)}).add(job.Position())
		case store.Running:
			leased.add(job.ID)
		case store.Done:
			done.at(job.Lane).add(job.ID)
		default:
			parked.add(job.ID)
		}
	}
	run := script{conn: t.conn}
	for i, key := range ready.keys {
		run.exec(`DELETE FROM warren_ready WHERE lane = ? AND priority = ? AND position IN (...)`, key.lane, key.priority, ready.values[i])
	}
	for i, lane := range done.keys {
		run.exec(`DELETE FROM warren_done WHERE lane = ? AND id IN (...)`, lane, done.values[i])
	}
	if leased != nil {
		run.exec(`DELETE FROM warren_leases WHERE id IN (...)`, leased)
	}
	if parked != nil {
		run.exec(`DELETE FROM warren_parked WHERE id IN (...)`, parked)
	}
	return run.err
}

type leaseAt struct {
	store.Lease
	at store.Time
}

// putIn copies rows from warren_jobs where it can, which is faster than binding each row's values.
func (t *Tx) putIn(moves []store.Move) error {
	var leased groups[leaseAt, IDs]
	var done groups[store.Time, IDs]
	var ready IDs
	var sentBack, parked []any
	for i := range moves {
		switch job := moves[i].Job; {
		case job.State == 0:
		case job.State == store.Ready && job.Marks.Position == 0:
			ready.add(job.ID)
		case job.State == store.Ready:
			sentBack = append(sentBack, job.Lane, int64(job.Priority), job.Position(), job.ID)
		case job.State == store.Running:
			leased.at(leaseAt{job.Lease, job.At}).add(job.ID)
		case job.State == store.Done:
			done.at(job.At).add(job.ID)
		default:
			parked = append(parked, job.ID, job.Lane, int64(job.State), int64(job.At), nullable(job.Gate), int64(job.Turn), nullable(job.Cause))
		}
	}
	run := script{conn: t.conn}
	if ready != nil {
		run.exec(`INSERT INTO warren_ready (lane, priority, position, id) SELECT lane, priority, id, id FROM warren_jobs WHERE id IN (...)`, ready)
	}
	for i, lease := range leased.keys {
		run.exec(`INSERT INTO warren_leases (id, lane, consumer, token, at, last, cancelled) SELECT id, lane, ?, ?, ?, ?, ? FROM warren_jobs WHERE id IN (...)`,
			lease.Consumer, lease.Token, int64(lease.at), Flag(lease.Last), Flag(lease.Cancelled), leased.values[i])
	}
	for i, at := range done.keys {
		run.exec(`INSERT INTO warren_done (lane, id, at) SELECT lane, id, ? FROM warren_jobs WHERE id IN (...)`, int64(at), done.values[i])
	}
	run.insert(readyTable, sentBack)
	run.insert(parkedTable, parked)
	return run.err
}

func (ids *IDs) add(id int64) { *ids = append(*ids, id) }

// script runs statements until one fails.
type script struct {
	conn Conn
	err  error
}

func (s *script) exec(query string, args ...any) {
	if s.err == nil {
		s.err = s.conn.Exec(query, args...)
	}
}

func (s *script) insert(into *Table, values []any) {
	if s.err == nil && len(values) > 0 {
		s.err = s.conn.Insert(into, values)
	}
}
