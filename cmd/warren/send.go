package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// sender is what enqueue and publish share: their flags, and the way from payloads to receipts.
type sender struct {
	app    *app
	job    jobFlags
	source sourceFlags
	wait   bool

	sent, stored, duplicates int64 // a payload that is published may be stored many times
	awaited                  []int64
}

func (s *sender) addFlags(cmd *cobra.Command, defaultKind string) {
	s.source.add(cmd)
	s.job.addCommon(s.app, cmd, defaultKind)
	s.job.addTiming(cmd)
	cmd.Flags().BoolVar(&s.wait, "wait", false, "wait for it to finish, and print its result in place of its id")
}

// send stores every payload, in batches that are each all or none.
func (s *sender) send(ctx context.Context, client *jobs.Client, from *source, store func([][]byte) ([]jobs.Receipt, error)) error {
	bar := s.app.progress("Enqueueing", from.total)
	defer bar.clear()
	for payloads, err := range from.batches(ctx) {
		var receipts []jobs.Receipt
		if err == nil {
			receipts, err = store(payloads)
		}
		if err != nil {
			return s.explain(err, from, len(payloads))
		}
		s.sent += int64(len(payloads))
		s.note(receipts, from.file != nil)
		bar.set(s.sent)
	}
	if bar.clear(); from.file != nil && s.duplicates > 0 {
		s.app.say("Enqueued %s, and found %s.", human.Count(s.stored, "job"), human.Count(s.duplicates, "duplicate"))
	} else if from.file != nil {
		s.app.say("Enqueued %s.", human.Count(s.stored, "job"))
	}
	return s.app.await(ctx, client, s.awaited)
}

// explain says how far a file got. That is a failure, and not wrong usage, whatever its cause.
func (s *sender) explain(err error, from *source, batch int) error {
	switch {
	case from.file == nil:
		return err
	case errors.Is(err, jobs.ErrOutcomeUnknown):
		return fmt.Errorf("%s: %s; %s went in, and perhaps the next %s", from.name, err.Error(), human.Count(s.sent, "job"), comma(batch))
	case errors.Is(err, context.Canceled):
		err = errInterrupted
	}
	return fmt.Errorf("%s: %s; %s went in before that", from.name, err.Error(), human.Count(s.sent, "job"))
}

type receiptJSON struct {
	ID        int64  `json:"id"`
	Queue     string `json:"queue"`
	Duplicate bool   `json:"duplicate"`
}

// note counts receipts and prints them. A reader that goes away does not stop the enqueueing.
func (s *sender) note(receipts []jobs.Receipt, ofFile bool) {
	var text bytes.Buffer
	lines, quiet := newJSONLines(&text), ofFile && isTerminal(s.app.stdout.file)
	for _, receipt := range receipts {
		if !receipt.Duplicate {
			s.stored++
		} else if s.duplicates++; !ofFile {
			s.app.say("Job %d in %s has that key already, so no job was added.", receipt.ID, receipt.Queue)
		}
		switch {
		case s.wait:
			s.awaited = append(s.awaited, receipt.ID)
		case s.app.json:
			_ = lines.write(receiptJSON{receipt.ID, receipt.Queue, receipt.Duplicate}) // a buffer takes anything
		case !quiet:
			text.Write(append(strconv.AppendInt(text.AvailableBuffer(), receipt.ID, 10), '\n'))
		}
	}
	_, _ = s.app.stdout.Write(text.Bytes()) // it keeps its error
}
