package main

import (
	"slices"
	"testing"
)

func figure(value float64) sample { return sample{value: value, measured: true} }

func TestSummary(t *testing.T) {
	tests := map[string]struct {
		rounds []sample
		want   sample
	}{
		"no rounds":   {nil, sample{}},
		"odd number":  {[]sample{figure(900), figure(1), figure(5)}, figure(5)},
		"even number": {[]sample{figure(8), figure(2), figure(900), figure(4)}, figure(6)},
		"a round with no figure is not a zero": {
			[]sample{figure(4), {timedOut: true}, figure(6)},
			sample{value: 5, measured: true, timedOut: true},
		},
	}
	for name, test := range tests {
		res := newResults()
		for _, s := range test.rounds {
			res.add("system", "workload", s)
		}
		if got := res.summary("system", "workload"); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestJudge(t *testing.T) {
	known := []system{
		{name: "warren", backend: onSQLite, warren: true},
		{name: "warren-postgres", backend: onPostgres, warren: true},
		{name: "file", backend: onSQLite},
		{name: "server", backend: onPostgres},
		{name: "unsynced", backend: onRabbitMQ, unsynced: true},
	}
	sqlitePeers, allPeers, samePostgres := comparisons[0], comparisons[1], comparisons[2]
	many, wake := workload{name: "many"}, workload{name: "wake", latency: true}
	unfinished := sample{value: 150, measured: true, timedOut: true}
	figures := func(values ...float64) (samples []sample) {
		for _, value := range values {
			samples = append(samples, figure(value))
		}
		return samples
	}

	tests := []struct {
		name       string
		comparison comparison
		workload   workload
		samples    []sample // in the order of known
		against    string
		ratio      float64
		met        bool
		absent     []string
	}{
		{"exactly on target", sqlitePeers, many, figures(150, 999, 10, 50, 75), "file", 15, true, nil},
		{"best of any kind", allPeers, many, figures(150, 999, 10, 50, 75), "unsynced", 2, false, nil},
		{"on PostgreSQL", samePostgres, many, figures(150, 100, 500, 50, 75), "server", 2, true, nil},
		{"wake, among peers that sync", allPeers, wake, figures(500, 1, 2000, 1000, 100), "server", 2, true, nil},
		{"unfinished Warren", sqlitePeers, many, []sample{unfinished, {}, figure(1)}, "file", 150, false, nil},
		{
			"unfinished peers", allPeers, many, []sample{figure(300), {}, figure(1), unfinished, {timedOut: true}},
			"server", 2, false, []string{"unsynced"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			res := newResults()
			res.systems = known
			for i, s := range test.samples {
				res.add(known[i].name, test.workload.name, s)
			}
			verdicts := test.comparison.judge(known, []workload{test.workload}, res)
			if len(verdicts) != 1 {
				t.Fatalf("got %d verdicts, want 1", len(verdicts))
			}
			v := verdicts[0]
			if v.baselineName != test.against || v.ratio() != test.ratio || v.met() != test.met {
				t.Errorf("got %gx %s, met %t; want %gx %s, met %t",
					v.ratio(), v.baselineName, v.met(), test.ratio, test.against, test.met)
			}
			if !slices.Equal(v.absent, test.absent) {
				t.Errorf("got %q absent, want %q", v.absent, test.absent)
			}
		})
	}
}

func TestTargetsNameWorkloads(t *testing.T) {
	for _, c := range comparisons {
		for name := range c.targets {
			if !slices.Contains(workloadChoices(), name) {
				t.Errorf("%s: no workload is called %q", c.title, name)
			}
		}
	}
}
