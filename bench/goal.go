package main

import "fmt"

// A goal holds one of Warren's own workloads to another from the same run, or to a bound.
type goal struct {
	against string
	ratio   float64 // the least, as a multiple of the workload named by against
	atMost  float64
}

func (w workload) label() string {
	if w.unit == "" {
		return w.name
	}
	return fmt.Sprintf("%s (%s)", w.name, w.unit)
}

func judgeGoals(sys system, chosen []workload, res *results) []verdict {
	var verdicts []verdict
	for _, w := range chosen {
		v := verdict{name: w.label(), subject: res.summary(sys.name, w.name), lowerIsBetter: w.latency || w.unit != ""}
		switch {
		case w.goal.atMost > 0:
			v.baselineName, v.baseline, v.target = "its bound", w.goal.atMost, 1
		case w.goal.against != "":
			v.target = w.goal.ratio
			v.consider(w.goal.against, res.summary(sys.name, w.goal.against))
		}
		if v.baselineName != "" {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}
