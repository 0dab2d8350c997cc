//go:build unix

package faults

import "syscall"

// Signalling fails only if the process has exited, which its test notices.
func (p *process) freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *process) thaw()   { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
