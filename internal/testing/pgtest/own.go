package pgtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Server is one that a test has to itself, and can crash.
type Server struct {
	t testing.TB
	*server
}

// Database is the name of the one that StartOwn makes.
const Database = "hub"

// StartOwn starts a server with an empty Database, which lasts as long as the test.
func StartOwn(t testing.TB) *Server {
	t.Helper()
	running(t)
	s, err := launch()
	if err != nil {
		t.Fatal(err)
	}
	own := keep(t, s)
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
	var noDir, noPort error
	s.dir, noDir = os.MkdirTemp("", "satchel-postgres-")
	s.port, noPort = freePort()
	if err := errors.Join(noDir, noPort); err != nil {
		t.Fatal(err)
	}
	if err := s.guard(); err != nil {
		t.Fatal(err)
	}
	return keep(t, s)
}

func keep(t testing.TB, s *server) *Server {
	t.Cleanup(func() { _ = s.run("stop", "-m", "immediate") }) // it may have been crashed
	return &Server{t, s}
}

// URL returns that of the Database, for a role.
func (s *Server) URL(role string) string { return s.url(role, Database) }

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Exec runs SQL as the superuser.
func (s *Server) Exec(sql string) {
	s.t.Helper()
	s.must(s.exec(sql))
}

// Crash stops the server at once.
func (s *Server) Crash() {
	s.t.Helper()
	s.must(s.run("stop", "-m", "immediate"))
}

// Start starts it again.
func (s *Server) Start() {
	s.t.Helper()
	s.must(s.control("start"))
}

// Shell runs a script as the server's account. It finds PostgreSQL's programs, the
// server's PGDATA, PGHOST and PGPORT, and any further variables, written as NAME=VALUE.
func (s *Server) Shell(script string, env ...string) {
	s.t.Helper()
	cmd := s.command("sh", "-ec", script)
	cmd.Env = append(env,
		"PATH="+filepath.Dir(s.pgctl)+string(filepath.ListSeparator)+os.Getenv("PATH"),
		"PGDATA="+filepath.Join(s.dir, "data"), "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", s.port))
	if output, err := cmd.CombinedOutput(); err != nil {
		logs, _ := s.command("sh", "-c", "cat *.log").Output() // there may be none
		s.t.Fatalf("%s: %v\n%s%s", script, err, output, logs)
	}
}
