package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// verb is an action on jobs, as a command and as a report name it.
type verb struct{ do, doing, done string }

// bulk is an action on many jobs. It gives their number and asks first.
type bulk struct {
	app *app
	verb
	dryRun, yes bool
}

func (b *bulk) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&b.dryRun, "dry-run", "n", false, "only say how many jobs it would change")
	cmd.Flags().BoolVarP(&b.yes, "yes", "y", false, "do not ask first")
}

type bulkJSON struct {
	Matched int64 `json:"matched"`
	Changed int64 `json:"changed"`
	Refused int64 `json:"refused"`
}

// bulkFunc acts on up to limit jobs, or on all for zero.
type bulkFunc func(limit int, options ...jobs.BulkOption) (jobs.Report, error)

func (b *bulk) run(ctx context.Context, limit int, act bulkFunc) error {
	matching, err := act(limit, jobs.DryRun())
	if err != nil {
		return err
	}
	outcome := bulkJSON{Matched: matching.Changed}
	if outcome.Matched > 0 || b.dryRun {
		if approved, err := b.approve(ctx, outcome.Matched, human.Count(outcome.Matched, "job")); !approved {
			return err
		}
	}
	var report jobs.Report
	if outcome.Matched > 0 {
		bar := b.app.progress(b.doing, outcome.Matched)
		report, err = act(int(outcome.Matched), jobs.OnProgress(bar.set)) // never more than was approved
		bar.clear()
	}
	outcome.Changed, outcome.Refused = report.Changed, report.Refused
	_ = b.app.report(outcome, "%s %s.", b.done, human.Count(report.Changed, "job")) // it keeps its error
	if report.Refused > 0 {
		const shown = 10
		refused := fmt.Errorf("could not %s %s:\n%w", strings.ToLower(b.do), human.Count(report.Refused, "job"), errors.Join(report.Reasons[:min(len(report.Reasons), shown)]...))
		return errors.Join(err, refused)
	}
	return err
}

// approve reports whether to go on and act on what is described. A dry run says what it would do, and stops.
func (b *bulk) approve(ctx context.Context, matched int64, what string) (bool, error) {
	switch {
	case b.dryRun:
		return false, b.app.report(bulkJSON{Matched: matched}, "Would %s %s.", strings.ToLower(b.do), what)
	case b.yes:
		return true, nil
	case !isTerminal(os.Stdin):
		return false, usage("this would %s %s, and there is no terminal to ask on; add --yes to go ahead", strings.ToLower(b.do), what)
	}
	fmt.Fprintf(os.Stderr, "%s %s? [y/N] ", b.do, human.Line(what))
	answer, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(os.Stderr)
	} else if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return true, nil
	}
	return false, cmp.Or(ctx.Err(), errors.New("nothing was changed"))
}
