package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/warren-queue/warren/internal/sqlstore"
)

// pipeline implements sqlstore.Conn. It holds statements back until one has
// rows to return, so a transaction costs a round trip for each read and one to commit.
type pipeline struct {
	db     *DB
	conn   *pgxpool.Conn
	direct bool
	ctx    context.Context
	limit  time.Duration // of each round trip, if not zero

	batch   *pgconn.Batch
	queued  []queued
	size    int
	wrote   bool // it has queued a statement that writes
	changed bool // such a statement has changed a row
	failed  error

	buf    []byte
	params [][]byte
}

type queued struct {
	*statement
	each func(sqlstore.Row)
}

// Exec implements sqlstore.Conn.
func (p *pipeline) Exec(query string, args ...any) error {
	if p.size >= partSize {
		_ = p.flush() // the error stays in p.failed
	}
	p.queue(query, nil, args...)
	return p.failed
}

// Query implements sqlstore.Conn.
func (p *pipeline) Query(query string, each func(sqlstore.Row), args ...any) error {
	if !p.queue(query, each, args...) {
		return p.failed
	}
	return p.flush()
}

// Insert implements sqlstore.Conn.
func (p *pipeline) Insert(into *sqlstore.Table, values []any) error {
	return p.db.statements.insertParts(p, into, values)
}

// queue adds a statement to the next round trip, unless it would do nothing.
func (p *pipeline) queue(query string, each func(sqlstore.Row), args ...any) bool {
	if p.failed != nil || narrow(args) {
		return false
	}
	s := p.db.statements.of(query, args)
	p.params, p.buf = p.params[:0], p.buf[:0]
	if p.buf == nil {
		p.buf = make([]byte, 0, 256) // an empty value must not be nil, which is NULL
	}
	for _, arg := range args {
		var param []byte
		if start := len(p.buf); arg != nil {
			p.buf = appendValue(p.buf, arg)
			param = p.buf[start:]
		}
		p.params = append(p.params, param)
	}
	if p.batch == nil {
		p.batch = &pgconn.Batch{}
	}
	if p.direct {
		description, err := p.prepare(s)
		if err != nil {
			p.failed = explain(err)
			return false
		}
		p.batch.ExecStatement(description, p.params, allBinary, allBinary)
	} else {
		p.batch.ExecParams(s.sql, p.params, nil, allBinary, allBinary)
	}
	p.queued, p.size, p.wrote = append(p.queued, queued{s, each}), p.size+len(p.buf)+64, p.wrote || s.writes
	return true
}

func (p *pipeline) prepare(s *statement) (*pgconn.StatementDescription, error) {
	conn := p.conn.Conn().PgConn()
	if description, ok := conn.CustomData()[s.name].(*pgconn.StatementDescription); ok {
		return description, nil
	}
	ctx, cancel := p.roundTrip()
	defer cancel()
	description, err := conn.Prepare(ctx, s.name, s.sql, nil)
	if err == nil {
		conn.CustomData()[s.name] = description
	}
	return description, err
}

func (p *pipeline) roundTrip() (context.Context, context.CancelFunc) {
	if p.limit == 0 {
		return p.ctx, func() {}
	}
	return context.WithTimeout(p.ctx, p.limit)
}

// flush sends the queued statements and reads their results.
func (p *pipeline) flush() error {
	if p.failed != nil || len(p.queued) == 0 {
		return p.failed
	}
	ctx, cancel := p.roundTrip()
	defer cancel()
	results := p.conn.Conn().PgConn().ExecBatch(ctx, p.batch)
	for _, q := range p.queued {
		if !results.NextResult() {
			break
		}
		result := results.ResultReader()
		if q.each != nil {
			readRows(result, q.each)
		}
		tag, _ := result.Close() // closing results reports any error
		if p.changed = p.changed || q.writes && tag.RowsAffected() > 0; q.deletes != "" {
			p.db.litter.add(q.deletes, tag.RowsAffected())
		}
	}
	p.batch, p.queued, p.size = nil, p.queued[:0], 0
	p.failed = explain(results.Close())
	return p.failed
}

func readRows(result *pgconn.ResultReader, each func(sqlstore.Row)) {
	fields := result.FieldDescriptions()
	row := make(sqlstore.Row, len(fields))
	for result.NextRow() {
		for i, data := range result.Values() {
			row[i] = decodeValue(fields[i].DataTypeOID, data)
		}
		each(row)
	}
}

// release rolls back whatever is still open, and gives the connection back.
// The pool closes one that is broken or still in a transaction.
func (p *pipeline) release() {
	if p.conn == nil {
		return
	}
	if conn := p.conn.Conn().PgConn(); !conn.IsClosed() && conn.TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Exec(ctx, `ROLLBACK`).Close()
	}
	p.conn.Release()
	p.conn, p.failed = nil, errEnded
}
