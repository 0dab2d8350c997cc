package human

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{Line("naïve 名\x1b[2J\xff\n\u009b\u202e"), `naïve 名\x1b[2J\xff\n\u009b\u202e`},
		{Text("a\tb\r\nc\rd"), "a\tb\nc\\rd"},
		{Cut("名名名", 3), "名名名"},
		{Cut("名名名名", 3), "名名…"},
		{Count(1, "job"), "1 job"},
		{Count(12000, "job"), "12,000 jobs"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b]0;title\a\xc2\xc2\x9b")
	f.Fuzz(func(t *testing.T, text string) {
		if safe := Line(text); !utf8.ValidString(safe) || strings.ContainsFunc(safe, Unsafe) || Line(safe) != safe {
			t.Errorf("Line(%q) = %q", text, safe)
		}
	})
}
