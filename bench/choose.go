package main

import (
	"fmt"
	"slices"
	"strings"
)

// everything chooses all systems or all workloads.
const everything = "all"

// chooseSystems resolves a list of systems' and back ends' names.
func chooseSystems(list string) ([]system, error) {
	names, err := splitNames(list, "system", systemChoices())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(systems), func(s system) bool {
		return !names[everything] && !names[s.name] && !names[string(s.backend)]
	}), nil
}

func chooseWorkloads(list string) ([]workload, error) {
	names, err := splitNames(list, "workload", workloadChoices())
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		if names[w.name] || names[w.group] || names[everything] && w.group != "long" {
			names[w.name], names[w.goal.against] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !names[w.name] }), nil
}

func systemChoices() []string {
	var names, groups []string
	for _, s := range systems {
		names = append(names, s.name)
		groups = append(groups, string(s.backend))
	}
	return slices.Concat(names, slices.Compact(groups), []string{everything})
}

func workloadChoices() []string {
	var names, groups []string
	for _, w := range workloads {
		names = append(names, w.name)
		groups = append(groups, w.group)
	}
	return slices.Concat(names, slices.Compact(groups), []string{everything})
}

func splitNames(list, noun string, choices []string) (map[string]bool, error) {
	names := map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(choices, name) {
			return nil, fmt.Errorf("unknown %s %q; choose from %s", noun, name, strings.Join(choices, ", "))
		}
		names[name] = true
	}
	return names, nil
}
