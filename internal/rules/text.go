package rules

import (
	"cmp"
	"hash/fnv"
	"regexp"
	"strings"
)

// CleanError makes error text valid, free of NUL, not empty and at most MaxError bytes.
func CleanError(text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), 2*MaxError)], "\uFFFD"), "\x00", "\uFFFD")
	return cmp.Or(Cut(text, MaxError), unexplainedError)
}

// Cut shortens valid text to at most limit bytes, ending it with an ellipsis.
func Cut(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// particulars are what differs between errors with one cause: URLs, addresses,
// and words with a digit in them, which covers ids, numbers and times.
var particulars = regexp.MustCompile(`[a-zA-Z][\w+.-]*://[^\s"'<>]*[^\s"'<>:,.;)]|[\w.+-]+@[\w.-]*\w|(?:\w+-)*\w*\d\w*(?:[-.:]\w*\d\w*|-\w+)*`)

// ErrorPattern is an error's first line with its particulars replaced by "#".
func ErrorPattern(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = Cut(strings.TrimSpace(line), 1024)
	if strings.ContainsAny(line, "0123456789@/") {
		line = particulars.ReplaceAllLiteralString(line, "#")
	}
	return Cut(line, 200)
}

// Cause identifies an error's group. It is positive and exact as a JSON number.
func Cause(text string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(ErrorPattern(text))) // a hash never fails
	return int64(hash.Sum64()>>12) + 1
}
