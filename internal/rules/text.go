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

// particulars are what differs between errors with one cause. The first
// alternative matches what looks like one and is not: a status says what went wrong.
var particulars = regexp.MustCompile(strings.Join([]string{
	`((?i:\b(?:status|code|http(?:/[\d.]+)?)[ :=]+)\d{1,3}\b)`,
	`[a-zA-Z][\w+.-]*://[^\s"'<>]*[^\s"'<>:,.;)]`,         // a URL
	`(?:\B/|\B\.\.?/|\b[A-Z]:\\)[^\s"'<>]*[^\s"'<>:,.;)]`, // a path
	`[\w.+-]+@[\w.-]*\w`,                                       // an email address
	`\[[\da-f]*:[\da-f]*:[\da-f:]*\](?::\d+)?`,                 // an IPv6 address
	`(?:\B-)?(?:\w+-)*\w*\d[\wµ]*(?:[-+.:,]\w*\d[\wµ]*|-\w+)*`, // a word with a digit: ids, numbers and times
}, "|"))

// ErrorPattern is an error's first line with its particulars replaced by "#".
func ErrorPattern(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if line = Cut(strings.TrimSpace(line), 1024); !strings.ContainsAny(line, `0123456789@/\`) {
		return Cut(line, 200)
	}
	var pattern strings.Builder
	from := 0
	for _, match := range particulars.FindAllStringSubmatchIndex(line, -1) {
		if isStatus := match[2] >= 0; !isStatus {
			pattern.WriteString(line[from:match[0]] + "#")
			from = match[1]
		}
	}
	return Cut(pattern.String()+line[from:], 200)
}

// Cause identifies an error's group. It is positive and exact as a JSON number.
func Cause(text string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(ErrorPattern(text))) // a hash never fails
	return int64(hash.Sum64()>>12) + 1
}
