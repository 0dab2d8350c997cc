//go:build !linux

package faults

import "testing"

func capMemory(t *testing.T, _ uint64) {
	t.Log("only Linux enforces a cap, so allocations alone are checked")
}
