package dashboard

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"html/template"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/warren-queue/warren/internal/human"
	"github.com/warren-queue/warren/jobs"
)

// formats are the templates' functions. Other people's text goes through line
// or text, which show the characters that would hide or reorder it.
var formats = template.FuncMap{
	"line":     human.Line,
	"text":     human.Text,
	"link":     link,
	"comma":    humanize.Comma,
	"jobs":     func(n int64) string { return human.Count(n, "job") },
	"duration": human.Duration,
	"states":   jobs.States,
	"count":    func(counts jobs.Counts, state jobs.State) int64 { return counts[state] },
	"ago":      ago,
	"utc":      func(t time.Time) string { return t.UTC().Format(time.DateTime + " UTC") },
	"percent":  func(fraction float64) int { return int(100 * fraction) },
}

func ago(t time.Time) string {
	if time.Since(t).Abs() < time.Second {
		return "now"
	}
	return human.Relative(t, time.Now())
}

// preview is the start of a text, on one line.
func preview(text string) string {
	const length = 160
	return human.Cut(human.Line(strings.Join(strings.Fields(human.Cut(text, 4*length)), " ")), length)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return human.Cut(human.Line(line), 200)
}

// maxShown is the most bytes of a payload or result that a page shows.
const maxShown = 64 << 10

// document is a payload or a result, laid out for reading.
type document struct {
	Text, Size, Download string
	Cut                  bool
}

func newDocument(content, download string) *document {
	d := &document{Size: humanize.IBytes(uint64(len(content))), Download: download}
	var indented bytes.Buffer
	switch {
	case !utf8.ValidString(content):
		shown := min(len(content), maxShown/16)
		d.Text, d.Cut = hex.Dump([]byte(content[:shown])), shown < len(content)
	case len(content) > maxShown:
		d.Text, d.Cut = strings.ToValidUTF8(content[:maxShown], ""), true
	case shallow(content) && json.Indent(&indented, []byte(content), "", "  ") == nil: // it leaves numbers as they are
		d.Text = indented.String()
	default:
		d.Text = content
	}
	return d
}

// shallow reports whether JSON is safe to indent, which takes the square of its depth.
func shallow(text string) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= 32; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			depth++
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth <= 32
}
