package command

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// checkProgram refuses to hand a payload to cmd.exe, which would run parts of it.
func checkProgram(path string, payloadIsArgument bool) error {
	if extension := strings.ToLower(filepath.Ext(path)); payloadIsArgument && (extension == ".bat" || extension == ".cmd") {
		return errors.New("a batch file cannot take a payload safely as an argument; leave out {} to get it on standard input")
	}
	return nil
}

func endedByStopSignal(state *os.ProcessState) bool {
	return windows.NTStatus(state.ExitCode()) == windows.STATUS_CONTROL_C_EXIT
}
