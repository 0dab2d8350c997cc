//go:build unix

package testdb

import (
	"os"
	"syscall"
)

// PostgreSQL refuses to run as root, so root runs it as the user "nobody".
const nobody = 65534

// privateDir is not under TMPDIR, whose path may be too long for a socket's or closed to other users.
func privateDir() (string, error) {
	dir, err := os.MkdirTemp("/tmp", "warren-pg-")
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	return dir, err
}

// unprivileged also keeps a program out of the terminal's process group, so that Ctrl-C leaves it to tidy up.
func unprivileged() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}
