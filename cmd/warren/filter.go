package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

// filterFlags names the flags that select jobs.
var filterFlags = []string{"queue", "kind", "state", "search", "group"}

// addLaneFilter adds the flags that select by queue and kind.
func (a *app) addLaneFilter(cmd *cobra.Command, filter *jobs.Filter) {
	addOnce(cmd, "queue", "only jobs in the queue `Q`", someText, &filter.Queue)
	completeFlag(cmd, "queue", a.complete(queueNames))
	addOnce(cmd, "kind", "only jobs of this `KIND`", someText, &filter.Kind)
	completeFlag(cmd, "kind", a.complete(kindNames))
}

// addFilter adds the filters of the dashboard's list of jobs.
func (a *app) addFilter(cmd *cobra.Command, filter *jobs.Filter) {
	a.addLaneFilter(cmd, filter)
	states := mapped(jobs.States(), jobs.State.String)
	addFlag(cmd, "state", "only jobs in the state `S`, or in a list of them: "+strings.Join(states, ","), parseStates, func(named []jobs.State) {
		filter.States = append(filter.States, named...)
	})
	completeFlag(cmd, "state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	addOnce(cmd, "search", "only jobs with this `TEXT` in their payload or an error, in either case", someText, &filter.Text)
	addOnce(cmd, "group", "only dead jobs in the error group `ID`; see 'warren errors'", parseID, &filter.Group)
	cmd.Flags().BoolVar(&filter.Newest, "newest", false, "start from the newest job, not from the oldest")
}

// addOnce refuses a second value, which would silently replace the first.
func addOnce[V comparable](cmd *cobra.Command, name, help string, parse func(string) (V, error), target *V) {
	addFlag(cmd, name, help, func(text string) (V, error) {
		var unset V
		value, err := parse(text)
		if *target != unset && *target != value {
			err = usage("it can be given only once")
		}
		return value, err
	}, into(target))
}

func parseStates(list string) (states []jobs.State, err error) {
	for name := range strings.SplitSeq(list, ",") {
		var state jobs.State
		if err := state.UnmarshalText([]byte(strings.TrimSpace(name))); err != nil {
			return nil, err
		}
		if state == 0 {
			return nil, usage("a state is empty")
		}
		states = append(states, state)
	}
	return states, nil
}
