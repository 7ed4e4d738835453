// Package pgtest gives tests databases on a throwaway PostgreSQL server. There
// is one server for each test process. It listens on loopback, trusts every
// role, and is stopped and removed when the process ends, however it ends.
//
// $SATCHEL_TEST_POSTGRES names the folder of the programs to use, for another
// version than the one installed.
//
// Read pgtest.go first. own.go has servers that one test has to itself.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/postgres/pgbin"
)

// Owner is the role that owns each database. It is no superuser.
const Owner = "satchel"

var (
	errAbsent = errors.New("no PostgreSQL server can be started")
	shared    = sync.OnceValues(launch)
	databases atomic.Int64
)

// Start returns the URL of a new, empty database, which lasts as long as the
// test. Without PostgreSQL's programs it skips the test, or fails it if
// $SATCHEL_TEST_ALL is set.
func Start(t testing.TB) (url string) {
	t.Helper()
	return StartWith(t, "")
}

// StartWith is Start, with options of CREATE DATABASE.
func StartWith(t testing.TB, options string) (url string) {
	t.Helper()
	s := running(t)
	name := fmt.Sprint("hub", databases.Add(1))
	if err := s.exec("CREATE DATABASE " + name + " OWNER " + Owner + " " + options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.exec("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
			t.Error(err)
		}
	})
	return s.url(Owner, name)
}

// As returns a URL from Start with another role in it. The superuser, who can
// create roles, is "postgres".
func As(url, role string) string {
	return strings.Replace(url, "//"+Owner+"@", "//"+role+"@", 1)
}

// Restart stops the server as a crash would, and returns once it is back. That
// ends every connection, so the test must not be a parallel one.
func Restart(t testing.TB) {
	t.Helper()
	if err := running(t).control("restart"); err != nil {
		t.Fatal(err)
	}
}

// running returns the shared server, which it starts on first use.
func running(t testing.TB) *server {
	t.Helper()
	s, err := shared()
	if errors.Is(err, errAbsent) && os.Getenv("SATCHEL_TEST_ALL") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

type server struct {
	pgctl, dir string
	port       int
	account    account
	// reaper cleans up when its input closes, which is when this process ends.
	reaper *exec.Cmd
}

func launch() (*server, error) {
	pgctl, err := findPgCtl()
	if err != nil {
		return nil, err
	}
	s := &server{pgctl: pgctl}
	s.dir, err = os.MkdirTemp("", "satchel-postgres-")
	if err != nil {
		return nil, err
	}
	if err := s.startReaper(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.run("initdb", "-o", "-A trust -U postgres -E UTF8 --locale=C --no-sync"); err != nil {
		return nil, err
	}
	for range 3 { // another process may take the port first
		s.port, err = freePort()
		if err != nil {
			return nil, err
		}
		err = s.control("start")
		if err == nil {
			return s, s.exec("CREATE ROLE " + Owner + " LOGIN")
		}
	}
	return nil, err
}

// findPgCtl returns the path of pg_ctl. A chosen version goes first on PATH, so
// that the code under test finds its pg_dump.
func findPgCtl() (string, error) {
	if folder := os.Getenv("SATCHEL_TEST_POSTGRES"); folder != "" {
		path := folder + string(filepath.ListSeparator) + os.Getenv("PATH")
		if err := os.Setenv("PATH", path); err != nil {
			return "", err
		}
		return filepath.Join(folder, "pg_ctl"), nil
	}
	pgctl, err := pgbin.Find("pg_ctl")
	if err != nil {
		return "", fmt.Errorf("%w: %w", errAbsent, err)
	}
	return pgctl, nil
}

// startReaper chooses the server's account, and starts the process that cleans up after it.
func (s *server) startReaper() (err error) {
	s.account, err = serverAccount(s.dir)
	if err != nil {
		return err
	}
	const script = `read -r _; "$0" -D "$1/data" -m immediate stop; cd /; rm -rf "$1"`
	s.reaper = s.command("sh", "-c", script, s.pgctl, s.dir)
	if _, err := s.reaper.StdinPipe(); err != nil {
		return err
	}
	return s.reaper.Start()
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = s.account
	return cmd
}

func (s *server) run(args ...string) error {
	cmd := s.command(s.pgctl, append([]string{"-D", "data"}, args...)...)
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // there may be none yet
		return fmt.Errorf("pg_ctl %s: %w\n%s%s", args[0], err, output, log)
	}
	return nil
}

func (s *server) control(action string) error {
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -c unix_socket_directories= -c fsync=off -c max_connections=200", s.port)
	return s.run(action, "-w", "-m", "immediate", "-l", "log", "-o", options)
}

func (s *server) url(role, database string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s?sslmode=disable", role, s.port, database)
}

func (s *server) exec(sql string) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, s.url("postgres", "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}
