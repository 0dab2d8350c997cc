// Package jobfile reads the payloads in a file of jobs, as people and programs
// save them, in memory that is bounded whatever the file holds.
package jobfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warren-queue/warren/internal/rules"
)

// Format says what makes one job.
type Format int

// The formats.
const (
	JSON  Format = iota // a JSON value, or an element if the file is one array
	Lines               // a line of text that is not blank
	Null                // the bytes before a NUL, as find -print0 writes them
)

// Error is a fault in a file.
type Error struct {
	Line   int // for the Null format, the number of the item
	Reason string
	unit   string
}

func (e *Error) Error() string { return fmt.Sprintf("%s %d: %s", e.unit, e.Line, e.Reason) }

const (
	bufferSize = 64 << 10
	bom        = "\uFEFF"
)

// reader yields one payload at a time, and never waits for input beyond the end of it.
type reader struct {
	in      *bufio.Reader
	format  Format
	live    bool // more input may be slow to come
	started bool

	line    int  // of the next byte
	afterCR bool // so a newline starts no further line
	item    []byte
	layout  layout
	compact bytes.Buffer
}

func newReader(in io.Reader, format Format, live bool) *reader {
	return &reader{in: bufio.NewReaderSize(in, bufferSize), format: format, live: live, line: 1}
}

// next returns a payload that is valid until the next call, or io.EOF.
func (r *reader) next() ([]byte, error) {
	if r.format == Null {
		return r.nextItem()
	}
	if !r.started {
		r.started = true
		first, err := r.in.Peek(1)
		if err != nil {
			return nil, err
		}
		if first[0] >= utf8.RuneSelf { // the decoder waits for three bytes, and a pipe's first job may be shorter
			r.in = bufio.NewReaderSize(transform.NewReader(r.in, unicode.BOMOverride(transform.Nop)), bufferSize)
		}
	}
	if r.format == Lines {
		return r.nextLine()
	}
	return r.nextJSON()
}

func (r *reader) fail(line int, format string, args ...any) error {
	e := &Error{Line: line, Reason: fmt.Sprintf(format, args...), unit: "line"}
	if r.format == Null {
		e.unit = "item"
	}
	return e
}

func (r *reader) tooLarge(line int) error {
	return r.fail(line, "the payload is over the limit of %d MiB", rules.MaxPayload>>20)
}

// window returns the input that has arrived, waiting only if there is none.
func (r *reader) window() ([]byte, error) {
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	return r.in.Peek(r.in.Buffered())
}

func (r *reader) skip(n int) { _, _ = r.in.Discard(n) } // they were peeked

// count follows line ends, which are LF, CRLF or CR.
func (r *reader) count(c byte) {
	if c == '\r' || c == '\n' && !r.afterCR {
		r.line++
	}
	r.afterCR = c == '\r'
}

// until reads r.item, and returns the byte out of ends that ended it, or 0 at the end of the input.
func (r *reader) until(ends string) (byte, error) {
	for r.item = r.item[:0]; ; {
		window, err := r.window()
		if errors.Is(err, io.EOF) && len(r.item) > 0 {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		n := bytes.IndexAny(window, ends)
		if n < 0 {
			n = len(window)
		}
		if len(r.item)+n > rules.MaxPayload {
			return 0, r.tooLarge(r.line)
		}
		if r.item = append(r.item, window[:n]...); n < len(window) {
			r.skip(n + 1)
			return window[n], nil
		}
		r.skip(n)
	}
}

func (r *reader) nextItem() ([]byte, error) {
	for {
		_, err := r.until("\x00")
		if r.line++; err != nil || len(r.item) > 0 {
			return r.item, err
		}
	}
}

func (r *reader) nextLine() ([]byte, error) {
	for {
		line := r.line
		end, err := r.until("\r\n")
		if err != nil {
			return nil, err
		}
		r.afterCR = r.afterCR && len(r.item) == 0
		r.count(end)
		if text := bytes.TrimPrefix(r.item, []byte(bom)); len(bytes.TrimSpace(text)) > 0 { // joined files have a mark each
			return text, r.checkText(text, line)
		}
	}
}

func (r *reader) checkText(text []byte, line int) error {
	if bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text) {
		return r.fail(line, "this is not UTF-8 text: save the file as UTF-8, or use --null for what find -print0 writes")
	}
	return nil
}
