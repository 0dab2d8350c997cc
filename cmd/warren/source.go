package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/jobfile"
	"github.com/warren-queue/warren/jobs"
)

// sourceFlags says where payloads come from, when that is not an argument.
type sourceFlags struct {
	path               string
	lines, null, whole bool
}

func (f *sourceFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.path, "file", "f", "", "a job for each JSON value in the file `F`, or - for standard input")
	cobra.CheckErr(cmd.MarkFlagFilename("file"))
	cmd.Flags().BoolVar(&f.lines, "lines", false, "with --file, a job for each line of text that is not blank")
	cmd.Flags().BoolVarP(&f.null, "null", "0", false, "with --file, a job for each item that find -print0 writes")
	cmd.Flags().BoolVar(&f.whole, "whole", false, "with --file, one job whose payload is the whole file")
}

// source is the payloads that a command was given: one, or a file of them.
type source struct {
	payload []byte
	file    *jobfile.File
	name    string
	total   int64 // zero for a pipe
}

// open finds the payloads, given the optional PAYLOAD argument. It validates a regular file whole.
func (f *sourceFlags) open(a *app, cmd *cobra.Command, argument []string) (*source, error) {
	if err := atMostOne(cmd, "lines", "null", "whole"); err != nil {
		return nil, err
	}
	switch fromFile := given(cmd, "file"); {
	case fromFile && len(argument) > 0:
		return nil, usage("give PAYLOAD or --file, not both")
	case !fromFile && (f.lines || f.null || f.whole):
		return nil, usage("--lines, --null and --whole need --file; for standard input, use --file -")
	case !fromFile && len(argument) == 0:
		return nil, usage("PAYLOAD is missing; to read jobs from standard input, use --file -")
	case !fromFile:
		return &source{payload: []byte(argument[0])}, nil
	case !f.whole && given(cmd, "unique"):
		return nil, usage("--unique would give every job in the file the same key; use --unique-payload")
	}
	s, file := &source{name: "standard input"}, os.Stdin
	if f.path != "-" {
		var err error
		if file, err = os.Open(f.path); err != nil {
			return nil, err
		}
		s.name, a.opened = f.path, append(a.opened, file)
	}
	if err := f.read(cmd.Context(), a, s, file); err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was enqueued", s.name, err)
	}
	return s, nil
}

func (f *sourceFlags) read(ctx context.Context, a *app, s *source, file *os.File) (err error) {
	format := jobfile.JSON
	switch {
	case f.whole:
		s.payload, err = interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(file, jobs.MaxPayload+1)) })
		if len(s.payload) > jobs.MaxPayload {
			return errors.New("the payload is over the limit of 16 MiB")
		}
		return err
	case f.lines:
		format = jobfile.Lines
	case f.null:
		format = jobfile.Null
	}
	if s.file, err = jobfile.New(file, format); err != nil {
		return err
	}
	bar := a.progress("Checking", 0)
	defer bar.clear()
	s.total, err = s.file.Validate(ctx, bar.set)
	return err
}

func (s *source) batches(ctx context.Context) iter.Seq2[[][]byte, error] {
	if s.file != nil {
		return s.file.Batches(ctx)
	}
	return func(yield func([][]byte, error) bool) { yield([][]byte{s.payload}, nil) }
}
