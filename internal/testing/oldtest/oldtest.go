// Package oldtest runs the shells of older versions of SQLite, as applications for tests.
package oldtest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
)

// Shell is one version's program.
type Shell struct {
	t    testing.TB
	path string
}

// Find returns the shell that is on PATH under a name such as sqlite3.40. Without one it skips
// the test, or fails it if SATCHEL_TEST_ALL is set.
func Find(t testing.TB, version sqlite.Version) Shell {
	t.Helper()
	name := "sqlite" + version.String()
	path, err := exec.LookPath(name)
	if err != nil {
		missing := "this test needs the shell of SQLite " + version.String() + ": put it on PATH as " + name
		if os.Getenv("SATCHEL_TEST_ALL") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	return Shell{t, path}
}

// Try runs a script on a database until a statement fails, and returns all that the shell printed.
func (s Shell) Try(database, script string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), s.path, "-bail", "-init", os.DevNull, database)
	cmd.Stdin = strings.NewReader(script + "\n;")
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Run is Try, and ends the test if a statement fails.
func (s Shell) Run(database, script string) string {
	s.t.Helper()
	output, err := s.Try(database, script)
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", s.path, err, output)
	}
	return output
}

// ExpectSound fails the test unless the databases pass the shell's integrity_check.
func (s Shell) ExpectSound(databases ...string) {
	s.t.Helper()
	for _, database := range databases {
		if got := s.Run(database, "PRAGMA integrity_check(5)"); got != "ok" {
			s.t.Errorf("%s finds in %s:\n%s", s.path, database, got)
		}
	}
}
