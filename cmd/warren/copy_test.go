//go:build unix

package main

import (
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

func TestCopyToPostgresAndBack(t *testing.T) {
	t.Parallel()
	file, server, back := testdb.SQLite(t), testdb.Postgres(t), testdb.SQLite(t)
	enqueueNumbers(t, file, 50)
	runWarren(t, file, "cancel", "7")
	runWarren(t, file, "copy", server)
	runWarren(t, server, "copy", back)
	want := runWarren(t, file, "list", "--json")
	for _, database := range []string{server, back} {
		if got := runWarren(t, database, "list", "--json"); got != want || len(got) == 0 {
			t.Errorf("%s lists\n%s\nwant\n%s", database, got, want)
		}
		if id := runWarren(t, database, "enqueue", "q", "next"); id != "51\n" {
			t.Errorf("the next id in %s is %q", database, id)
		}
	}
}
