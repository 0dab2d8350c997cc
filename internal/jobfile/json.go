package jobfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/warren-queue/warren/internal/rules"
)

// maxDepth is as deep as encoding/json reads.
const maxDepth = 10_000

// layout is where a reader is in a JSON file.
type layout int

const (
	undecided layout = iota
	values           // one after another
	arrayStart
	arrayRest
	arrayEnded
)

func (r *reader) nextJSON() ([]byte, error) {
	for {
		c, err := r.significant()
		if errors.Is(err, io.EOF) && (r.layout == arrayStart || r.layout == arrayRest) {
			return nil, r.fail(r.line, "the file ends before its array is closed")
		} else if err != nil {
			return nil, err
		}
		switch {
		case r.layout == undecided && c == '[':
			if err := r.decide(); err != nil {
				return nil, err
			}
		case r.layout == undecided, r.layout == values:
			r.layout = values
			return r.value()
		case r.layout == arrayEnded:
			return nil, r.fail(r.line, "more follows the array of jobs: give one array, or one value on each line")
		case c == ']':
			r.skip(1)
			r.layout = arrayEnded
		case r.layout == arrayStart:
			r.layout = arrayRest
			return r.value()
		case c != ',':
			return nil, r.fail(r.line, "invalid JSON: a comma or ] must follow an element of the array")
		default:
			r.skip(1)
			if _, err := r.significant(); err == nil {
				return r.value()
			} else if !errors.Is(err, io.EOF) {
				return nil, err
			}
		}
	}
}

// significant skips white space and returns the next byte, which stays unread.
func (r *reader) significant() (byte, error) {
	for {
		next, err := r.in.Peek(1)
		if err != nil {
			return 0, err
		}
		c := next[0]
		if c == bom[0] { // joined files have a mark each
			if next, _ = r.in.Peek(len(bom)); string(next) == bom {
				r.skip(len(bom))
				continue
			}
		}
		if r.count(c); !isSpace(c) {
			return c, nil
		}
		r.skip(1)
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// decide looks ahead to tell one array of jobs from jobs that are arrays. In a
// pipe, an array that passes its first line is taken as the former at once, so
// that its jobs go in as they arrive.
func (r *reader) decide() error {
	f := frame{oneLine: r.live}
	if err := r.collect(&f); err != nil {
		return err
	}
	seen := r.item
	r.item, r.layout = nil, arrayStart
	for f.closed && len(seen) <= 2*rules.MaxPayload && r.layout != values {
		c, err := r.in.ReadByte()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if seen = append(seen, c); !isSpace(c) {
			r.layout = values
		}
	}
	if r.layout == arrayStart {
		seen = seen[1:]
	}
	r.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(seen), r.in), bufferSize)
	return nil
}

// collect reads into r.item until the frame, the input or the limit on size ends it.
func (r *reader) collect(f *frame) error {
	for r.item = r.item[:0]; len(r.item) <= rules.MaxPayload; {
		window, err := r.window()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		n, ended := f.scan(window)
		r.item = append(r.item, window[:n]...)
		if r.skip(n); ended {
			return nil
		}
	}
	return nil
}

// value reads one value, and returns it without white space so that its layout makes no difference.
func (r *reader) value() ([]byte, error) {
	var f frame
	if err := r.collect(&f); err != nil {
		return nil, err
	}
	line := r.line
	r.line += f.lines
	switch {
	case f.depth > maxDepth:
		return nil, r.fail(line, "the value is nested more than %d deep", maxDepth)
	case len(r.item) > rules.MaxPayload:
		return nil, r.tooLarge(line)
	}
	if err := r.checkText(r.item, line); err != nil {
		return nil, err
	}
	if !f.spaced && json.Valid(r.item) {
		return r.item, nil
	}
	r.compact.Reset()
	if json.Compact(&r.compact, r.item) != nil {
		return nil, r.explain(line)
	}
	return r.compact.Bytes(), nil
}

// explain describes the invalid value in r.item.
func (r *reader) explain(line int) error {
	err := json.Unmarshal(r.item, new(json.RawMessage))
	if first := r.item[0]; r.layout == values && first != '{' && first != '[' {
		return r.fail(line, "invalid JSON: %.40q is not a value; for a job per line of text, use --lines", r.item)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if later := bytes.Count(bytes.TrimSpace(r.item[:syntax.Offset]), []byte("\n")); later > 0 {
			return r.fail(line, "invalid JSON: %v, on line %d", err, line+later)
		}
	}
	return r.fail(line, "invalid JSON: %v", err)
}
