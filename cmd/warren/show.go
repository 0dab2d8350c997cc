package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

func showCommand(a *app) *cobra.Command {
	var payloadOnly bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a job, its errors, and why it is not running",
		Example: `  warren show 42
  warren show 42 --payload | ./send.sh`,
		Args: operands,
		RunE: a.withJobs(func(ctx context.Context, client *jobs.Client, ids []int64) error {
			job, err := client.Get(ctx, ids[0])
			if err != nil {
				return err
			}
			if payloadOnly {
				return a.printData(job.Payload, false)
			}
			return a.show(ctx, client, job)
		}),
	}
	cmd.Flags().BoolVar(&payloadOnly, "payload", false, "print only the payload, exactly as it is stored")
	return cmd
}

// details is all that is known of a job.
type details struct {
	*jobJSON
	Why        string        `json:"why,omitempty"`
	Parents    []int64       `json:"after,omitempty"`
	Dependents []int64       `json:"dependents,omitempty"`
	Failures   []failureJSON `json:"failures,omitempty"`
}

type failureJSON struct {
	Attempt int    `json:"attempt"`
	At      string `json:"at"`
	Error   string `json:"error"`
}

func (a *app) show(ctx context.Context, client *jobs.Client, job *jobs.Record) (err error) {
	d := details{jobJSON: newJobJSON(job)}
	d.Failures = mapped(job.Failures, func(f jobs.Failure) failureJSON { return failureJSON{f.Attempt, timestamp(f.At), f.Error} })
	if d.Why, err = client.Why(ctx, job.ID); err != nil {
		return err
	}
	if d.Parents, d.Dependents, err = client.Dependencies(ctx, job.ID, 0); err != nil {
		return err
	}
	if a.json {
		return a.report(d, "")
	}
	var s sheet
	s.describe(job, d)
	_, err = io.WriteString(a.stdout, s.String())
	return err
}

// sheet is labels with their values. It leaves out a value that is empty.
type sheet struct{ strings.Builder }

const labelWidth = 13

func (s *sheet) line(label, value string) { s.text(label, human.Line(value)) }

// text indents a value's further lines, so that none can pass for a label.
func (s *sheet) text(label, value string) {
	if value = strings.TrimRight(human.Text(value), "\n"); value != "" {
		fmt.Fprintf(s, "%-*s%s\n", labelWidth, label, strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", labelWidth)))
	}
}

func (s *sheet) number(label string, n int64) {
	if n != 0 {
		s.line(label, fmt.Sprint(n))
	}
}

func (s *sheet) time(label string, t time.Time) {
	if !t.IsZero() {
		s.line(label, human.Time(t, time.Now()))
	}
}

func (s *sheet) duration(label string, d time.Duration) {
	if d != 0 {
		s.line(label, human.Duration(d.Round(time.Microsecond)))
	}
}

// data shows text up to a screenful, and then says how to get it all.
func (s *sheet) data(label string, data []byte, whole string) {
	const limit = 4000
	if isBinary(data) {
		s.line(label, fmt.Sprintf("%s; '%s' prints it", preview(data), whole))
	} else if text := human.Cut(string(data), limit); text != string(data) {
		s.text(label, fmt.Sprintf("%s\n(%s; '%s' prints it all)", text, human.Count(len(data), "byte"), whole))
	} else {
		s.text(label, text)
	}
}

func (s *sheet) describe(job *jobs.Record, d details) {
	s.number("Job", job.ID)
	s.line("Queue", job.Queue)
	s.line("Kind", job.Kind)
	s.line("State", job.State.String())
	s.line("Why", d.Why)
	if job.Policy.Attempts > 0 {
		s.line("Attempt", fmt.Sprint(job.Attempt, " of ", job.Policy.Attempts))
	} else {
		s.line("Attempt", fmt.Sprint(job.Attempt))
	}
	s.number("Priority", int64(job.Priority))
	s.duration("Backoff", job.Policy.Backoff)
	s.duration("Max backoff", job.Policy.MaxBackoff)
	s.duration("Timeout", job.Policy.Timeout)
	s.time("Created", job.CreatedAt)
	if job.State.Waiting() && job.RunAt.After(job.CreatedAt) {
		s.time("Due", job.RunAt)
	}
	s.time("Started", job.StartedAt)
	s.time("Finished", job.FinishedAt)
	s.line("Exchange", job.Exchange)
	s.line("Routing key", job.RoutingKey)
	s.line("Unique key", job.UniqueKey)
	s.line("Order key", job.OrderKey)
	s.line("Limit key", job.LimitKey)
	s.line("After", someIDs(d.Parents))
	s.line("Dependents", someIDs(d.Dependents))
	for _, name := range slices.Sorted(maps.Keys(job.Headers)) {
		s.line("Header", name+"="+job.Headers[name])
	}
	if p := job.Progress; p != nil {
		s.line("Progress", strings.TrimSpace(fmt.Sprintf("%.0f%% %s", 100*p.Fraction, p.Note)))
	}
	s.data("Payload", job.Payload, fmt.Sprintf("warren show %d --payload", job.ID))
	s.data("Result", job.Result, fmt.Sprint("warren wait ", job.ID))
	s.number("Error group", job.Group)
	for _, f := range job.Failures {
		s.text("Error", fmt.Sprintf("attempt %d, %s\n%s", f.Attempt, human.Time(f.At, time.Now()), f.Error))
	}
}

// someIDs lists the first few ids.
func someIDs(ids []int64) string {
	const most = 10
	text := strings.Trim(fmt.Sprint(ids[:min(len(ids), most)]), "[]")
	if len(ids) > most {
		text += " and " + comma(len(ids)-most) + " more"
	}
	return text
}
