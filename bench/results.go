package main

import "slices"

// trustedRounds is the fewest rounds whose median discards an outlier.
const trustedRounds = 3

// A sample is the outcome of one measurement, or the summary of several.
type sample struct {
	value    float64
	measured bool // value is set
	timedOut bool // killed at the time limit; value is what it managed before
	failed   bool
}

type cell struct{ system, workload string }

// results holds all that a run found.
type results struct {
	systems  []system // those that ran
	samples  map[cell][]sample
	backends []string // versions and settings
	skipped  []string
	failures []string
}

func newResults() *results {
	return &results{samples: map[cell][]sample{}}
}

func (r *results) add(system, workload string, s sample) {
	c := cell{system, workload}
	r.samples[c] = append(r.samples[c], s)
}

// summary returns the median of the rounds that gave a figure, marked with the trouble of any round.
func (r *results) summary(system, workload string) sample {
	var sum sample
	var values []float64
	for _, s := range r.samples[cell{system, workload}] {
		sum.timedOut = sum.timedOut || s.timedOut
		sum.failed = sum.failed || s.failed
		if s.measured {
			values = append(values, s.value)
		}
	}
	if len(values) > 0 {
		sum.value, sum.measured = median(values), true
	}
	return sum
}

// median needs at least one value.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
