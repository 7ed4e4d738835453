//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// framework says how to run one of testdata/applications. Its scripts run in the application's folder.
type framework struct {
	name string
	// probe fails unless the framework is installed.
	probe          string
	migrate, trade string
	env            []string
	// refunds is the name of the table that release 3 adds.
	refunds string
}

var frameworks = []framework{{
	name:    "django",
	probe:   "command -v django-admin",
	migrate: "django-admin release",
	trade:   "django-admin trade",
	env:     []string{"PYTHONPATH=.", "DJANGO_SETTINGS_MODULE=settings"},
	refunds: "shop_refund",
}, {
	name:    "rails",
	probe:   "gem list -i -e activerecord",
	migrate: "ruby release.rb",
	trade:   "ruby trade.rb",
	env:     []string{"LANG=C.UTF-8"},
	refunds: "refunds",
}, {
	name:    "prisma",
	probe:   `bin=$(command -v prisma); ln -s "${bin%/.bin/prisma}" node_modules`,
	migrate: "node build.js && prisma migrate deploy",
	trade:   "node build.js && node trade.js",
	env:     []string{"CHECKPOINT_DISABLE=1", "NODE_COMPILE_CACHE=compiled"},
	refunds: "Refund",
}}

// install copies the application to a folder of the test's.
func (f framework) install(t *testing.T) (folder string) {
	folder = t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(filepath.Join("../../testdata/applications", f.name))); err != nil {
		t.Fatal(err)
	}
	probe := exec.Command("sh", "-ec", f.probe)
	probe.Dir = folder
	err := probe.Run()
	if err != nil && os.Getenv("SATCHEL_TEST_ALL") == "" {
		t.Skipf("%s is not installed", f.name)
	}
	if err != nil {
		t.Fatalf("%s is not installed: %v", f.name, err)
	}
	return folder
}

// site is the application at one database.
type site struct {
	t                      *testing.T
	framework              framework
	name, folder, database string
	release                int

	process  *exec.Cmd
	commands io.WriteCloser
	answers  *bufio.Reader
	errors   strings.Builder
}

// script returns a command for sh that runs one of the framework's at this site.
func (s *site) script(command string) string {
	env := strings.Join(s.framework.env, " ")
	return fmt.Sprintf(`cd %q && export %s DATABASE=%q RELEASE=%d && %s`, s.folder, env, s.database, s.release, command)
}

// upgrade stops the application, and returns the script that migrates its database to the next release.
func (s *site) upgrade() (script string) {
	s.stop()
	s.release++
	return s.script(s.framework.migrate)
}

func (s *site) start() {
	s.process = exec.Command("sh", "-ec", s.script(s.framework.trade))
	s.process.Stderr = &s.errors
	commands, err := s.process.StdinPipe()
	if err != nil {
		s.t.Fatal(err)
	}
	answers, err := s.process.StdoutPipe()
	if err != nil {
		s.t.Fatal(err)
	}
	if err := s.process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.commands = commands
	s.answers = bufio.NewReader(answers)
	s.t.Cleanup(s.stop)
}

func (s *site) stop() {
	if s.process != nil {
		_ = s.commands.Close()
		_ = s.process.Wait() // do has reported any failure
		s.process = nil
	}
}

// do gives the application a command, and returns the JSON of its answer.
func (s *site) do(command ...any) string {
	s.t.Helper()
	if s.process == nil {
		s.start()
	}
	unsent := json.NewEncoder(s.commands).Encode(command)
	answer, unread := s.answers.ReadString('\n')
	if unsent != nil || unread != nil {
		s.stop()
		s.t.Fatalf("%v failed at %s:\n%s", command, s.name, &s.errors)
	}
	return strings.TrimSpace(answer)
}

func (s *site) expect(want string, command ...any) {
	s.t.Helper()
	if got := s.do(command...); got != want {
		s.t.Fatalf("%v at %s gave %s, want %s", command, s.name, got, want)
	}
}

// insert is do, for a command that answers with a key.
func (s *site) insert(command ...any) int64 {
	s.t.Helper()
	key, err := strconv.ParseInt(s.do(command...), 10, 64)
	if err != nil {
		s.t.Fatal(err)
	}
	return key
}

// report returns the answer to each of the application's queries.
func (s *site) report() (answers map[string]json.RawMessage) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.do("report")), &answers); err != nil {
		s.t.Fatal(err)
	}
	return answers
}
