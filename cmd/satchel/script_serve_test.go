package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func init() {
	scriptCommands["start"] = scriptStart
	scriptCommands["await"] = scriptAwait
	scriptCommands["terminate"] = scriptTerminate
	scriptCommands["certificates"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(fleettest.Certificates(ts.MkAbs(".")))
	}
}

// started has the programs that scripts have started, by the paths of their logs.
var started sync.Map

// scriptStart is `start LOG PROGRAM ARGS…`: it runs on, with both outputs in LOG.
func scriptStart(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), log, log
	for _, name := range []string{"PATH", "GORACE", "GOCOVERDIR"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	started.Store(log.Name(), cmd)
	ts.Defer(func() {
		if cmd.Process.Kill() == nil {
			_ = cmd.Wait() // it says only that it was killed
		}
	})
}

// scriptTerminate is `terminate LOG`: that program gets SIGTERM, and must exit with 0.
// Windows has no such signal, so there it is killed.
func scriptTerminate(ts *testscript.TestScript, _ bool, args []string) {
	found, _ := started.LoadAndDelete(ts.MkAbs(args[0]))
	cmd := found.(*exec.Cmd)
	if runtime.GOOS == "windows" {
		ts.Check(cmd.Process.Kill())
		_ = cmd.Wait() // it says only that it was killed
		return
	}
	ts.Check(cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); err != nil {
		ts.Fatalf("%v\n%s", err, ts.ReadFile(args[0]))
	}
}

// scriptAwait is `await FILE PATTERN [VARIABLE]`: it waits for a match, and sets
// the variable to the pattern's first group.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	for began := time.Now(); time.Since(began) < fleettest.Patience; time.Sleep(10 * time.Millisecond) {
		if match := pattern.FindStringSubmatch(ts.ReadFile(args[0])); match != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], match[1])
			}
			return
		}
	}
	ts.Fatalf("no match in:\n%s", ts.ReadFile(args[0]))
}
