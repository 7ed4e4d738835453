// Package languages tests the extension from Python, Node, Java and C. It builds and installs the packages as a
// user would, and runs each language's example, its check and its lines in the manual.
package languages

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

type language struct {
	install func(t *testing.T) *application
	// inManual is the title of the language's code in docs/embedding.md, and check the file that tests its package.
	inManual, check string
}

func TestLanguages(t *testing.T) {
	for name, l := range map[string]language{
		"python": {installPython, "start.py", "check.py"},
		"node":   {installNode, "start.mjs", "check.js"},
		"java":   {installJava, "Start.java", ""},
		"c":      {installC, "start.c", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := l.install(t)
			f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, "")
			s := &shops{Fleet: f, line: serve(f), app: app}
			s.surviveAKill()
			if app.interpreter != nil {
				s.startFromTheManual(l.inManual)
			}
			if l.check != "" {
				app.run(slices.Concat(app.interpreter, []string{l.check, s.invite("checker")})...)
			}
		})
	}
}

// shops is a hub of fleettest's shops, with an application that makes its nodes.
type shops struct {
	*fleettest.Fleet
	line *line
	app  *application
}

// invite returns the ticket of a new node, which holds the shops 11 and 12.
func (s *shops) invite(name string) string {
	s.HQ.Write("INSERT INTO route VALUES ('" + name + "', 1)")
	return s.Ticket(name)
}

// example returns the command that runs the example at the node van.
func (s *shops) example(arguments ...string) []string {
	return slices.Concat(s.app.example, []string{s.Node("van").Address}, arguments)
}

func (s *shops) expectExample(want string, arguments ...string) {
	s.T.Helper()
	if got := s.app.run(s.example(arguments...)...); got != want {
		s.T.Fatalf("%s printed %q, want %q", arguments[0], got, want)
	}
}

// surviveAKill has the example join, work offline, die in the middle of a sync, and converge.
func (s *shops) surviveAKill() {
	s.expectExample("van", "join", s.invite("van"))
	if disk.IsOpenToOthers(s.Node("van").Address) {
		s.T.Error("the node's key is open to other accounts")
	}

	s.line.down.Store(true)
	s.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 12", "UPDATE item SET price = 9 WHERE id = 1")
	// The hub refuses the second commit. The others apply only if each is marked as a transaction of its own.
	s.expectExample("", "run",
		"UPDATE shop SET owed = owed + 5 WHERE id = 11",
		"UPDATE shop SET owed = owed + 500 WHERE id = 12",
		"UPDATE visit SET note = 'offline' WHERE id = 110")
	s.expectExample("offline, pending: 3", "sync")

	s.line.down.Store(false)
	s.killOnceTheHubHasTheWork()
	s.expectExample("", "run", "UPDATE shop SET owed = owed + 2 WHERE id = 11")
	s.expectExample("1", "sync")

	s.HQ.Expect("SELECT owed FROM shop WHERE region_id = 1 ORDER BY id", "7", "0")
	s.HQ.Expect("SELECT note FROM visit WHERE id = 110", "offline")
	s.Expect("van open constraint")
	s.Converged("van")
}

// killOnceTheHubHasTheWork kills a sync whose file has reached the hub, before the node has heard so.
func (s *shops) killOnceTheHubHasTheWork() {
	answered, killed := make(chan struct{}), make(chan struct{})
	defer close(killed)
	s.line.beforeAnswer.Store(new(func() {
		close(answered)
		<-killed
	}))
	cmd := s.app.command(s.example("sync")...)
	s.Must(cmd.Start())
	s.Await("the hub's answer", func() bool { return s.line.beforeAnswer.Load() == nil })
	<-answered
	s.Must(cmd.Process.Kill())
	if cmd.Wait() == nil {
		s.T.Fatal("the sync ended before it was killed")
	}
	s.Await("the work at the hub", func() bool { return s.HQ.Text("SELECT owed FROM shop WHERE id = 11") == "5" })
}

// codeInManual returns the code with that title, which joins as ana.db and moves shop 11 to Bath.
func (s *shops) codeInManual(title string) string {
	page, err := os.ReadFile(filepath.FromSlash("../../../docs/embedding.md"))
	s.Must(err)
	block := regexp.MustCompile("(?s)```\\w+ title=" + regexp.QuoteMeta(title) + "\n(.*?)```").FindSubmatch(page)
	if block == nil {
		s.T.Fatalf("the manual lacks %s", title)
	}
	if lines := strings.Count(string(block[1]), "\n"); lines > 10 {
		s.T.Errorf("%s has %d lines, and the manual promises ten", title, lines)
	}
	return string(block[1])
}

// startFromTheManual runs the code with that title.
func (s *shops) startFromTheManual(title string) {
	s.app.write(title, s.codeInManual(title))
	s.app.run(slices.Concat(s.app.interpreter, []string{title, s.invite("ana")})...)
	s.HQ.Expect("SELECT town FROM shop WHERE id = 11", "Bath")
	s.HQ.Write("UPDATE shop SET town = 'York' WHERE id = 11")
}
