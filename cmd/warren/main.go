// Warren enqueues jobs, runs a command for each, and lets an operator look at
// queues and act on them. Run "warren help" for the commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	_ "time/tzdata" // schedules name zones, and not every machine has them

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/command"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/internal/redact"
	"github.com/warren-queue/warren/jobs"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	command.GuardMain()
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	a := &app{}
	ctx, stop := a.watchSignals()
	defer stop()
	a.stdout = &output{file: os.Stdout, interrupted: ctx.Done()}

	root := rootCommand(a)
	root.SetArgs(args)
	root.SetOut(a.stdout)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = a.stdout.err
	}
	err = errors.Join(err, a.close())
	switch {
	case err == nil, errors.Is(err, errClosedPipe):
		return 0
	case errors.Is(err, context.Canceled) && !errors.Is(err, jobs.ErrOutcomeUnknown):
		err = errInterrupted
	}
	fmt.Fprintln(os.Stderr, "warren:", human.Text(redact.Quoted(err.Error())))
	if _, misused := errors.AsType[usageError](err); misused || !a.started || errors.Is(err, jobs.ErrInvalid) {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func rootCommand(a *app) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "warren",
		Short: "A job queue in a SQLite file or in PostgreSQL, with no broker to run",
		Long: `Warren is a job queue in a SQLite file or in PostgreSQL, with no broker to run.

Data goes to standard output; logs and progress go to standard error.
The exit code is 0 for success, 1 for failure and 2 for wrong usage.`,
		Example: `  warren enqueue thumbnails photo.jpg
  warren worker thumbnails --drain -- ./resize.sh {}
  warren stats`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.db, "db", "", "the database: a file's `PATH` or a postgres:// URL (default $WARREN_DB, else warren.db)")
	cobra.CheckErr(root.MarkPersistentFlagFilename("db"))
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON Lines")
	for _, group := range commandGroups(a) {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.InitDefaultCompletionCmd()
	a.prepare(root)
	root.SetFlagErrorFunc(explainFlagError)
	root.InitDefaultHelpCmd()
	help, _, err := root.Find([]string{"help"})
	cobra.CheckErr(err)
	help.Args = helpTopic
	return root
}

// prepare notes when a command starts, since every error before that is one of usage.
func (a *app) prepare(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if a.started = true; a.db == "" && cmd.Flags().Changed("db") {
				return usage("--db is empty")
			}
			return runE(cmd, args)
		}
	} else if cmd.HasParent() {
		cmd.Args, cmd.RunE = noSubcommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown)"
}
