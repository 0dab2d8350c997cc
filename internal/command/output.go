package command

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/warren-queue/warren/internal/rules"
)

// head keeps the start of what is written, as much as a result may be.
type head struct {
	data []byte
	cut  bool
}

func (h *head) Write(data []byte) (int, error) {
	room := min(len(data), rules.MaxOutput-len(h.data))
	h.data, h.cut = append(h.data, data[:room]...), h.cut || room < len(data)
	return len(data), nil
}

// result drops a character that the cut split, so that text stays text.
func (h *head) result() []byte {
	for n := 0; h.cut && n < utf8.UTFMax; n++ {
		if text := h.data[:len(h.data)-n]; utf8.Valid(text) {
			return text
		}
	}
	return h.data
}

// tailSize leaves room in an error for its first line.
const tailSize = rules.MaxError - 1024

// tail keeps the end of what is written.
type tail struct{ data []byte }

func (t *tail) Write(data []byte) (int, error) {
	if t.data = append(t.data, data...); len(t.data) > 4*tailSize {
		t.data = append(t.data[:0], t.data[len(t.data)-2*tailSize:]...)
	}
	return len(data), nil
}

// failure adds what was written to an error. Errors are grouped by their first
// line and programs end with the cause, so the last line also comes first.
func (t *tail) failure(err error) error {
	text := strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(string(t.data), "\uFFFD"), "\x00", "\uFFFD"))
	if len(text) > tailSize {
		text = "…" + strings.ToValidUTF8(text[len(text)-tailSize:], "")
	}
	switch lastBreak := strings.LastIndexAny(text, "\r\n"); {
	case text == "":
		return err
	case lastBreak < 0:
		return fmt.Errorf("%w: %s", err, text)
	default:
		return fmt.Errorf("%w: %s\n\n%s", err, rules.Cut(strings.TrimSpace(text[lastBreak:]), 512), text)
	}
}
