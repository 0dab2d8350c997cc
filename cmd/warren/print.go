package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// listing says how to print things of one type: as a table, or under --json as a line each.
type listing[T any] struct {
	columns []column
	row     func(T) []string
	rows    func(T) [][]string // in place of row, for a thing that takes several
	json    func(T) any
	empty   string // what to tell the person if there are none
}

func (l listing[T]) print(a *app, items []T) error {
	_, err := l.stream(a, func(yield func(T, error) bool) {
		for i := 0; i < len(items) && yield(items[i], nil); i++ {
		}
	})
	return err
}

// printAll returns the RunE of a command that prints all that fetch returns.
func printAll[T any](a *app, as listing[T], fetch func(*jobs.Client, context.Context) ([]T, error)) func(*cobra.Command, []string) error {
	return a.withClient(func(ctx context.Context, client *jobs.Client, _ []string) error {
		items, err := fetch(client, ctx)
		if err != nil {
			return err
		}
		return as.print(a, items)
	})
}

// stream prints items as they come, and returns their number.
func (l listing[T]) stream(a *app, items iter.Seq2[T, error]) (count int, err error) {
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	lines, rows := newJSONLines(out), newTable(out, a.stdout.width(), l.columns)
	for item, readErr := range items {
		if err = cmp.Or(err, readErr, a.stdout.err); err != nil {
			break
		}
		switch count++; {
		case a.json:
			err = lines.write(l.json(item))
		case l.row != nil:
			rows.add(l.row(item))
		default:
			for _, row := range l.rows(item) {
				rows.add(row)
			}
		}
	}
	switch {
	case a.json:
	case count > 0:
		rows.flush()
	case err == nil:
		a.say("%s", l.empty)
	}
	return count, cmp.Or(err, out.Flush())
}

// report prints a command's outcome: a line of text, or under --json a value.
func (a *app) report(value any, format string, args ...any) error {
	if a.json {
		return newJSONLines(a.stdout).write(value)
	}
	_, err := fmt.Fprintln(a.stdout, human.Line(fmt.Sprintf(format, args...)))
	return err
}

// printData prints bytes exactly, except on a terminal, where they are made safe.
func (a *app) printData(data []byte, endLine bool) error {
	if isTerminal(a.stdout.file) {
		data, endLine = []byte(human.Text(string(data))), true
	}
	if endLine && len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		data = append(data[:len(data):len(data)], '\n')
	}
	_, err := a.stdout.Write(data)
	return err
}

// jsonLines writes a value on each line.
type jsonLines struct {
	out     io.Writer
	line    bytes.Buffer
	encoder *json.Encoder
}

func newJSONLines(out io.Writer) *jsonLines {
	j := &jsonLines{out: out}
	j.encoder = json.NewEncoder(&j.line)
	j.encoder.SetEscapeHTML(false)
	return j
}

func (j *jsonLines) write(value any) error {
	j.line.Reset()
	if err := j.encoder.Encode(value); err != nil {
		return err
	}
	_, err := j.out.Write(escapeUnsafe(j.line.Bytes()))
	return err
}

// escapeUnsafe escapes the characters that JSON allows in a string and that a terminal would act on.
func escapeUnsafe(line []byte) []byte {
	if isASCII(line) {
		return line
	}
	safe := make([]byte, 0, len(line))
	for _, r := range string(line) {
		if r != '\n' && human.Unsafe(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}
