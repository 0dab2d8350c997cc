package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"
)

// childArg makes this program take one measurement. The child reads a request
// on standard input and prints each figure that it records on a line.
const childArg = "measure"

type request struct {
	System, Workload string
	Address          string
	Window           time.Duration
	Slow             time.Duration // added to the time limit
	Profile          string        // a file for a CPU profile, if not empty
}

// timeLimit leaves room to open, fill, measure and stop.
func timeLimit(window time.Duration) time.Duration {
	return 15*time.Second + 5*window
}

// measureInChild keeps a system's heap, goroutines and hangs away from every other measurement.
func measureInChild(ctx context.Context, req request) (sample, error) {
	self, err := os.Executable()
	if err != nil {
		return sample{}, err
	}
	input, err := json.Marshal(req)
	if err != nil {
		return sample{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit(req.Window)+req.Slow)
	defer cancel()

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, childArg)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	err = cmd.Run()
	s := sample{timedOut: err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)}
	if err != nil && !s.timedOut {
		return sample{}, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	for line := range strings.Lines(stderr.String()) {
		if note, ok := strings.CutPrefix(line, notePrefix); ok {
			log.Print("  ", note)
		}
	}
	for line := range strings.FieldsSeq(stdout.String()) {
		if s.value, err = strconv.ParseFloat(line, 64); err != nil {
			return sample{}, fmt.Errorf("read the child's figure: %w", err)
		}
		s.measured = true
	}
	return s, nil
}

const notePrefix = "note: "

// note shows a detail behind a child's figure.
func note(format string, args ...any) { log.Printf(notePrefix+format, args...) }

func runChild(in io.Reader, out io.Writer) (err error) {
	var req request
	if err := json.NewDecoder(in).Decode(&req); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	chosenSystems, err := chooseSystems(req.System)
	if err != nil {
		return err
	}
	known := append(slices.Clone(workloads), ticker)
	i := slices.IndexFunc(known, func(w workload) bool { return w.name == req.Workload })
	if i < 0 {
		return fmt.Errorf("unknown workload %q", req.Workload)
	}
	sys, w := chosenSystems[0], known[i]

	// The parent enforces the limit. A context that could be cancelled would
	// cost the SQLite driver extra work on each statement.
	ctx := context.Background()
	q, err := sys.open(ctx, req.Address)
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	var recordErr error
	defer func() { err = errors.Join(err, recordErr, q.close()) }()

	t := &trial{request: req, queue: q, record: func(value float64) {
		_, recordErr = fmt.Fprintln(out, value)
	}}
	if w.prepare != nil {
		if err := w.prepare(ctx, t); err != nil {
			return err
		}
	}
	return profiled(req.Profile, func() error { return w.run(ctx, t) })
}

// profiled calls run, under the CPU profiler unless path is empty.
func profiled(path string, run func() error) (err error) {
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return run()
}
