// Package flowtest drives random mixes of scheduling and flow control against a model.
//
// A plain run uses a fixed seed. For a long one with fresh seeds:
//
//	go test ./internal/flowtest -rapid.seed=0 -rapid.checks=2000
package flowtest

import (
	"errors"
	"flag"
	"log"
	"testing"

	"github.com/warren-queue/warren/internal/testdb"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "20"), flag.Set("rapid.steps", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	testdb.Main(m)
}
