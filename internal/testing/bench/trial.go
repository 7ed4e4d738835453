package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"strings"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// way is one of Satchel's interfaces.
type way struct{ name, title string }

var (
	byCommand = way{"command", "Command"}
	byAPI     = way{"api", "Go API"}
	byHTTP    = way{"http", "HTTP"}

	allWays = []way{byCommand, byAPI, byHTTP}
)

// trial is one scenario at one size. Its steps go through one interface, and
// their costs add up. What the scenario does with the fleet itself is not counted.
type trial struct {
	ctx   context.Context
	fleet *fleet
	way   way
	label string
	spent cost
	steps int

	// Through the Go API, the hub and the nodes stay open from their first use.
	openHub   *office.Hub
	openNodes map[string]*client.Node
	// Through HTTP, server is the process of `hub serve`.
	server int
	url    string
}

// step does one thing: the command with args, or the call that does the same.
// Either leaves its answer in result.
func (t *trial) step(result any, args []string, call func() error) {
	if t.fleet.err != nil {
		return
	}
	var spent cost
	switch {
	case t.way == byAPI:
		debug.FreeOSMemory()
		stop := t.startProfile()
		spent = costWithin(os.Getpid(), func() { t.fleet.fail(call()) })
		stop()
	case t.way == byHTTP && (args[0] == "sync" || args[0] == "join"):
		t.serve()
		args := append(args, "--via", t.url)
		served := costWithin(t.server, func() { spent = t.fleet.command(result, args...) })
		served.wall = 0
		spent = spent.then(served)
	default:
		spent = t.fleet.command(result, args...)
	}
	t.record(args, spent)
}

// record adds the cost of a step.
func (t *trial) record(args []string, spent cost) {
	t.spent = t.spent.then(spent)
	t.steps++
	if t.fleet.bench.verbose {
		fmt.Fprintf(t.fleet.bench.log, "%s-%d  %-24.24s %s\n", t.label, t.steps, strings.Join(args, " "), spent)
	}
}

func (t *trial) startProfile() (stop func()) {
	if t.fleet.bench.profile == "" {
		return func() {}
	}
	file, err := os.Create(filepath.Join(t.fleet.bench.profile, fmt.Sprintf("%s-%d.pprof", t.label, t.steps+1)))
	if err != nil {
		t.fleet.fail(err)
		return func() {}
	}
	t.fleet.fail(pprof.StartCPUProfile(file))
	return func() {
		pprof.StopCPUProfile()
		t.fleet.fail(file.Close())
	}
}

// serve starts `hub serve` on loopback, unless it is running.
func (t *trial) serve() {
	if t.server != 0 {
		return
	}
	server, url := t.fleet.serve("off")
	t.server = server.pid
	t.url = url
}

// atHub is step, for a call on the hub.
func (t *trial) atHub(result any, args []string, call func(*office.Hub) error) {
	t.step(result, args, func() (err error) {
		if t.openHub == nil {
			t.openHub, err = office.Open(t.ctx, t.fleet.path("satchel.yaml"), office.Options{})
			if err != nil {
				return err
			}
			t.fleet.cleanups = append(t.fleet.cleanups, func() { t.fleet.fail(t.openHub.Close()) })
		}
		return call(t.openHub)
	})
}

func (t *trial) sync(nodes ...string) {
	for _, name := range nodes {
		t.step(nil, []string{"sync", name + ".db"}, func() (err error) {
			node := t.openNodes[name]
			if node == nil {
				node, err = client.Open(t.fleet.path(name+".db"), client.Options{})
				if err != nil {
					return err
				}
				t.openNodes[name] = node
				t.fleet.cleanups = append(t.fleet.cleanups, func() { t.fleet.fail(node.Close()) })
			}
			_, err = node.Sync(t.ctx, client.SyncOptions{})
			return err
		})
	}
}

func (t *trial) cycle() (done office.Cycle) {
	t.atHub(&done, []string{"hub", "cycle"}, func(h *office.Hub) (err error) {
		done, err = h.Cycle(t.ctx, office.CycleOptions{})
		return err
	})
	return done
}

func (t *trial) addNodes(names []string) {
	t.atHub(nil, append([]string{"node", "add"}, names...), func(h *office.Hub) error {
		_, err := h.Nodes.Add(t.ctx, t.fleet.dir, nil, names...)
		return err
	})
}

func (t *trial) status() (status office.Status) {
	t.atHub(&status, []string{"hub", "status"}, func(h *office.Hub) (err error) {
		status, err = h.Status(t.ctx)
		return err
	})
	return status
}

func (t *trial) rejects() (found []rejects.Reject) {
	t.atHub(&found, []string{"rejects", "list"}, func(h *office.Hub) (err error) {
		found, err = h.Rejects.List(t.ctx, rejects.Filter{})
		return err
	})
	return found
}

// retry retries every reject of a kind. In a conflict the node's values win.
func (t *trial) retry(kind rejects.Kind) {
	args := []string{"rejects", "retry", "--kind", string(kind), "--with-held"}
	order := office.Order{WithHeld: true}
	if kind == rejects.Conflict {
		args = append(args, "--prefer", "node")
		order.Correction.Prefer = rejects.PreferNode
	}
	t.atHub(nil, args, func(h *office.Hub) error {
		_, err := h.Rejects.Settle(t.ctx, rejects.Filter{Kind: kind}, order)
		return err
	})
}

func (t *trial) repair(node string) {
	t.atHub(nil, []string{"hub", "verify", node, "--repair"}, func(h *office.Hub) error {
		_, err := h.Nodes.Verify(t.ctx, true, node)
		return err
	})
}

func (t *trial) refresh(node string) {
	t.atHub(nil, []string{"node", "refresh", node}, func(h *office.Hub) error { return h.Nodes.Refresh(t.ctx, node) })
}

func (t *trial) setup() {
	t.atHub(nil, []string{"hub", "setup"}, func(h *office.Hub) error {
		_, err := h.Setup(t.ctx, office.SetupOptions{})
		return err
	})
}

func (t *trial) migrate(script string) {
	t.fleet.save("migration.sql", script)
	t.atHub(nil, []string{"hub", "migrate", "migration.sql"}, func(h *office.Hub) error {
		_, err := h.Setup(t.ctx, office.SetupOptions{Migration: script})
		return err
	})
}
