package sqlite

import (
	"slices"
	"strings"
	"sync"

	"github.com/warren-queue/warren/internal/sqlstore"
)

var dialect = &sqlstore.Dialect{
	Contains:     `instr(lower(CAST(%s AS TEXT)), ?) > 0`,
	TextContains: `instr(lower(%s), ?) > 0`,
}

// runner runs one statement, and calls each, if not nil, for every row.
type runner interface {
	run(s *statement, args []any, each func(sqlstore.Row)) error
}

// statement is shared SQL in SQLite's form. Runners key their prepared statements by it.
type statement struct{ sql string }

// conn implements sqlstore.Conn. A statement is cheap here and a temporary
// index is not, so a list is run as one range scan for each run of consecutive ids.
type conn struct {
	runner runner
	// SQLite may roll back by itself after an error, and would then commit each later statement.
	failed error
}

func (c *conn) run(s *statement, args []any, each func(sqlstore.Row)) error {
	if c.failed == nil {
		c.failed = c.runner.run(s, args, each)
	}
	return c.failed
}

type form struct {
	query string
	list  string
	table *sqlstore.Table
	rows  int
}

var (
	statementsMu sync.RWMutex
	statements   = map[form]*statement{}
)

func statementFor(f form) *statement {
	statementsMu.RLock()
	s := statements[f]
	statementsMu.RUnlock()
	if s != nil {
		return s
	}
	statementsMu.Lock()
	defer statementsMu.Unlock()
	if statements[f] == nil {
		statements[f] = &statement{sql: f.sql()}
	}
	return statements[f]
}

func (f form) sql() string {
	query := f.query
	if f.table != nil {
		row := "(?" + strings.Repeat(",?", len(f.table.Columns)-1) + ")"
		query = "INSERT INTO " + f.table.Name + " (" + strings.Join(f.table.Columns, ", ") + ") VALUES " +
			row + strings.Repeat(","+row, f.rows-1) + " " + f.table.OnConflict
	}
	// Any error rolls everything back, so no statement needs a journal to undo itself alone.
	query = strings.Replace(query, "INSERT INTO", "INSERT OR FAIL INTO", 1)
	query = strings.Replace(query, "UPDATE warren_", "UPDATE OR FAIL warren_", 1)
	return strings.Replace(query, "IN (...)", f.list, 1)
}

func (c *conn) Exec(query string, args ...any) error { return c.Query(query, nil, args...) }

func (c *conn) Query(query string, each func(sqlstore.Row), args ...any) error {
	for at, arg := range args {
		switch list := arg.(type) {
		case sqlstore.IDs:
			return c.byRanges(query, each, args, at, list)
		case sqlstore.Names:
			s := statementFor(form{query: query, list: "= ?"})
			for _, args[at] = range list {
				if err := c.run(s, args, each); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return c.run(statementFor(form{query: query}), args, each)
}

func (c *conn) byRanges(query string, each func(sqlstore.Row), args []any, at int, ids []int64) error {
	slices.Sort(ids)
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n]-ids[n-1] <= 1 {
			n++
		}
		args[at] = ids[0]
		f, bound := form{query: query, list: "= ?"}, args
		if n > 1 {
			f.list, bound = "BETWEEN ? AND ?", slices.Insert(slices.Clip(args), at+1, any(ids[n-1]))
		}
		if err := c.run(statementFor(f), bound, each); err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}

// Prepared inserts of these sizes cover any number of rows.
var insertSizes = []int{64, 8, 1}

func (c *conn) Insert(into *sqlstore.Table, values []any) error {
	for _, rows := range insertSizes {
		for n := rows * len(into.Columns); len(values) >= n; values = values[n:] {
			if err := c.run(statementFor(form{table: into, rows: rows}), values[:n], nil); err != nil {
				return err
			}
		}
	}
	return nil
}
