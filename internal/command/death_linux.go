package command

import "syscall"

// dieWithWorker covers the moment before the guard hears of a command, and a guard that is killed with its worker.
func dieWithWorker(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
