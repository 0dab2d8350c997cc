package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// operands checks the number of arguments against the command's Use line, in
// which [X] is optional and X... repeats, so that an error can name what is missing.
func operands(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return usage("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) > 0 && len(names) == 0:
		return usage("%.64q is not expected: '%s' takes only flags", args[0], cmd.CommandPath())
	case len(args) > len(names) && !strings.Contains(cmd.Use, "..."):
		return usage("%.64q is one argument too many; put quotes around text that has spaces or a *", args[len(names)])
	}
	return nil
}

// noSubcommand checks the arguments of a group of commands. Cobra would answer a mistyped one with help and success.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return usage("unknown command %.64q for %q; use one of %s", args[0], cmd.CommandPath(), strings.Join(mapped(cmd.Commands(), (*cobra.Command).Name), ", "))
}

// helpTopic checks the arguments of help, which would otherwise succeed with any.
func helpTopic(cmd *cobra.Command, args []string) error {
	_, _, err := cmd.Root().Find(args)
	return err
}

// atMostOne refuses flags that contradict each other.
func atMostOne(cmd *cobra.Command, names ...string) error {
	if set := slices.DeleteFunc(names, func(name string) bool { return !given(cmd, name) }); len(set) > 1 {
		return usage("give --%s or --%s, not both", set[0], set[1])
	}
	return nil
}

// explainFlagError adds the remedy for an argument such as -5, which is taken for a flag.
func explainFlagError(_ *cobra.Command, err error) error {
	if strings.HasPrefix(err.Error(), "unknown shorthand flag") {
		return fmt.Errorf("%w; a long flag takes two dashes, and an argument that starts with one goes after --", err)
	}
	return err
}
