package main

import "github.com/spf13/cobra"

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// commandGroups lists every command, as the help shows them.
func commandGroups(a *app) []commandGroup {
	return []commandGroup{
		{"Run jobs", []*cobra.Command{
			demoCommand(a),
			enqueueCommand(a),
			workerCommand(a),
			waitCommand(a),
		}},
		{"Look at jobs and act on them", []*cobra.Command{
			dashboardCommand(a),
			statsCommand(a),
			listCommand(a),
			showCommand(a),
			errorsCommand(a),
			workersCommand(a),
			retryCommand(a),
			cancelCommand(a),
			deleteCommand(a),
		}},
		{"Set up queues, routing and schedules", []*cobra.Command{
			queueCommand(a),
			exchangeCommand(a),
			bindCommand(a),
			unbindCommand(a),
			publishCommand(a),
			routeCommand(a),
			cronCommand(a),
		}},
		{"Look after the database", []*cobra.Command{
			backupCommand(a),
			checkCommand(a),
			compactCommand(a),
			copyCommand(a),
		}},
	}
}
