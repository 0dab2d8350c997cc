//go:build unix

package command

import (
	"bufio"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const guardArgument = "__guard"

// GuardMain does the work of a guard and exits, if this process was started as one.
func GuardMain() {
	if len(os.Args) != 2 || os.Args[1] != guardArgument {
		return
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	outlive(unhurried{os.Stdin})
	os.Exit(0)
}

// outlive reads lines that add a command with "+" and remove it with "-". When
// they end the worker has died, and it kills what is left. A command is named by
// its process group or, until the worker has learnt that, by an entry in its environment.
func outlive(worker io.Reader) {
	commands := map[string]bool{}
	for lines := bufio.NewScanner(worker); lines.Scan(); {
		if name, ended := strings.CutPrefix(lines.Text(), "-"); ended {
			delete(commands, name)
		} else {
			commands[strings.TrimPrefix(name, "+")] = true
		}
	}
	for name := range commands {
		if id, err := strconv.Atoi(name); err == nil {
			killGroup(id)
			continue
		}
		killGroupsWith(name)
		time.Sleep(10 * time.Millisecond) // a process shows no environment while it changes programs
		killGroupsWith(name)
	}
}

func killGroup(id int) {
	if id > 1 { // the others would mean far more than a group
		_ = syscall.Kill(-id, syscall.SIGKILL)
	}
}

// killGroupsWith finds processes by an entry in their environment, on systems that have /proc.
func killGroupsWith(entry string) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ") // the pattern is valid
	for _, file := range files {
		environment, _ := os.ReadFile(file) // it may have ended, or be another user's
		if slices.Contains(strings.Split(string(environment), "\x00"), entry) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			id, _ := syscall.Getpgid(pid)
			killGroup(id)
		}
	}
}

// unhurried lets lines gather, since waking for each would slow short jobs.
type unhurried struct{ file *os.File }

func (u unhurried) Read(p []byte) (int, error) {
	time.Sleep(5 * time.Millisecond)
	return u.file.Read(p)
}
