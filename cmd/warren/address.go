package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/internal/redact"
)

// address returns where the database is. Show it only through address.Display.
func (a *app) address() string { return cmp.Or(a.db, os.Getenv("WARREN_DB"), "warren.db") }

// addressForCommands returns the WARREN_DB of a worker's commands. It holds in
// any directory, and has no password that they would not have inherited anyway.
func (a *app) addressForCommands() (string, error) {
	switch at := a.address(); {
	case !address.IsPostgres(at):
		return filepath.Abs(at)
	case at == os.Getenv("WARREN_DB"):
		return at, nil
	default:
		return withoutPassword(at), nil
	}
}

var (
	userPassword    = regexp.MustCompile(`^(\w+://[^:@/?#]*):[^@/?#]*@`)
	keywordPassword = regexp.MustCompile(`(?s)(password)\s*=\s*('(\\.|[^'\\])*'|(\\.|\S)*)`)
)

// withoutPassword differs from address.Display in keeping the parameters, which may choose a schema or demand TLS.
func withoutPassword(at string) string {
	if redact.IsKeywords(at) {
		return keywordPassword.ReplaceAllString(at, "$1=''")
	}
	if redact.Ambiguous(at) {
		return address.Display(at)
	}
	place, query, _ := strings.Cut(userPassword.ReplaceAllString(at, "$1@"), "?")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return strings.HasSuffix(name, "password")
	})
	return strings.TrimSuffix(place+"?"+strings.Join(kept, "&"), "?")
}
