package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// app is what the commands share.
type app struct {
	db     string
	json   bool
	stdout *output

	started bool // the command line was accepted
	opened  []io.Closer
	abort   atomic.Pointer[func()]
}

// open opens the database, which must exist, until the command ends.
func (a *app) open(ctx context.Context) (*jobs.Client, error) {
	db, err := a.openAt(ctx, a.address(), false)
	if errors.Is(err, store.ErrNoDatabase) {
		return nil, fmt.Errorf("%w; name the database with --db or WARREN_DB, or create one by enqueueing a job", err)
	} else if err != nil {
		return nil, err
	}
	return jobs.NewClient(db), nil
}

// create is open for a command that may create the database. Check the input first.
func (a *app) create(ctx context.Context) (*jobs.Client, error) {
	db, err := a.openAt(ctx, a.address(), true)
	if err != nil {
		return nil, err
	}
	return jobs.NewClient(db), nil
}

// openAt opens any database until the command ends, and says so if it creates it.
func (a *app) openAt(ctx context.Context, at string, create bool) (address.DB, error) {
	db, err := address.Open(ctx, at, create)
	if err != nil {
		return nil, err
	}
	if a.opened = append(a.opened, db); db.Created() {
		a.say("Created the database %s.", address.Display(at))
	}
	return db, nil
}

// withClient returns a command's RunE, which runs on a database that exists.
func (a *app) withClient(run func(ctx context.Context, client *jobs.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), client, args)
	}
}

// withJobs is withClient for a command whose arguments are jobs' ids.
func (a *app) withJobs(run func(ctx context.Context, client *jobs.Client, ids []int64) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ids, err := parseIDs(args)
		if err != nil {
			return err
		}
		return a.withClient(func(ctx context.Context, client *jobs.Client, _ []string) error { return run(ctx, client, ids) })(cmd, args)
	}
}

func (a *app) close() error {
	var errs []error
	for _, opened := range a.opened {
		errs = append(errs, opened.Close())
	}
	return errors.Join(errs...)
}

// say tells the person what happened, on a line of standard error.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, human.Line(fmt.Sprintf(format, args...)))
}

// sayUnless tells of a success unless there is an error, which it returns.
func (a *app) sayUnless(err error, format string, args ...any) error {
	if err == nil {
		a.say(format, args...)
	}
	return err
}
