package main

import "github.com/spf13/cobra"

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// commandGroups lists every command, as the help shows them.
func commandGroups(a *app) []commandGroup {
	return []commandGroup{
		{"Look after the database", []*cobra.Command{
			checkCommand(a),
		}},
	}
}
