package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["session"] = scriptSession
	// Scripts run in another folder than the tests.
	for _, name := range []string{"rejects.md", "tutorial.md"} {
		if page, err := os.ReadFile("../../docs/" + name); err == nil {
			sessionPages[name] = strings.ReplaceAll(string(page), "\r", "")
		}
	}
}

var (
	sessionPages = map[string]string{}
	fencedBlock  = regexp.MustCompile("(?ms)^```(\\w+)(?: title=(\\S+))?\n(.*?)^```$")
	sqliteLine   = regexp.MustCompile(`^sqlite3 (\S+) (?:"(.*)"|< (\S+))$`)
	passingTime  = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|just now|\d+ (second|minute)s? ago`)
)

// scriptSession is `session PAGE`: it saves the titled blocks of a page of the
// manual as files, and runs its console blocks. Where one shows a command's output,
// that must be the output, but for times and the width of columns.
func scriptSession(ts *testscript.TestScript, _ bool, args []string) {
	blocks := fencedBlock.FindAllStringSubmatch(sessionPages[args[0]], -1)
	if blocks == nil {
		ts.Fatalf("%s has no session", args[0])
	}
	for _, block := range blocks {
		if block[2] != "" {
			ts.Check(os.WriteFile(ts.MkAbs(block[2]), []byte(block[3]), 0o666))
		} else if block[1] == "console" {
			for _, step := range strings.Split("\n"+block[3], "\n$ ")[1:] {
				line, want, _ := strings.Cut(step, "\n")
				ts.Logf("$ %s", line)
				if got := sessionStep(ts, line); want != "" && timeless(got) != timeless(want) {
					ts.Fatalf("the page shows\n%s\nbut it prints\n%s", want, got)
				}
			}
		}
	}
}

func timeless(text string) string {
	return strings.Join(strings.Fields(passingTime.ReplaceAllString(text, "TIME")), " ")
}

// sessionStep runs a command line, which must end with the code that its comment
// names, or else 0.
func sessionStep(ts *testscript.TestScript, line string) string {
	if parts := sqliteLine.FindStringSubmatch(line); parts != nil {
		out := ts.Stdout().(*strings.Builder)
		out.Reset()
		scriptSQL(ts, false, []string{parts[1], strings.ReplaceAll(parts[2]+parts[3], "$PWD", ts.MkAbs("."))})
		return out.String()
	}
	code := "0"
	if _, named, found := strings.Cut(line, "# exit "); found {
		code = named
	}
	scriptExits(ts, false, []string{code, "sh", "-c", line})
	return ts.ReadFile("stdout")
}
