//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// recipe returns the shell blocks under a heading of the manual's page on standbys.
func recipe(t *testing.T, heading string) (blocks []string) {
	page, err := os.ReadFile("../../docs/standby.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// machine is a folder in which commands run, with the address and the database of its hub.
type machine struct {
	*fleettest.Fleet
	listen string
	env    []string
}

func newMachine(t *testing.T) *machine {
	m := &machine{Fleet: fleettest.New(t, fleettest.SQLite, "SELECT 1", "")}
	m.Must(os.Remove(m.HQ.Address))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	m.Must(err)
	m.listen = listener.Addr().String()
	m.Must(listener.Close())
	m.env = []string{"LISTEN=" + m.listen, "GORACE=atexit_sleep_ms=0"}
	return m
}

func (m *machine) url() string { return "http://" + m.listen }

func (m *machine) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = m.Dir, append(os.Environ(), m.env...)
	return cmd
}

func (m *machine) try(script string) (string, error) {
	output, err := m.command(script).CombinedOutput()
	return string(output), err
}

func (m *machine) run(script string) string {
	m.T.Helper()
	output, err := m.try(script)
	if err != nil {
		m.T.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

// start runs a script that does not end, until it is killed or the test is over.
func (m *machine) start(script string) (kill func()) {
	var output strings.Builder
	cmd := m.command(script)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
	m.Must(cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have failed by itself
		_ = cmd.Wait()
	})
	m.T.Cleanup(func() {
		kill()
		if m.T.Failed() {
			m.T.Logf("%s\n%s", script, &output)
		}
	})
	return kill
}

// serve starts a script that ends by serving the hub.
func (m *machine) serve(script string) (kill func()) {
	kill = m.start(script)
	m.Await("the hub to be served", func() bool {
		response, err := http.Get(m.url() + "/healthz")
		return err == nil && response.Body.Close() == nil
	})
	return kill
}

// failover is the story that both recipes must survive. Its functions are an engine's.
type failover struct {
	primary, standby *machine
	// replicate starts the copying, and copied reports whether the copy has so many notes.
	replicate func()
	copied    func(notes int) bool
	// lag stops the copying; crash ends the primary's database, and revive brings it back.
	lag, crash, revive func()
	// takeOver is the recipe's last script.
	takeOver string
}

const (
	failoverSchema = `CREATE TABLE till (id INTEGER PRIMARY KEY, total INTEGER NOT NULL);
		CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
		INSERT INTO till VALUES (1, 0)`
	failoverRules = "database: %q\nurl: [%s, %s]\nmirror: %q\n" +
		"tables:\n  till: {send: all, merge: {total: add}}\n  note: {send: all}\n"
	serveScript = `satchel hub serve --listen "$LISTEN"`
	countNotes  = "SELECT count(*) FROM note"
)

func writeNote(db *fleettest.DB, body string, more ...string) {
	insert := fmt.Sprintf("INSERT INTO note SELECT id, '%s' FROM satchel_next_id WHERE name = 'note'", body)
	db.Write(append(more, insert)...)
}

func (f failover) run(t *testing.T) {
	primary, standby, field, mirror := f.primary, f.standby, newMachine(t), t.TempDir()
	for _, m := range []*machine{primary, standby} {
		rules := fmt.Appendf(nil, failoverRules, m.HQ.Address, primary.url(), standby.url(), mirror)
		m.Must(os.WriteFile(m.Config(), rules, 0o600))
	}
	nodes := []string{"ana", "ben", "cy"}
	syncAll := func() {
		for _, name := range nodes {
			field.run("satchel sync --wait --timeout 1m " + name + ".db")
		}
	}
	workEverywhere := func(when string) {
		writeNote(primary.HQ, "office "+when)
		for _, name := range nodes {
			writeNote(field.Node(name), name+" "+when, "UPDATE till SET total = total + 1")
		}
		syncAll()
	}
	primary.HQ.Write(failoverSchema)
	primary.run("satchel hub setup; satchel node add ana ben cy --dir " + field.Dir)
	f.replicate()
	killPrimary := primary.serve(serveScript)
	workEverywhere("early")
	primary.Await("the copy to catch up", func() bool { return f.copied(4) })

	f.lag()
	workEverywhere("late")
	if output, err := standby.try(f.takeOver); err == nil || !strings.Contains(output, "alive") {
		t.Fatalf("taking over beside a live primary gave %v\n%s", err, output)
	}
	standby.HQ.Expect(countNotes, "4")
	standby.run("rm -f hq.db*")
	killPrimary()
	writeNote(primary.HQ, "office last")
	f.crash()
	nodes = nodes[:2] // cy is destroyed

	standby.serve(f.takeOver)
	writeNote(standby.HQ, "office after")
	writeNote(field.Node("ana"), "ana after", "UPDATE till SET total = total + 1")
	standby.Await("the nodes' work", func() bool {
		syncAll()
		const total = "SELECT total FROM till"
		return standby.HQ.Text(total) == "6" && field.Node("ben").Text(total) == "6"
	})
	standby.run("satchel node revoke cy; satchel rejects retry --since 1d")

	f.revive()
	primary.serve(serveScript)
	primary.Await("the old hub to be fenced", func() bool {
		_, _ = field.try("satchel sync ana.db --via " + primary.url()) // this fails once it is
		output, _ := primary.try("satchel hub status --check")
		return strings.Contains(output, "fenced") || strings.Contains(output, "taken over")
	})
	standby.env = append(standby.env, "OLD="+primary.HQ.Address)
	standby.run(recipe(t, "After taking over")[0] + "satchel rejects retry --since 1d")

	standby.Await("the nodes to have it all", func() bool {
		syncAll()
		return field.Node("ana").Text(countNotes) == "11" && field.Node("ben").Text(countNotes) == "11"
	})
	for _, db := range []*fleettest.DB{standby.HQ, field.Node("ana"), field.Node("ben")} {
		db.Expect("SELECT total FROM till", "7")
		db.Expect("SELECT body FROM note ORDER BY body", "ana after", "ana early", "ana late", "ben early", "ben late",
			"cy early", "cy late", "office after", "office early", "office last", "office late")
	}
	standby.run("satchel hub status --check")
}

func TestStandbyByStreamingReplication(t *testing.T) {
	t.Parallel()
	steps := recipe(t, "With PostgreSQL")
	first, second := pgtest.StartOwn(t), pgtest.Vacant(t)
	f := failover{
		primary: newMachine(t), standby: newMachine(t), crash: first.Crash, revive: first.Start, takeOver: steps[2],
	}
	f.primary.HQ.Address, f.standby.HQ.Address = first.URL(pgtest.Owner), second.URL(pgtest.Owner)
	f.replicate = func() {
		first.Shell(steps[0])
		second.Shell(steps[1], "PRIMARY="+first.URL("replicator"))
		if output, err := f.standby.try(serveScript); err == nil || !strings.Contains(output, "is a standby") {
			t.Fatalf("serving the standby gave %v\n%s", err, output)
		}
	}
	f.copied = func(notes int) bool { return f.standby.HQ.Text(countNotes) == fmt.Sprint(notes) }
	f.lag = func() {
		first.Exec("ALTER ROLE replicator NOLOGIN")
		first.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_replication")
	}
	f.run(t)
}

func TestStandbyByLitestream(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("litestream"); err != nil && os.Getenv("SATCHEL_TEST_ALL") == "" {
		t.Skip(err)
	}
	steps := recipe(t, "With Litestream")
	f := failover{
		primary: newMachine(t), standby: newMachine(t), crash: func() {}, revive: func() {}, takeOver: steps[1],
	}
	f.primary.Must(os.WriteFile(f.primary.HQ.Address, nil, 0o600))
	replica := "REPLICA=file://" + filepath.Join(t.TempDir(), "replica")
	f.primary.env, f.standby.env = append(f.primary.env, replica), append(f.standby.env, replica)
	var stopCopying func()
	f.replicate = func() { stopCopying = f.primary.start(steps[0]) }
	f.copied = func(notes int) bool {
		_, err := f.standby.try(`rm -f peek.db*; litestream restore -o peek.db "$REPLICA"`)
		return err == nil && f.standby.Node("peek").Text(countNotes) == fmt.Sprint(notes)
	}
	f.lag = func() { stopCopying() }
	f.run(t)
}
