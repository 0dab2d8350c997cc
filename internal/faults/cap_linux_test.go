package faults

import (
	"syscall"
	"testing"
)

// capMemory makes the process crash if it maps this many more bytes.
func capMemory(t *testing.T, more uint64) {
	var old syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_DATA, &old))
	must(syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: min(uint64(memoryMiB("VmData")*mib)+more, old.Max), Max: old.Max}))
	t.Cleanup(func() { must(syscall.Setrlimit(syscall.RLIMIT_DATA, &old)) })
}
