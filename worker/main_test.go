package worker_test

import (
	"os"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

func TestMain(m *testing.M) {
	if config := os.Getenv(puppetVariable); config != "" {
		runPuppet(config)
		return
	}
	testdb.Main(m)
}
