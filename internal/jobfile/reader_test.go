package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren-queue/warren/internal/rules"
)

func readAll(in io.Reader, format Format, live bool) (payloads []string, err error) {
	for r := newReader(in, format, live); ; {
		payload, err := r.next()
		if errors.Is(err, io.EOF) {
			return payloads, nil
		} else if err != nil {
			return payloads, err
		}
		payloads = append(payloads, string(payload))
	}
}

func utf16(text string, order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestAFileGivesTheSameJobsHoweverItIsSaved(t *testing.T) {
	for format, sample := range map[Format][]string{
		JSON:  {`{"to":"Zoë [a]","n":9007199254740993}`, `"a \" \\"`, `[1,{}]`, `-1.10e3`, `null`},
		Lines: {"Zoë.jpg", " two  words ", `{"not": json`},
	} {
		plain := strings.Join(sample, "\n") + "\n"
		windows := strings.ReplaceAll(plain, "\n", "\r\n")
		forms := map[string]string{
			"plain": plain, "no last newline": plain[:len(plain)-1], "CRLF": windows, "CR": strings.ReplaceAll(plain, "\n", "\r"),
			"blank lines": "\n" + strings.ReplaceAll(plain, "\n", "\n \t\n"), "BOM": bom + windows,
			"joined files": bom + strings.Join(sample, "\n"+bom),
			"UTF-16LE":     utf16(windows, unicode.LittleEndian), "UTF-16BE": utf16(plain, unicode.BigEndian),
		}
		if format == JSON {
			forms["array"] = "[" + strings.Join(sample, ",") + "]"
			forms["pretty array"] = indent(forms["array"])
			for _, value := range sample {
				forms["pretty values"] += indent(value) + "\n"
			}
		}
		for name, text := range forms {
			for _, live := range []bool{false, true} {
				if got, err := readAll(iotest.OneByteReader(strings.NewReader(text)), format, live); err != nil || !slices.Equal(got, sample) {
					t.Errorf("format %d, %s, live %v: %q, %v", format, name, live, got, err)
				}
			}
		}
	}
}

func indent(value string) string {
	var pretty bytes.Buffer
	_ = json.Indent(&pretty, []byte(value), "", "  ")
	return pretty.String()
}

func TestWhatMakesAJob(t *testing.T) {
	long := `"` + strings.Repeat("x", 3*bufferSize) + `"`
	for _, test := range []struct {
		format Format
		text   string
		want   []string
	}{
		{JSON, "", nil},
		{JSON, "[ ]\n", nil},
		{JSON, "[1,2]\n", []string{"1", "2"}},
		{JSON, "[1,2]\n[3]\n", []string{"[1,2]", "[3]"}},
		{JSON, "[[1,2]]", []string{"[1,2]"}},
		{JSON, long + "\n1", []string{long, "1"}},
		{Null, "a\nb\x00\xff\x00\x00c", []string{"a\nb", "\xff", "c"}},
	} {
		if got, err := readAll(strings.NewReader(test.text), test.format, false); err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%.40q gives %.40q, %v; want %.40q", test.text, got, err, test.want)
		}
	}
}

func TestAnErrorNamesItsLine(t *testing.T) {
	for _, test := range []struct {
		format     Format
		text, want string
	}{
		{JSON, "{}\r\n\r\n{\"a\":1\r\n{}\r\n", "line 3: invalid JSON"},
		{JSON, "{\n\"a\": 1\n}\n{\n\"a\": tru\n}", "line 4: invalid JSON: invalid character '\\n' in literal true (expecting 'e'), on line 5"},
		{JSON, "photo.jpg\n", `line 1: invalid JSON: "photo.jpg" is not a value; for a job per line of text, use --lines`},
		{JSON, "[\n1,\n2\n3]", "line 4: invalid JSON: a comma"},
		{JSON, "[\n1,\n2,", "line 3: the file ends before its array is closed"},
		{JSON, "1\n\"caf\xe9\"", "line 2: this is not UTF-8"},
		{JSON, strings.Repeat("[", 1e6), "line 1: the value is nested more than"},
		{Lines, "a\n\nb\x00c\x00", "line 3: this is not UTF-8 text: save the file as UTF-8, or use --null"},
	} {
		if _, err := readAll(strings.NewReader(test.text), test.format, false); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%.40q fails with %v, want %s", test.text, err, test.want)
		}
	}
}

// endless yields x for ever, and counts it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestAnEndlessPayloadIsRefusedAtTheLimit(t *testing.T) {
	for _, format := range []Format{JSON, Lines, Null} {
		var rest endless
		_, err := readAll(io.MultiReader(strings.NewReader(`"`), &rest), format, true)
		if err == nil || !strings.Contains(err.Error(), "over the limit") || rest.read > rules.MaxPayload+2*bufferSize {
			t.Errorf("format %d: %v, after reading %d bytes", format, err, rest.read)
		}
	}
}

// FuzzJSON compares the reader with encoding/json.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{"{\"a\":[1]}\n\"\\\\\" 2", "[1, {\"a\": \"]\"},\n[]]", "[1]\n[2]", "{\"a\":\n{}", "[1,]", "1,2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := readAll(strings.NewReader(text), JSON, false)
		if !utf8.ValidString(text) || strings.Contains(text, bom) {
			return
		}
		if inPieces, piecesErr := readAll(iotest.OneByteReader(strings.NewReader(text)), JSON, false); !slices.Equal(got, inPieces) || (err == nil) != (piecesErr == nil) {
			t.Errorf("%q gives %q (%v), but byte by byte %q (%v)", text, got, err, inPieces, piecesErr)
		}
		switch want, valid, spaced := decodeAll(text); {
		case err == nil && (!valid || !slices.Equal(got, want)), err != nil && valid && spaced:
			t.Errorf("%q gives %q (%v), want %q (valid: %v)", text, got, err, want, valid)
		}
	})
}

// decodeAll also reports whether white space parts the values: the reader may refuse "1true", which the decoder splits.
func decodeAll(text string) (payloads []string, valid, spaced bool) {
	var values []json.RawMessage
	spaced = true
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, false, false
		}
		end := int(decoder.InputOffset())
		values, spaced = append(values, value), spaced && (end == len(text) || isSpace(text[end]))
	}
	if len(values) == 1 && values[0][0] == '[' {
		_ = json.Unmarshal(bytes.Clone(values[0]), &values)
	}
	for _, value := range values {
		var compact bytes.Buffer
		_ = json.Compact(&compact, value)
		payloads = append(payloads, compact.String())
	}
	return payloads, true, spaced
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\r\n b \rc")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := readAll(strings.NewReader(text), Lines, false)
		if !utf8.ValidString(text) || strings.ContainsAny(text, bom+"\x00") {
			return
		}
		lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
		if want := slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" }); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q (%v), want %q", text, got, err, want)
		}
	})
}
