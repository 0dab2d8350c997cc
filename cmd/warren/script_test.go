//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warren-queue/warren/internal/testdb"
)

func TestScriptsOnEveryStore(t *testing.T) {
	scripts, err := filepath.Glob("testdata/anystore/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts:", err)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, database string) {
				runScripts(t, database, testscript.Params{Files: []string{script}})
			})
		})
	}
}

func TestScriptsOnTheDefaultFile(t *testing.T) {
	t.Parallel()
	runScripts(t, "", testscript.Params{Dir: "testdata/sqlite"})
}

func runScripts(t *testing.T, database string, params testscript.Params) {
	program, err := os.Executable()
	bin := t.TempDir()
	if err := errors.Join(err, os.Symlink(program, filepath.Join(bin, "warren"))); err != nil {
		t.Fatal(err)
	}
	params.Setup = func(env *testscript.Env) error {
		for _, variable := range append(processEnv(database), "PATH="+bin+":"+env.Getenv("PATH")) {
			name, value, _ := strings.Cut(variable, "=")
			env.Setenv(name, value)
		}
		return nil
	}
	params.Cmds = map[string]func(*testscript.TestScript, bool, []string){
		"warren": func(ts *testscript.TestScript, _ bool, args []string) { exitsWith(ts, 0, args) },
		"fails":  func(ts *testscript.TestScript, _ bool, args []string) { exitsWith(ts, exitFailure, args[1:]) },
		"misuse": func(ts *testscript.TestScript, _ bool, args []string) { exitsWith(ts, exitUsage, args[1:]) },
		"until":  until,
		"write": func(ts *testscript.TestScript, _ bool, args []string) { // FILE TEXT writes a Go string's bytes
			text, err := strconv.Unquote(`"` + args[1] + `"`)
			ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600)))
		},
	}
	testscript.Run(t, params)
}

func exitsWith(ts *testscript.TestScript, want int, args []string) {
	code, err := 0, ts.Exec("warren", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); code != want {
		ts.Fatalf("exit code %d, want %d", code, want)
	}
}

// until takes a pattern and a command, which it repeats until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for start := time.Now(); ts.Exec(args[1], args[2:]...) != nil || !pattern.MatchString(ts.ReadFile("stdout")); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			ts.Fatalf("the output never matched %s", pattern)
		}
	}
}
