//go:build unix && !linux

package command

import "syscall"

func dieWithWorker(*syscall.SysProcAttr) {}
