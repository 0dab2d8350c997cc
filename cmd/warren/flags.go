package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
)

// flagFunc is a flag whose text goes to a function, each time that the flag is given.
type flagFunc func(text string) error

func (f flagFunc) Set(text string) error { return f(text) }
func (flagFunc) String() string          { return "" }
func (flagFunc) Type() string            { return "VALUE" }

// addFlag adds a flag whose text is parsed and then handed to use.
func addFlag[V any](cmd *cobra.Command, name, help string, parse func(string) (V, error), use func(V)) {
	cmd.Flags().Var(flagFunc(func(text string) error {
		value, err := parse(text)
		if err == nil {
			use(value)
		}
		return err
	}), name, help)
}

// addSwitch is addFlag for a flag that needs no value, and takes =false.
func addSwitch(cmd *cobra.Command, name, help string, use func(on bool)) {
	cmd.Flags().BoolFunc(name, help, func(text string) error {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("use --%s or --%[1]s=false", name)
		}
		use(on)
		return nil
	})
}

// addChoice is addFlag for one of a few words, which the shell completes.
func addChoice[V ~string](cmd *cobra.Command, name, help string, target *V, choices ...V) {
	names := mapped(choices, func(choice V) string { return string(choice) })
	addFlag(cmd, name, help, func(text string) (V, error) {
		if !slices.Contains(names, text) {
			return "", fmt.Errorf("use one of %s", strings.Join(names, ", "))
		}
		return V(text), nil
	}, into(target))
	completeFlag(cmd, name, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func into[V any](target *V) func(V) { return func(value V) { *target = value } }

// given reports whether any of the flags is on the command line.
func given(cmd *cobra.Command, names ...string) bool {
	return slices.ContainsFunc(names, cmd.Flags().Changed)
}

// someText refuses what an unset shell variable leaves, which would otherwise select everything.
func someText(text string) (string, error) {
	if text == "" {
		return "", usage("it is empty")
	}
	return text, nil
}

// between parses a decimal number in a range.
func between(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

func atLeast(least int) func(string) (int, error) { return between(least, 1_000_000_000) }

// parseWait reads a duration for a setting in which zero would mean the default, and not "at once".
func parseWait(text string) (time.Duration, error) {
	d, err := human.ParseDuration(text)
	return max(d, time.Nanosecond), err
}

func parseTime(text string) (time.Time, error) { return human.ParseTime(text, time.Now()) }

func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, usage("%.64q is not an id, which is a number such as 42", text)
	}
	return id, nil
}

func parseIDs(texts []string) (ids []int64, err error) {
	ids = make([]int64, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		ids[i], err = parseID(texts[i])
	}
	return ids, err
}
