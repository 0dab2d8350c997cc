//go:build unix

package faults

import (
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

// TestKillsWithOutages is TestKills on a server that is also restarted and crashed, and has its connections cut.
func TestKillsWithOutages(t *testing.T) {
	t.Parallel()
	server := testdb.NewServer(t)
	runKills(t, server.URL(), size(12, 400), func(kill int) {
		switch kill % 6 {
		case 1:
			server.Stop(t)
			server.Start(t)
		case 3:
			server.Crash(t)
			server.Start(t)
		case 2, 4:
			server.Cut(t)
		}
	})
}
