package main

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/lmittmann/tint"
)

func TestALogValueCannotActOnATerminal(t *testing.T) {
	for _, noColour := range []bool{false, true} {
		for _, text := range []string{"\x1b[2J end", `\x1b[2J end`, "\u009b[2J\r\n end", "\xff\uFFFD end"} {
			var line strings.Builder
			slog.New(tint.NewTextHandler(&line, &tint.Options{NoColor: noColour, ReplaceAttr: safeAttr})).Warn("failed", "queue", text, "error", errors.New(text))
			if got := line.String(); strings.Contains(got, "\x1b[2J") || strings.ContainsAny(got, "\u009b\r") || strings.Count(got, "\n") != 1 || strings.Count(got, " end") != 2 {
				t.Errorf("%q is logged as %q", text, got)
			}
		}
	}
}
