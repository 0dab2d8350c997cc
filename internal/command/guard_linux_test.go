package command

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestGuardKillsACommandWhoseIDItNeverHeard(t *testing.T) {
	start := func() (*exec.Cmd, string) {
		cmd, mark := exec.CommandContext(t.Context(), "sleep", "300"), "WARREN_RUN="+rand.Text()
		cmd.Env, cmd.SysProcAttr = []string{mark}, &syscall.SysProcAttr{Setsid: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd, mark
	}
	starting, pending := start()
	detached, withdrawn := start()
	outlive(strings.NewReader("+" + withdrawn + "\n+" + pending + "\n-" + withdrawn + "\n"))

	for cmd, want := range map[*exec.Cmd]syscall.Signal{starting: syscall.SIGKILL, detached: syscall.SIGTERM} {
		_ = cmd.Process.Signal(syscall.SIGTERM) // ends whichever the guard has spared
		_ = cmd.Wait()
		if got := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != want {
			t.Errorf("the command ended with %q, want %q", got, want)
		}
	}
}
