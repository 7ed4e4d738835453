package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/exttest"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// compile builds a program in C on the system's SQLite, beside the library, and returns its path.
func compile(t testing.TB, source, name string) string {
	t.Helper()
	program := filepath.Join(filepath.Dir(exttest.Library(t)), name)
	output, err := exec.Command("cc", "-I.", "-o", program, source, "-lsqlite3", "-ldl", "-pthread").CombinedOutput()
	lacksSQLite := strings.Contains(string(output), "sqlite3.h: No such file")
	if lacksSQLite && os.Getenv("SATCHEL_TEST_ALL") == "" {
		t.Skip("this test needs the system's sqlite3.h and libsqlite3")
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

var hostProgram struct {
	sync.Mutex
	path string
}

func compileHost(t testing.TB) string {
	hostProgram.Lock()
	defer hostProgram.Unlock()
	if hostProgram.path == "" {
		hostProgram.path = compile(t, "testdata/host.c", "host")
	}
	return hostProgram.path
}

// host is a running testdata/host.c, which says what commands there are.
type host struct {
	t       testing.TB
	process *exec.Cmd
	input   io.Writer
	output  *bufio.Reader
}

// startHost starts a host that must end well with the test, unless it has been killed.
func startHost(t testing.TB) *host {
	t.Helper()
	program := compileHost(t)
	process := exec.Command(program, exttest.Library(t))
	process.Stderr = os.Stderr
	input, _ := process.StdinPipe() // these fail only if they are called twice
	output, _ := process.StdoutPipe()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if process.ProcessState != nil {
			return
		}
		defer killIfLate(process).Stop()
		input.Close()
		if err := process.Wait(); err != nil {
			t.Errorf("the host has ended with %v", err)
		}
	})
	return &host{t, process, input, bufio.NewReader(output)}
}

// killIfLate ends a host that hangs, unless the timer is stopped.
func killIfLate(process *exec.Cmd) *time.Timer {
	return time.AfterFunc(2*fleettest.Patience, func() { _ = process.Process.Kill() })
}

func (h *host) ask(command string) string {
	h.t.Helper()
	defer killIfLate(h.process).Stop()
	fmt.Fprintln(h.input, command)
	answer, err := h.output.ReadString('\n')
	if err != nil {
		h.t.Fatalf("%s: the host has ended: %v", command, err)
	}
	return strings.TrimSuffix(answer, "\n")
}

// do runs commands that must succeed, and returns the last answer.
func (h *host) do(commands ...string) (answer string) {
	h.t.Helper()
	for _, command := range commands {
		answer = h.ask(command)
		if strings.HasPrefix(answer, "error") {
			h.t.Fatalf("%s: %s", command, answer)
		}
	}
	return answer
}

// expect runs a command whose answer must hold all the texts.
func (h *host) expect(command string, texts ...string) {
	h.t.Helper()
	answer := h.ask(command)
	for _, text := range texts {
		if !strings.Contains(answer, text) {
			h.t.Fatalf("%s: got %s, want %s in it", command, answer, text)
		}
	}
}

func (h *host) expectCode(command, code string) {
	h.t.Helper()
	h.expect(command, "error: ", "satchel: "+code+": ")
}

// awaitEvent reads the events of connection 1 until one is of that kind, and returns all of them.
func (h *host) awaitEvent(kind string) (all string) {
	h.t.Helper()
	for !strings.Contains(all, `"event":"`+kind+`"`) {
		events := h.do("1 SELECT satchel_events(1000)")
		if !json.Valid([]byte(events)) {
			h.t.Fatalf("the events are %s", events)
		}
		all += events
	}
	return all
}

func (h *host) kill() {
	_ = h.process.Process.Kill()
	_ = h.process.Wait()
}

// shop returns a fleet, and a host whose connection 1 is to node a, with the extension.
func shop(t *testing.T) (*fleettest.Fleet, *host) {
	t.Helper()
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	return f, hostOf(f, "a")
}

func hostOf(f *fleettest.Fleet, node string) *host {
	f.T.Helper()
	h := startHost(f.T)
	h.do("open 1 "+f.Node(node).Address, "load 1")
	return h
}

const visit = "INSERT INTO visit SELECT id, 11, 'new' FROM satchel_next_id WHERE name = 'visit';"

// expectPending takes the number of changes in each pending transaction of the node a.
func expectPending(f *fleettest.Fleet, want string) {
	f.T.Helper()
	pending, err := f.Client("a").Pending(f.T.Context())
	f.Must(err)
	var got []string
	for _, tx := range pending {
		got = append(got, fmt.Sprint(tx.Changes))
	}
	if strings.Join(got, " ") != want {
		f.T.Fatalf("pending are %q, want %q", got, want)
	}
}

// expectVisits syncs all nodes, and checks how many new visits the hub then has.
func expectVisits(f *fleettest.Fleet, want string) {
	f.T.Helper()
	f.Settle(1)
	f.Converged()
	f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'new'", want)
}
