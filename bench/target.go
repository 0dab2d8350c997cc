package main

import "slices"

// parity is the target where one fsync per job bounds every system alike.
const parity = 0.9

var comparisons = []comparison{
	{
		title:   "Warren on SQLite against the best SQLite peer",
		backend: onSQLite,
		admits:  func(peer system, _ workload) bool { return peer.backend == onSQLite },
		targets: map[string]float64{
			"one": parity, "many": 15, "bulk": 2, "drain1": 15, "drain16": 25, "drain1000": 35, "flow": 35,
		},
	},
	{
		title:        "Warren on SQLite against the best peer of any kind",
		backend:      onSQLite,
		needsServers: true,
		// Warren's wake includes an fsync, so it is held only to peers that pay for one.
		admits: func(peer system, w workload) bool { return !w.latency || !peer.unsynced },
		targets: map[string]float64{
			"one": parity, "many": 3, "bulk": 2.5, "drain1": 2, "drain16": 3, "drain1000": 2.5, "flow": 3, "wake": 1,
		},
	},
	{
		title:   "Warren on PostgreSQL against River on the same server",
		backend: onPostgres,
		admits:  func(peer system, _ workload) bool { return peer.backend == onPostgres },
		targets: map[string]float64{
			"one": 1, "many": 2, "bulk": 1, "drain1": 2, "drain16": 2, "drain1000": 2, "flow": 2, "wake": 1,
		},
	},
}

// A comparison holds Warren on one back end to the best of some peers.
type comparison struct {
	title        string
	backend      backend
	needsServers bool // says nothing new unless a peer with a server ran
	admits       func(peer system, w workload) bool
	targets      map[string]float64 // by workload, as a multiple of the best peer
}

// A verdict holds one figure to a baseline from the same run.
type verdict struct {
	name          string
	subject       sample
	baseline      float64
	baselineName  string
	lowerIsBetter bool
	target        float64  // the least ratio that meets it
	absent        []string // peers that have no figure, and might have been the best
}

// ratio is above 1 when the subject beats the baseline.
func (v verdict) ratio() float64 {
	if v.lowerIsBetter {
		return v.baseline / v.subject.value
	}
	return v.subject.value / v.baseline
}

// met gives Warren no credit for a figure unless all its rounds ended well.
func (v verdict) met() bool {
	return v.subject.measured && !v.subject.timedOut && !v.subject.failed && v.ratio() >= v.target
}

// judge returns a verdict for each workload that has a target and a peer's
// figure, among the known systems.
func (c comparison) judge(known []system, chosen []workload, res *results) []verdict {
	warren := slices.IndexFunc(res.systems, func(s system) bool { return s.warren && s.backend == c.backend })
	serverRan := slices.ContainsFunc(res.systems, func(s system) bool { return !s.warren && s.backend != onSQLite })
	if warren < 0 || c.needsServers && !serverRan {
		return nil
	}
	var verdicts []verdict
	for _, w := range chosen {
		target, ok := c.targets[w.name]
		if !ok {
			continue
		}
		v := verdict{
			name:          w.name,
			subject:       res.summary(res.systems[warren].name, w.name),
			lowerIsBetter: w.latency,
			target:        target,
		}
		for _, peer := range known {
			if !peer.warren && c.admits(peer, w) {
				v.consider(peer.name, res.summary(peer.name, w.name))
			}
		}
		if v.baselineName != "" {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// consider makes a peer the baseline if it is the best so far. What a peer
// managed before its time ran out counts in its favour.
func (v *verdict) consider(peer string, s sample) {
	if !s.measured {
		v.absent = append(v.absent, peer)
		return
	}
	better := s.value > v.baseline
	if v.lowerIsBetter {
		better = s.value < v.baseline
	}
	if better || v.baselineName == "" {
		v.baseline, v.baselineName = s.value, peer
	}
}
