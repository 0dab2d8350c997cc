package dashboard_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warren-queue/warren/jobs"
)

func TestASearchMissesNothingAmongLargePayloads(t *testing.T) {
	each(t, func(f fixture) {
		for _, size := range []int{10, 3 << 20, 3 << 20, 3 << 20, 10} {
			_, err := jobs.Define[string]("q").EnqueueMany(f.Context(), f.client, []string{strings.Repeat("x", size) + "needle", "hay"})
			f.must(err)
		}
		page := f.get("/jobs?q=needle").shows()
		found := page.find(rows)
		for strings.Contains(page.text(), "The search got as far as") { // on a slow machine
			page = page.follow("Keep searching")
			found = append(found, page.find(rows)...)
		}
		if want := []string{"9", "7", "5", "3", "1"}; !slices.Equal(found, want) {
			f.Errorf("found %v, want %v", found, want)
		}
	})
}
