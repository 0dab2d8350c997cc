package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// cli is the warren command, built for one trial and aimed at its storage.
type cli struct{ dir, address string }

func withCLI(ctx context.Context, t *trial, use func(cli) error) (err error) {
	c := cli{address: t.Address}
	if c.dir, err = os.MkdirTemp("", tempPrefix); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(c.dir)) }()
	build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", c.dir, "./cmd/warren")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the CLI (run the benchmark from its own directory): %w: %s", err, output)
	}
	return use(c)
}

func (c cli) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(c.dir, "warren"), append([]string{"--db", c.address}, args...)...)
}

// timed runs a command with its output discarded.
func timed(cmd *exec.Cmd) (time.Duration, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return time.Since(start), nil
}

const commands = 3000

func xargs(ctx context.Context, t *trial) error {
	cmd := exec.CommandContext(ctx, "xargs", "-n1", "-P", strconv.Itoa(runtime.NumCPU()), "true")
	cmd.Stdin = strings.NewReader(strings.Repeat("job\n", commands))
	took, err := timed(cmd)
	if err == nil {
		t.record(commands / took.Seconds())
	}
	return err
}

func cliWorker(ctx context.Context, t *trial) error {
	if err := t.queue.enqueueBatch(ctx, newBatch(0, commands)); err != nil {
		return err
	}
	return withCLI(ctx, t, func(c cli) error {
		took, err := timed(c.command(ctx, "worker", queueName, "--drain", "--", "true"))
		if err == nil {
			t.record(commands / took.Seconds())
		}
		return err
	})
}

const fileLines = 1_000_000

func (c cli) enqueueFile(ctx context.Context) (*exec.Cmd, time.Duration, error) {
	file, err := os.Create(filepath.Join(c.dir, "jobs.jsonl"))
	if err != nil {
		return nil, 0, err
	}
	buffer := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffer)
	for i := 0; i < fileLines && err == nil; i++ {
		err = encoder.Encode(newJob(i))
	}
	if err := errors.Join(err, buffer.Flush(), file.Sync(), file.Close()); err != nil {
		return nil, 0, err
	}
	cmd := c.command(ctx, "enqueue", queueName, "--file", file.Name())
	took, err := timed(cmd)
	return cmd, took, err
}

func cliEnqueue(ctx context.Context, t *trial) error {
	return withCLI(ctx, t, func(c cli) error {
		_, took, err := c.enqueueFile(ctx)
		if err == nil {
			t.record(fileLines / took.Seconds())
		}
		return err
	})
}

// cliMemory records the larger peak of enqueueing and listing a million jobs.
func cliMemory(ctx context.Context, t *trial) error {
	return withCLI(ctx, t, func(c cli) error {
		enqueue, _, err := c.enqueueFile(ctx)
		if err != nil {
			return err
		}
		list := c.command(ctx, "list", "--json", "--limit", strconv.Itoa(fileLines))
		took, err := timed(list)
		if err != nil {
			return err
		}
		enqueuePeak, enqueueErr := peakMegabytes(enqueue.ProcessState)
		listPeak, listErr := peakMegabytes(list.ProcessState)
		note("enqueue %.0f MB; list %.0f MB in %v", enqueuePeak, listPeak, took.Round(time.Millisecond))
		t.record(max(enqueuePeak, listPeak))
		return errors.Join(enqueueErr, listErr)
	})
}
