// Package fleettest builds a hub and its nodes for a test, on either engine, and
// writes to their databases as applications do. Read fleet.go first; shop.go has a
// ready-made fleet that most tests start from.
package fleettest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/testing/pgtest"
	"github.com/satchel/satchel/rejects"
)

// Engine is the kind of a hub's database.
type Engine string

// The engines.
const (
	SQLite   Engine = "sqlite"
	Postgres Engine = "postgres"
)

// Each runs a scenario once on each engine, beside other tests.
func Each(t *testing.T, scenario func(t *testing.T, engine Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []Engine{SQLite, Postgres} {
		t.Run(string(engine), func(t *testing.T) { scenario(t, engine) })
	}
}

// Fleet is a hub and its nodes, in one folder. Any failure ends the test.
type Fleet struct {
	T      testing.TB
	Engine Engine
	Dir    string
	// HQ is the hub's database, as its own applications see it.
	HQ  *DB
	Hub *office.Hub
	// Options are those of the next Load or Setup.
	Options office.Options
	// Names lists the nodes that Sync calls by default.
	Names []string
	// Above is nil unless the hub is a branch. name is then its name there.
	Above *Fleet
	name  string
	// branches are the nodes that Branch has made. They are not among Names.
	branches []*Fleet

	mutex    sync.Mutex
	warnings []string
	skew     time.Duration
}

// New makes a hub's database from a script and, unless rules is empty, sets it
// up. The rules leave out `database`.
func New(t testing.TB, engine Engine, script, rules string) *Fleet {
	t.Helper()
	f := &Fleet{T: t, Engine: engine, Dir: t.TempDir()}
	f.Options = office.Options{Warn: f.warn, Now: f.Now}
	f.HQ = &DB{t: t, Address: filepath.Join(f.Dir, "hq.db")}
	if engine == Postgres {
		f.HQ.Address = pgtest.Start(t)
	} else {
		f.Must(os.WriteFile(f.HQ.Address, nil, 0o600))
	}
	f.HQ.Write(script)
	t.Cleanup(f.closeHub)
	if rules != "" {
		f.Setup(rules)
	}
	return f
}

// Must ends the test if there is an error.
func (f *Fleet) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

func (f *Fleet) closeHub() {
	if f.Hub != nil {
		f.Must(f.Hub.Close())
		f.Hub = nil
	}
}

func (f *Fleet) warn(err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.warnings = append(f.warnings, err.Error())
}

// Warnings returns the warnings that the hub and the nodes have given since it was last called.
func (f *Fleet) Warnings() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	warnings := f.warnings
	f.warnings = nil
	return warnings
}

// Now is the fleet's clock.
func (f *Fleet) Now() time.Time {
	if f.Above != nil {
		return f.Above.Now()
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return time.Now().Add(f.skew)
}

// Pass moves the clock on.
func (f *Fleet) Pass(d time.Duration) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.skew += d
}

// Config is the path of satchel.yaml.
func (f *Fleet) Config() string { return filepath.Join(f.Dir, "satchel.yaml") }

// Mailbox is the path of the hub's mailbox.
func (f *Fleet) Mailbox() string { return filepath.Join(f.Dir, "mailbox") }

// Load writes satchel.yaml and opens the hub anew, without setting it up.
func (f *Fleet) Load(rules string) {
	f.T.Helper()
	f.closeHub()
	f.Must(os.WriteFile(f.Config(), fmt.Appendf(nil, "database: %q\n%s\n", f.HQ.Address, rules), 0o600))
	var err error
	f.Hub, err = office.Open(f.T.Context(), f.Config(), f.Options)
	f.Must(err)
}

// Setup installs rules.
func (f *Fleet) Setup(rules string) office.SetupReport {
	f.T.Helper()
	return f.Migrate("", rules)
}

// Migrate runs a script at the hub, and installs rules.
func (f *Fleet) Migrate(script, rules string) office.SetupReport {
	f.T.Helper()
	f.Load(rules)
	report, err := f.Hub.Setup(f.T.Context(), office.SetupOptions{Migration: script})
	f.Must(err)
	return report
}

// Add adds a node, with parameters written as NAME=VALUE.
func (f *Fleet) Add(name string, params ...string) *DB {
	f.T.Helper()
	_, err := f.Hub.Nodes.Add(f.T.Context(), f.Dir, parseParams(params), name)
	f.Must(err)
	f.Names = append(f.Names, name)
	return f.Node(name)
}

func parseParams(params []string) office.Params {
	parsed := office.Params{}
	for _, param := range params {
		key, v, _ := strings.Cut(param, "=")
		parsed[key] = append(parsed[key], v)
	}
	return parsed
}

// Node returns a node's database, or any other SQLite file NAME.db in the folder.
func (f *Fleet) Node(name string) *DB { return &DB{t: f.T, Address: filepath.Join(f.Dir, name+".db")} }

// Open opens a node as Satchel does. The caller closes it.
func (f *Fleet) Open(name string) *node.Node {
	f.T.Helper()
	n, err := node.Open(f.Node(name).Address, node.Options{Warn: f.warn, Now: f.Now, Extend: f.Options.Extend})
	f.Must(err)
	return n
}

// Sync runs the three phases at the named nodes, or at all. It is no failure if a
// node is told that it is paused or revoked.
func (f *Fleet) Sync(names ...string) {
	f.T.Helper()
	if len(names) == 0 {
		names = f.Names
	}
	for _, name := range names {
		if err := f.SyncVia(name, f.Mailbox()); comms.RestrictionIn(err) == "" {
			f.Must(err)
		}
	}
}

// SyncVia runs the three phases at a node, through a folder.
func (f *Fleet) SyncVia(name, folder string) error {
	f.T.Helper()
	n := f.Open(name)
	syncErr := syncNode(f.T.Context(), n, folder)
	closeErr := n.Close()
	return errors.Join(syncErr, closeErr)
}

// syncNode runs the three phases, and repeats them while the node has something urgent to send.
func syncNode(ctx context.Context, n *node.Node, folder string) error {
	box, err := mailbox.Folder(folder)
	if err != nil {
		return err
	}
	for {
		// A schema that does not fit is an error only if the hub's files do not resolve it.
		_, schemaErr := n.PreComms(ctx)
		if schemaErr != nil && !errors.Is(schemaErr, node.ErrSchema) {
			return schemaErr
		}
		if _, err := n.Comms(ctx, comms.ViaMailbox(box), nil); err != nil {
			return err
		}
		applied, err := n.PostComms(ctx)
		if err != nil {
			return err
		}
		if schemaErr != nil && !applied.CaughtUp {
			return schemaErr
		}
		if !applied.Urgent {
			return nil
		}
	}
}

// Cycle runs one cycle at the hub.
func (f *Fleet) Cycle() office.Cycle {
	f.T.Helper()
	cycle, err := f.Hub.Cycle(f.T.Context(), office.CycleOptions{})
	f.Must(err)
	return cycle
}

// Settle syncs all nodes, and then runs rounds of a cycle and a sync of all. One
// round carries a change everywhere.
func (f *Fleet) Settle(rounds int) {
	f.T.Helper()
	f.Sync()
	for range rounds {
		f.Cycle()
		f.Sync()
	}
}

// Rejects returns the open and the held rejects.
func (f *Fleet) Rejects() []rejects.Reject {
	f.T.Helper()
	found, err := f.Hub.Rejects.List(f.T.Context(), rejects.Filter{})
	f.Must(err)
	return found
}

// Expect fails the test unless the open and held rejects are these, oldest
// first, each written as "NODE STATE KIND".
func (f *Fleet) Expect(want ...string) []rejects.Reject {
	f.T.Helper()
	found := f.Rejects()
	var got []string
	for _, r := range found {
		got = append(got, fmt.Sprint(r.Node, " ", r.State, " ", r.Kind))
	}
	if !slices.Equal(got, want) {
		f.T.Fatalf("rejects are %q, want %q\n%+v", got, want, found)
	}
	return found
}

// Same fails the test unless a node's table has exactly the rows of a query at
// the hub, in which :node stands for the node's name. A node below a branch is named by its file, as in a/till, and
// :node is then the hub's own node that it is below.
func (f *Fleet) Same(name, table, hubQuery string) {
	f.T.Helper()
	own, _ := protocol.SplitPath(name)
	want := f.HQ.Lines(strings.ReplaceAll(hubQuery, ":node", "'"+own+"'"))
	got := f.Node(name).Lines(`SELECT * FROM "` + table + `"`)
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.T.Fatalf("%s has %d rows of %s, want %d; it lacks %q, and has extra %q",
			name, len(got), table, len(want), firstMissing(want, got), firstMissing(got, want))
	}
}

// firstMissing returns the first five of lines that sorted lacks.
func firstMissing(lines, sorted []string) []string {
	missing := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(sorted, line)
		return found
	})
	return missing[:min(len(missing), 5)]
}
