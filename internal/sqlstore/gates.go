package sqlstore

import (
	"maps"
	"slices"
	"unicode"

	"github.com/warren-queue/warren/store"
)

var (
	gatesTable = &Table{Name: "warren_gates", Columns: []string{"name", "passed", "running", "latest"},
		OnConflict: "ON CONFLICT (name) DO UPDATE SET passed = excluded.passed, running = excluded.running, latest = excluded.latest"}
	uniqueTable = &Table{Name: "warren_unique", Columns: []string{"name", "id"},
		OnConflict: "ON CONFLICT (name) DO UPDATE SET id = excluded.id"}
	dependenciesTable = &Table{Name: "warren_dependencies", Columns: []string{"parent", "child", "met"},
		OnConflict: "ON CONFLICT (parent, child) DO UPDATE SET met = excluded.met"}
)

// Gates implements store.Reader.
func (t *Tx) Gates(names []string) ([]store.Gate, error) {
	return collect(t.conn, `SELECT name, passed, running, latest FROM warren_gates WHERE name IN (...)`, func(row Row) store.Gate {
		return store.Gate{Name: row.Text(0), Passed: int(row.Int(1)), Running: int(row.Int(2)), Latest: row.Int(3)}
	}, Names(names))
}

// GatesUnder implements store.Reader.
func (t *Tx) GatesUnder(prefix string) ([]string, error) {
	return collect(t.conn, `SELECT name FROM warren_gates WHERE name >= ? AND name <= ?`, firstText, prefix, prefix+string(unicode.MaxRune))
}

// SaveGates implements store.Tx.
func (t *Tx) SaveGates(gates []store.Gate) error {
	var values []any
	var free Names
	for _, gate := range gates {
		if gate.Passed == 0 {
			free = append(free, gate.Name)
		} else {
			values = append(values, gate.Name, int64(gate.Passed), int64(gate.Running), gate.Latest)
		}
	}
	run := script{conn: t.conn}
	run.exec(`DELETE FROM warren_gates WHERE name IN (...)`, free)
	run.insert(gatesTable, values)
	return run.err
}

type waiter struct {
	gate string
	id   int64
}

// Waiters implements store.Reader. It merges the gates with the index, so one
// statement serves many gates that are neighbours there or have no waiters.
func (t *Tx) Waiters(gates []string, limit int) ([]int64, error) {
	var ids []int64
	gates = slices.Compact(slices.Sorted(slices.Values(gates)))
	for window := max(limit, min(len(gates), 64)); len(gates) > 0 && limit > 0; {
		rows, err := collect(t.conn, `SELECT gate, id FROM warren_parked WHERE gate >= ? AND gate <= ? ORDER BY gate, turn, id LIMIT ? + 0`,
			func(row Row) waiter { return waiter{row.Text(0), row.Int(1)} }, gates[0], gates[len(gates)-1], int64(window))
		if err != nil {
			return nil, err
		}
		before, taken := len(ids), 0 // taken is from gates[0]
		for _, row := range rows {
			for len(gates) > 0 && gates[0] < row.gate {
				gates, taken = gates[1:], 0
			}
			if len(gates) == 0 || gates[0] != row.gate {
				continue
			}
			if ids, taken = append(ids, row.id), taken+1; taken == limit {
				gates, taken = gates[1:], 0
			}
		}
		if len(rows) < window {
			break
		}
		ids = ids[:len(ids)-taken] // the window ended within this gate, so it is read again
		window = max(limit, 4*(len(ids)-before)-window)
	}
	return ids, nil
}

// Unique implements store.Reader.
func (t *Tx) Unique(names []string) (map[string]int64, error) {
	owners := map[string]int64{}
	err := t.conn.Query(`SELECT name, id FROM warren_unique WHERE name IN (...)`, func(row Row) { owners[row.Text(0)] = row.Int(1) }, Names(names))
	return owners, err
}

// SaveUnique implements store.Tx.
func (t *Tx) SaveUnique(owners map[string]int64) error {
	var values []any
	var free Names
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		if owners[name] == 0 {
			free = append(free, name)
		} else {
			values = append(values, name, owners[name])
		}
	}
	run := script{conn: t.conn}
	run.exec(`DELETE FROM warren_unique WHERE name IN (...)`, free)
	run.insert(uniqueTable, values)
	return run.err
}

func scanDependency(row Row) store.Dependency {
	return store.Dependency{Parent: row.Int(0), Child: row.Int(1), Met: row.Int(2) == 1}
}

// Dependents implements store.Reader. Its contract allows for a limit that applies to each part of the list.
func (t *Tx) Dependents(parents []int64, above int64, limit int) ([]store.Dependency, error) {
	return collect(t.conn, `SELECT parent, child, met FROM warren_dependencies WHERE parent IN (...) AND child > ? ORDER BY parent, child LIMIT ? + 0`,
		scanDependency, IDs(slices.Clone(parents)), above, int64(limit))
}

// Parents implements store.Reader.
func (t *Tx) Parents(children []int64) ([]store.Dependency, error) {
	return collect(t.conn, `SELECT parent, child, met FROM warren_dependencies WHERE child IN (...) ORDER BY child, parent`, scanDependency, IDs(slices.Clone(children)))
}

// SomeParents implements store.Reader.
func (t *Tx) SomeParents(child int64, unmet bool, limit int) ([]int64, error) {
	return collect(t.conn, `SELECT parent FROM warren_dependencies WHERE child = ? AND met <= ? ORDER BY parent LIMIT ? + 0`,
		func(row Row) int64 { return row.Int(0) }, child, Flag(!unmet), int64(limit))
}

// SaveDependencies implements store.Tx.
func (t *Tx) SaveDependencies(dependencies []store.Dependency) error {
	values := make([]any, 0, 3*len(dependencies))
	for _, d := range dependencies {
		values = append(values, d.Parent, d.Child, Flag(d.Met))
	}
	return t.conn.Insert(dependenciesTable, values)
}
