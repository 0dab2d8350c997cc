// Package faults has only tests. They try to break the promises in
// docs/guarantees.md with kills, freezes, power cuts, failing disks, locks and load.
//
// The flag -long runs them at full size, and -seed varies their random choices.
package faults
