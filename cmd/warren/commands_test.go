package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	if cmd.Name() == "completion" || cmd.Name() == "help" { // cobra's own
		return
	}
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandHasAnExampleWithRealFlags(t *testing.T) {
	root := rootCommand(&app{})
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "warren ") || !strings.Contains(cmd.Example, cmd.Name()) {
			t.Errorf("%s lacks a summary, or an example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, line, _ = strings.Cut(line, "warren ")
			line, _, _ = strings.Cut(line, " -- ")
			line, _, _ = strings.Cut(line, "$(warren")
			words := strings.Fields(line)
			used, _, err := root.Find(words)
			if err != nil {
				t.Errorf("an example of %s: %v", cmd.CommandPath(), err)
				continue
			}
			for _, word := range words {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && used.Flag(name) == nil {
					t.Errorf("an example gives %s the unknown flag %s", used.CommandPath(), word)
				}
			}
		}
	})
}
