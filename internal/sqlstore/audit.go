package sqlstore

import "fmt"

const places = `(
	SELECT id, lane, 3 AS state FROM warren_ready UNION ALL SELECT id, lane, 4 FROM warren_leases UNION ALL
	SELECT id, lane, 5 FROM warren_done UNION ALL SELECT id, lane, state FROM warren_parked)`

// Each query returns the ids of the records that break an invariant.
var invariants = []struct{ problem, query string }{
	{"job %d is not in exactly one state", `
		SELECT id FROM (SELECT id, 1 AS n FROM ` + places + ` p UNION ALL SELECT id, -1 FROM warren_jobs) a
		GROUP BY id HAVING count(*) <> 2 OR sum(n) <> 0`},
	{"job %d has a state in another lane than its own", `
		SELECT p.id FROM ` + places + ` p JOIN warren_jobs j ON j.id = p.id WHERE j.lane <> p.lane`},
	{"job %d belongs to no queue", `
		SELECT id FROM warren_jobs WHERE lane NOT IN (SELECT l.id FROM warren_lanes l JOIN warren_queues q ON q.name = l.queue)`},
	{"the counts of lane %d do not match its jobs", `
		SELECT lane FROM (
			SELECT lane, state, -count(*) AS n FROM ` + places + ` p GROUP BY lane, state
			UNION ALL SELECT id, 1, scheduled FROM warren_lanes UNION ALL SELECT id, 2, blocked FROM warren_lanes
			UNION ALL SELECT id, 3, ready FROM warren_lanes UNION ALL SELECT id, 4, running FROM warren_lanes
			UNION ALL SELECT id, 5, done FROM warren_lanes UNION ALL SELECT id, 6, dead FROM warren_lanes
			UNION ALL SELECT id, 7, cancelled FROM warren_lanes) a
		GROUP BY lane, state HAVING sum(n) <> 0`},
	{"the error groups of lane %d do not match its dead jobs", `
		SELECT lane FROM (SELECT lane, cause, jobs FROM warren_causes UNION ALL SELECT lane, cause, -1 FROM warren_parked WHERE state = 6) a
		GROUP BY lane, cause HAVING sum(jobs) <> 0`},
	{"job %d is leased to a consumer that does not exist", `
		SELECT id FROM warren_leases WHERE consumer NOT IN (SELECT id FROM warren_consumers)`},
	{"records are left of job %d, which does not exist", `
		SELECT id FROM (
			SELECT id FROM warren_marks UNION ALL SELECT id FROM warren_failures UNION ALL SELECT id FROM warren_outputs
			UNION ALL SELECT id FROM warren_unique UNION ALL SELECT child FROM warren_dependencies) a
		WHERE NOT EXISTS (SELECT 1 FROM warren_jobs j WHERE j.id = a.id)`},
}

// Audit implements store.Reader.
func (t *Tx) Audit() ([]string, error) {
	var problems []string
	for _, invariant := range invariants {
		err := t.conn.Query(invariant.query+` LIMIT 20`, func(row Row) {
			problems = append(problems, fmt.Sprintf(invariant.problem, row.Int(0)))
		})
		if err != nil {
			return nil, err
		}
	}
	return problems, nil
}
