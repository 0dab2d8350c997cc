package main

import (
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/lmittmann/tint"

	"github.com/warren-queue/warren/internal/human"
)

// logger logs to standard error, in colour on a terminal.
func (a *app) logger() *slog.Logger {
	out, options := io.Writer(os.Stderr), &tint.Options{TimeFormat: time.DateTime, NoColor: true, ReplaceAttr: safeAttr}
	if isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows" {
		out, options.NoColor = overBar{}, os.Getenv("NO_COLOR") != ""
	}
	return slog.New(tint.NewTextHandler(out, options))
}

// overBar writes a line to the terminal in place of any progress bar.
type overBar struct{}

func (overBar) Write(line []byte) (int, error) {
	_, err := os.Stderr.WriteString("\r\x1b[K" + string(line))
	return len(line), err
}

// With colour, tint turns the four characters \x1b into an escape; without, it ends a value at U+FFFD.
var misreadByTint = strings.NewReplacer(`\x1b`, `\x1B`, "\uFFFD", "?")

func safeAttr(_ []string, attr slog.Attr) slog.Attr {
	kind := attr.Value.Kind()
	if kind != slog.KindString && kind != slog.KindAny || attr.Key == slog.LevelKey {
		return attr
	}
	summary, _, _ := strings.Cut(attr.Value.String(), "\n\n")                // a command's output follows, which 'warren show' has
	return slog.String(attr.Key, misreadByTint.Replace(human.Text(summary))) // tint quotes newlines and tabs
}
