package warren_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// The example is compiled and run by its own test, so the README cannot drift.
func TestReadmeShowsTheFirstExample(t *testing.T) {
	_, program, _ := strings.Cut(read(t, "examples/hello/main.go"), "\n") // without its first comment
	if !strings.Contains(read(t, "README.md"), "```go\n"+program+"```") {
		t.Error("the program in README.md differs from examples/hello/main.go")
	}
}

func TestDocsLinkToFilesThatExist(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	link := regexp.MustCompile(`\]\(([\w-]*[./][\w./-]*)(#[\w-]+)?\)`)
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
