// Package redact keeps the passwords in database addresses out of logs, errors and pages.
package redact

import (
	"regexp"
	"strings"
)

var (
	scheme   = regexp.MustCompile(`^\s*[A-Za-z][A-Za-z0-9+:]+://`)
	keywords = regexp.MustCompile(`(^|\s)(host|hostaddr|user|password|dbname|service)\s*=`)
	// An "@" after the host may only be in the value of a parameter. Anywhere else
	// it ends a password with an unescaped "/", "?" or "#", which parsers take for other parts.
	plainURL = regexp.MustCompile(`^(?:([^:@/?#]*)(:[^@/?#]*)?@)?([^@?#]*)(\?(?:[a-z_.]+=[^&]*&?)*)?$`)
	// A port that is no number is a password, in a URL that lacks its end.
	hosts     = regexp.MustCompile(`^((\[[^\]]*\]|[^:,/]*)(:\d*)?,)*(\[[^\]]*\]|[^:,/]*)(:\d*)?(/|$)`)
	quotedURL = regexp.MustCompile(`"postgres(ql)?://[^"]*`)
)

// IsURL reports whether an address starts with a scheme.
func IsURL(address string) bool { return scheme.MatchString(address) }

// IsKeywords reports whether an address is in PostgreSQL's "host=... dbname=..." form.
func IsKeywords(address string) bool { return !IsURL(address) && keywords.MatchString(address) }

// Ambiguous reports whether a URL's password cannot be told from its other parts.
func Ambiguous(address string) bool {
	return IsURL(address) && !plainURL.MatchString(address[len(scheme.FindString(address)):])
}

// Address returns a file's path as it is, and a server's address without its password or parameters.
func Address(address string) string {
	prefix := scheme.FindString(address)
	switch {
	case IsKeywords(address):
		return "PostgreSQL"
	case prefix == "":
		return address
	case Ambiguous(address):
		return prefix + "..."
	}
	parts := plainURL.FindStringSubmatch(address[len(prefix):])
	user, place := parts[1], parts[3]
	if strings.Contains(parts[4], "@") || !hosts.MatchString(place) { // a password may reach as far as that "@"
		return prefix + "..."
	}
	if user != "" {
		user += "@"
	}
	return prefix + user + place
}

// Quoted applies Address to each PostgreSQL URL that a message quotes, as when one is given in the wrong place.
func Quoted(message string) string {
	return quotedURL.ReplaceAllStringFunc(message, func(quoted string) string { return `"` + Address(quoted[1:]) })
}
