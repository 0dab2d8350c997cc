package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/jobs"
)

func workersCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "workers",
		Short: "List the workers, and the jobs that each holds",
		Long: `List the workers of every process, and the jobs that each holds. A silent one has
died or missed its lease; the next live worker takes its jobs.`,
		Example: `  warren workers
  warren workers --json | jq .pid`,
		Args: operands,
		RunE: printAll(a, workerListing, (*jobs.Client).Workers),
	}
}

type workerJSON struct {
	ID            int64               `json:"id"`
	Name          string              `json:"name"`
	Host          string              `json:"host"`
	PID           int                 `json:"pid"`
	Silent        bool                `json:"silent"`
	Concurrency   int                 `json:"concurrency"`
	Prefetch      int                 `json:"prefetch"`
	Subscriptions []jobs.Subscription `json:"subscriptions"`
	Holds         []int64             `json:"holds"`
	StartedAt     string              `json:"started_at"`
	LastBeatAt    string              `json:"last_beat_at"`
}

var workerListing = listing[jobs.WorkerInfo]{
	columns: []column{number("ID"), prose("NAME"), words("PROCESS"), words("STATUS"), words("STARTED"), number("SLOTS"), prose("QUEUES"), prose("HOLDS")},
	row: func(w jobs.WorkerInfo) []string {
		status, queues := "live", mapped(w.Subscriptions, func(s jobs.Subscription) string { return s.Queue })
		if w.Silent {
			status = "silent"
		}
		slots := comma(cmp.Or(w.Concurrency, w.Prefetch))
		return []string{strconv.FormatInt(w.ID, 10), w.Name, fmt.Sprint(w.PID, "@", w.Host), status, relative(w.StartedAt), slots, strings.Join(queues, ","), someIDs(w.Holds)}
	},
	json: func(w jobs.WorkerInfo) any {
		return workerJSON{
			ID: w.ID, Name: w.Name, Host: w.Host, PID: w.PID, Silent: w.Silent, Concurrency: w.Concurrency, Prefetch: w.Prefetch,
			Subscriptions: w.Subscriptions, Holds: append([]int64{}, w.Holds...), StartedAt: timestamp(w.StartedAt), LastBeatAt: timestamp(w.LastBeat),
		}
	},
	empty: "No worker is running. Start one with 'warren worker QUEUE -- COMMAND'.",
}
