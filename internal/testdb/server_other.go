//go:build !unix

package testdb

import (
	"fmt"
	"os/exec"
	"syscall"
)

func privateDir() (string, error) {
	return "", fmt.Errorf("a temporary PostgreSQL server needs a Unix shell: %w", exec.ErrNotFound)
}

func unprivileged() *syscall.SysProcAttr { return nil }
