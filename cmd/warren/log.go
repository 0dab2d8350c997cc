package main

import (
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
	colour := isTerminal(os.Stderr) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows"
	return slog.New(tint.NewHandler(os.Stderr, &tint.Options{TimeFormat: time.DateTime, NoColor: !colour, ReplaceAttr: safeAttr}))
}

// With colour, tint turns the four characters \x1b into an escape; without, it ends a value at U+FFFD.
var misreadByTint = strings.NewReplacer(`\x1b`, `\x1B`, "\uFFFD", "?")

func safeAttr(_ []string, attr slog.Attr) slog.Attr {
	kind := attr.Value.Kind()
	if kind != slog.KindString && kind != slog.KindAny || attr.Key == slog.LevelKey {
		return attr
	}
	return slog.String(attr.Key, misreadByTint.Replace(human.Text(attr.Value.String()))) // tint quotes newlines and tabs
}
