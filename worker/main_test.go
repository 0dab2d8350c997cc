package worker_test

import (
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }
