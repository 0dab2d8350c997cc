package rules_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// topicRouter binds each pattern to a queue of the same name.
func topicRouter(patterns ...string) *rules.Router {
	exchange := store.Exchange{Type: store.Topic}
	for _, pattern := range patterns {
		exchange.Bindings = append(exchange.Bindings, store.Binding{Queue: pattern, Pattern: pattern})
	}
	return rules.NewRouter(exchange)
}

func TestTopicsAgreeWithRabbitMQ(t *testing.T) {
	table, err := os.ReadFile("../../../shared/topic-routing.tsv")
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") == "" {
		t.Skip("the table of RabbitMQ's answers is not beside this checkout")
	} else if err != nil {
		t.Fatal(err)
	}
	var rows [][]string
	var patterns []string
	for _, line := range slices.Collect(strings.Lines(string(table)))[1:] {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		rows, patterns = append(rows, row), append(patterns, row[0])
	}
	if len(rows) != 6400 {
		t.Fatalf("the table has %d rows, want 6400", len(rows))
	}
	all := topicRouter(patterns...)
	for _, row := range rows {
		pattern, key, want := row[0], row[1], row[2] == "1"
		alone, together := len(topicRouter(pattern).Route(key)) == 1, slices.Contains(all.Route(key), pattern)
		if alone != want || together != want {
			t.Errorf("%q matches %q: %v alone and %v among the others, want %v", pattern, key, alone, together, want)
		}
	}
}

var topicCases = []struct {
	pattern, key string
	matches      bool
}{
	{"", "", true}, {"#", "", true}, {"*", "", false}, {"", ".", false},
	{"*.*", ".", true}, {"a.*", "a.", true}, {"a.*", "a", false}, {"a.*", "a.b.c", false},
	{"a.#", "a", true}, {"a.#.z", "a.z", true}, {"a.#.z", "a.z.b.z", true}, {"#.*.#", "", false},
	{"a*", "ab", false}, {"a*", "a*", true}, {"##", "a", false}, {"a", "*", false}, {"a", "#", false},
	{"a", "A", false}, {"a", "a ", false},
}

func TestTopicPatterns(t *testing.T) {
	for _, c := range topicCases {
		if got := len(topicRouter(c.pattern).Route(c.key)) == 1; got != c.matches {
			t.Errorf("%q matches %q = %v", c.pattern, c.key, got)
		}
	}
}

// A matcher that backtracks has some 10^50 ways to try here.
func TestManyHashesMatchInPolynomialTime(t *testing.T) {
	key := strings.Repeat("a.", 127)
	for _, hashes := range []string{strings.Repeat("#.", 127), strings.Repeat("#.a.", 63), strings.Repeat("#.*.", 63)} {
		router := topicRouter(hashes + "z")
		if miss, hit := router.Route(key+"a"), router.Route(key+"z"); len(miss) != 0 || len(hit) != 1 {
			t.Errorf("%.12q... routes to %q and %q, want none and one", hashes, miss, hit)
		}
	}
}

func TestRoutingToOneBindingAllocatesNothing(t *testing.T) {
	patterns := make([]string, 1000)
	for i := range patterns {
		patterns[i] = fmt.Sprintf("order.%d.#", i)
	}
	router := topicRouter(patterns...)
	if allocations := testing.AllocsPerRun(100, func() { router.Route("order.500.paid") }); allocations > 0 {
		t.Errorf("Route allocates %v times", allocations)
	}
}

func topicWords(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ".")
}

// topicMatches is the definition of a match, in exponential time.
func topicMatches(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return topicMatches(pattern[1:], key) || len(key) > 0 && topicMatches(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && topicMatches(pattern[1:], key[1:])
}

// checkTopics routes the keys through one router, whose bindings share three queues.
func checkTopics(fail func(string, ...any), patterns, keys []string) {
	exchange := store.Exchange{Type: store.Topic}
	for i, pattern := range patterns {
		exchange.Bindings = append(exchange.Bindings, store.Binding{Queue: fmt.Sprint(2 - i%3), Pattern: pattern})
	}
	router := rules.NewRouter(exchange)
	for _, key := range keys {
		var want []string
		for _, b := range exchange.Bindings {
			if topicMatches(topicWords(b.Pattern), topicWords(key)) {
				want = append(want, b.Queue)
			}
		}
		slices.Sort(want)
		if got := router.Route(key); !slices.Equal(got, slices.Compact(want)) {
			fail("%q goes to %q, want %q, with the bindings %q", key, got, want, exchange.Bindings)
		}
	}
}

func TestTopicsAgreeWithTheDefinition(t *testing.T) {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#"}), 0, 5)
	texts := rapid.SliceOfN(rapid.Map(words, func(words []string) string { return strings.Join(words, ".") }), 1, 12)
	rapid.Check(t, func(t *rapid.T) { checkTopics(t.Fatalf, texts.Draw(t, "patterns"), texts.Draw(t, "keys")) })
}

func FuzzTopicPatterns(f *testing.F) {
	for _, c := range topicCases {
		f.Add(c.pattern+",#.b,*.*", c.key+",a.b")
	}
	f.Fuzz(func(t *testing.T, patterns, keys string) {
		if strings.Count(patterns, "#") > 8 || strings.Count(keys, ".") > 12 {
			t.Skip("too slow for the definition")
		}
		checkTopics(t.Fatalf, strings.Split(patterns, ","), strings.Split(keys, ","))
	})
}
