package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/warren-queue/warren/internal/sqlstore"
)

var dialect = &sqlstore.Dialect{
	// Bytes have no lower(), but their escaped form has, and it escapes no letter.
	Contains:     `position(CAST(? AS bytea) IN decode(lower(encode(%s, 'escape') COLLATE "C"), 'escape')) > 0`,
	TextContains: `position(CAST(? AS bytea) IN convert_to(lower(%s), 'UTF8')) > 0`,
}

// statement is a query of package sqlstore's kind, in PostgreSQL's terms.
type statement struct {
	sql     string
	name    string // under which connections prepare it
	writes  bool
	deletes string // the table that it deletes from, if any
}

// statements translates each query once.
type statements struct {
	schema string // quoted
	mu     sync.RWMutex
	known  map[string]*statement
	insert map[*sqlstore.Table]string
}

func newStatements(schema string) *statements {
	return &statements{schema: pgx.Identifier{schema}.Sanitize(), known: map[string]*statement{}, insert: map[*sqlstore.Table]string{}}
}

var (
	parameter = regexp.MustCompile(`\?|IN \(\.\.\.\)`)
	relation  = regexp.MustCompile(`'?\bwarren_\w+`)
	writing   = regexp.MustCompile(`^\s*(INSERT|UPDATE|DELETE)`)
	deleting  = regexp.MustCompile(`DELETE FROM (warren_\w+)`)
)

// A planner that has seen a table empty will read all of it for each row of a
// join, or all that a key's first columns select when given a list for its last.
// These forms leave it no choice but to look each row up.
var (
	joinByKey   = regexp.MustCompile(`JOIN (warren_\w+) (\w+) ON (\w+\.\w+ = \w+\.\w+(?: AND \w+\.\w+ = \w+\.\w+)*)`)
	deleteByKey = regexp.MustCompile(`^DELETE FROM (\w+) WHERE (.+ AND \w+) IN \(\.\.\.\)$`)
)

func byLookUps(query string) string {
	query = joinByKey.ReplaceAllString(query, `JOIN LATERAL (SELECT * FROM $1 $2 WHERE $3 OFFSET 0) $2 ON true`)
	return deleteByKey.ReplaceAllString(query, `DELETE FROM $1 WHERE ctid = ANY (ARRAY (SELECT (SELECT ctid FROM $1 WHERE $2 = wanted) FROM unnest(?) wanted))`)
}

// of returns the statement for a query, which takes its parameters' types from its first arguments.
func (s *statements) of(query string, args []any) *statement {
	s.mu.RLock()
	known := s.known[query]
	s.mu.RUnlock()
	if known != nil {
		return known
	}
	st := &statement{writes: writing.MatchString(query)}
	if match := deleting.FindStringSubmatch(query); match != nil {
		st.deletes = match[1]
	}
	n := 0
	st.sql = s.qualify(parameter.ReplaceAllStringFunc(byLookUps(query), func(mark string) string {
		n++
		if mark == "?" {
			return fmt.Sprintf("$%d%s", n, cast(args[n-1]))
		}
		return fmt.Sprintf("= ANY ($%d%s)", n, cast(args[n-1]))
	}))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[query] == nil {
		st.name, s.known[query] = fmt.Sprintf("warren%d", len(s.known)), st
	}
	return s.known[query]
}

// qualify names the schema of every table, since an application's transaction has a search_path of its own.
func (s *statements) qualify(sql string) string {
	return relation.ReplaceAllStringFunc(sql, func(name string) string {
		if bare, inString := strings.CutPrefix(name, "'"); inString {
			return "'" + strings.ReplaceAll(s.schema, "'", "''") + "." + bare
		}
		return s.schema + "." + name
	})
}

// cast gives the type of an argument where the server might infer another.
func cast(arg any) string {
	switch arg.(type) {
	case int64:
		return "::bigint"
	case sqlstore.IDs:
		return "::bigint[]"
	case sqlstore.Names:
		return "::text[]"
	case addresses:
		return "::tid[]"
	}
	return ""
}

// narrow drops the names that the server would refuse as text, and so cannot
// have stored. It reports whether a list is left empty, so that no row can match.
func narrow(args []any) (empty bool) {
	for i, arg := range args {
		switch list := arg.(type) {
		case sqlstore.IDs:
			empty = empty || len(list) == 0
		case addresses:
			empty = empty || len(list) == 0
		case sqlstore.Names:
			if slices.ContainsFunc(list, notText) {
				list = slices.DeleteFunc(slices.Clone(list), notText)
				args[i] = list
			}
			empty = empty || len(list) == 0
		}
	}
	return empty
}

func notText(name string) bool { return !utf8.ValidString(name) || strings.IndexByte(name, 0) >= 0 }

// column is every stride-th of the values: one column of the rows of an insert, which is sent as an array.
type column struct {
	values []any
	stride int
	kind   kind
}

// kind is the type of a column.
type kind struct {
	name string
	oid  uint32
}

var (
	bigint  = kind{"bigint", 20}
	integer = kind{"integer", 23}
	text    = kind{"text", 25}
	tid     = kind{"tid", 27}
	bytea   = kind{"bytea", 17}
)

// kindOf knows the type of a column by its name, since all its values may be NULL.
func kindOf(column string) kind {
	switch column {
	case "payload", "data":
		return bytea
	case "name", "queue", "kind", "options", "marks", "gate", "error", "unique_name", "details",
		"settings", "profile", "type", "exchange", "pattern", "schedule":
		return text
	}
	return bigint
}

// insertion returns the query that inserts rows given as an array for each column.
func (s *statements) insertion(into *sqlstore.Table) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.insert[into] == "" {
		arrays := make([]string, len(into.Columns))
		for i, name := range into.Columns {
			arrays[i] = "unnest(?::" + kindOf(name).name + "[])"
		}
		s.insert[into] = fmt.Sprintf("INSERT INTO %s (%s) SELECT %s %s", into.Name, strings.Join(into.Columns, ", "), strings.Join(arrays, ", "), into.OnConflict)
	}
	return s.insert[into]
}

// partSize is about how many bytes go to the server at a time.
const partSize = 1 << 20

// insertParts inserts rows with one statement for each part.
func (s *statements) insertParts(conn sqlstore.Conn, into *sqlstore.Table, values []any) error {
	stride := len(into.Columns)
	for len(values) > 0 {
		end := 0
		for size := 0; end < len(values) && (size < partSize || end%stride != 0); end++ {
			switch value := values[end].(type) {
			case []byte:
				size += len(value)
			case string:
				size += len(value)
			}
			size += 12
		}
		columns := make([]any, stride)
		for i, name := range into.Columns {
			columns[i] = column{values[i:end], stride, kindOf(name)}
		}
		if err := conn.Exec(s.insertion(into), columns...); err != nil {
			return err
		}
		values = values[end:]
	}
	return nil
}
