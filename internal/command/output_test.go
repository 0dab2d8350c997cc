package command

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/warren-queue/warren/internal/rules"
)

func TestAResultIsCutBetweenCharacters(t *testing.T) {
	var stdout head
	fmt.Fprint(&stdout, strings.Repeat("名", rules.MaxOutput))
	if result := stdout.result(); len(result) != rules.MaxOutput/3*3 || !utf8.Valid(result) {
		t.Errorf("the result has %d bytes, valid: %v", len(result), utf8.Valid(result))
	}
}

func TestAnErrorStartsAndEndsWithTheLastLine(t *testing.T) {
	var stderr tail
	for i := range 100_000 {
		fmt.Fprintln(&stderr, "noise \x00\xff", i)
	}
	fmt.Fprintln(&stderr, "KeyError: 'to'")
	text := stderr.failure(errors.New("exit status 1")).Error()
	if !strings.HasPrefix(text, "exit status 1: KeyError: 'to'\n\n…") || !strings.HasSuffix(text, " 99999\nKeyError: 'to'") || rules.CleanError(text) != text {
		t.Errorf("the error is %q", text)
	}
	if len(stderr.data) > 5*tailSize {
		t.Errorf("it holds %d bytes", len(stderr.data))
	}
}
