package pgtest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Server is a PostgreSQL server that a test has to itself, and can crash.
type Server struct {
	t      testing.TB
	server *server
}

// Database is the name of the database that StartOwn makes.
const Database = "hub"

// StartOwn starts a server with an empty Database, which lasts as long as the test.
func StartOwn(t testing.TB) *Server {
	t.Helper()
	running(t)
	s, err := launch()
	if err != nil {
		t.Fatal(err)
	}
	own := stopAfterTest(t, s)
	own.Exec("CREATE DATABASE " + Database + " OWNER " + Owner)
	// A copy of the server gets its files, and not its command line.
	for _, setting := range []string{"max_connections = 200", "unix_socket_directories = '/tmp'", "fsync = off"} {
		own.Exec("ALTER SYSTEM SET " + setting)
	}
	return own
}

// Vacant returns the place and the port for a server that the test makes with Shell.
func Vacant(t testing.TB) *Server {
	t.Helper()
	s := &server{pgctl: running(t).pgctl}
	var err error
	s.dir, err = os.MkdirTemp("", "satchel-postgres-")
	if err != nil {
		t.Fatal(err)
	}
	s.port, err = freePort()
	if err != nil {
		t.Fatal(err)
	}
	if err := s.startReaper(); err != nil {
		t.Fatal(err)
	}
	return stopAfterTest(t, s)
}

func stopAfterTest(t testing.TB, s *server) *Server {
	t.Cleanup(func() { _ = s.run("stop", "-m", "immediate") }) // it may have been crashed
	return &Server{t, s}
}

// URL returns the URL of the Database, for a role.
func (s *Server) URL(role string) string { return s.server.url(role, Database) }

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Exec runs SQL as the superuser.
func (s *Server) Exec(sql string) {
	s.t.Helper()
	s.must(s.server.exec(sql))
}

// Crash stops the server at once.
func (s *Server) Crash() {
	s.t.Helper()
	s.must(s.server.run("stop", "-m", "immediate"))
}

// Start starts the server again.
func (s *Server) Start() {
	s.t.Helper()
	s.must(s.server.control("start"))
}

// Shell runs a script as the server's account. It finds PostgreSQL's programs, the
// server's PGDATA, PGHOST and PGPORT, and any further variables, written as NAME=VALUE.
func (s *Server) Shell(script string, env ...string) {
	s.t.Helper()
	cmd := s.server.command("sh", "-ec", script)
	cmd.Env = append(env,
		"PATH="+filepath.Dir(s.server.pgctl)+string(filepath.ListSeparator)+os.Getenv("PATH"),
		"PGDATA="+filepath.Join(s.server.dir, "data"),
		"PGHOST=127.0.0.1",
		fmt.Sprint("PGPORT=", s.server.port))
	if output, err := cmd.CombinedOutput(); err != nil {
		logs, _ := s.server.command("sh", "-c", "cat *.log").Output() // there may be none
		s.t.Fatalf("%s: %v\n%s%s", script, err, output, logs)
	}
}
