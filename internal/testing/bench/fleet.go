package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// engine is a kind of hub database: its name in flags, its title in tables, and its types for blobs and UUIDs.
type engine struct{ name, title, blob, uuid string }

var (
	onSQLite   = engine{"sqlite", "SQLite", "BLOB", "TEXT"}
	onPostgres = engine{"postgres", "PostgreSQL", "BYTEA", "UUID"}
)

// fleet is a hub and its nodes, in a folder of their own. After its first error
// every method does nothing, so a measurement reads as a list of steps.
type fleet struct {
	bench  *bench
	engine engine
	dir    string
	hub    database
	// address is the hub's database, as satchel.yaml has it.
	address string
	// cleanups run last to first.
	cleanups []func()
	err      error
}

// withFleet gives use an empty fleet, and removes it afterwards.
func (b *bench) withFleet(e engine, use func(*fleet)) (err error) {
	f := &fleet{bench: b, engine: e}
	f.dir, err = os.MkdirTemp(b.root, "fleet-")
	if err != nil {
		return err
	}
	f.address = filepath.Join(f.dir, "hub.db")
	f.hub = f.database(f.address)
	if e == onPostgres {
		f.makeSchema()
	}
	use(f)
	err = f.err
	for _, cleanup := range slices.Backward(f.cleanups) {
		f.err = nil
		cleanup()
		err = errors.Join(err, f.err)
	}
	return errors.Join(err, os.RemoveAll(f.dir))
}

// makeSchema puts the hub in a new schema of the PostgreSQL database.
func (f *fleet) makeSchema() {
	address, err := url.Parse(f.bench.postgres)
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		f.fail(errors.New("-postgres takes a postgres:// URL"))
		return
	}
	schema := "bench_" + strings.ToLower(rand.Text())
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	f.address = address.String()
	f.hub = database{f, "pgx", f.address}
	const version = "SELECT split_part(current_setting('server_version'), ' ', 1)" +
		" || ' (fsync ' || current_setting('fsync') || ')'"
	f.hub.scan(version, &f.bench.postgresVersion)
	f.hub.write("CREATE SCHEMA " + schema)
	if f.err == nil {
		f.cleanups = append(f.cleanups, func() { f.hub.write("DROP SCHEMA " + schema + " CASCADE") })
	}
}

// fail records err, unless the fleet has already failed.
func (f *fleet) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// expect fails the run unless a count is the wanted one.
func (f *fleet) expect(what string, got, want int) {
	if got != want {
		f.fail(fmt.Errorf("%s: %d, and not %d", what, got, want))
	}
}

// expectRows fails the run unless a node's table holds just the rows of a query at the hub, and some.
func (f *fleet) expectRows(node, table, atHub string) {
	got, gotSum := f.node(node).digest("SELECT * FROM " + table)
	want, wantSum := f.hub.digest(atHub)
	if got != want || gotSum != wantSum || want == 0 {
		f.fail(fmt.Errorf("the %d rows of %s at %s are not the hub's %d", got, table, node, want))
	}
}

// expectAll is expectRows for tables that the node should hold whole.
func (f *fleet) expectAll(node string, tables ...string) {
	for _, table := range tables {
		f.expectRows(node, table, "SELECT * FROM "+table)
	}
}

func (f *fleet) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fleet) node(name string) database { return f.database(f.path(name + ".db")) }

func (f *fleet) save(name, content string) {
	f.fail(os.WriteFile(f.path(name), []byte(content), 0o600))
}

// configure makes a hub that has yet to be set up.
func (f *fleet) configure(scripts []string, rules string) {
	f.hub.write(scripts...)
	f.analyze()
	// The schedule keeps `hub serve` from running cycles beside the measured ones.
	f.save("satchel.yaml", fmt.Sprintf("database: %q\ncycles: \"0 0 29 2 *\"\n%s", f.address, rules))
}

// create makes the hub out of scripts and rules, and adds nodes.
func (f *fleet) create(scripts []string, rules string, nodes ...string) {
	f.configure(scripts, rules)
	f.command(nil, "hub", "setup")
	if len(nodes) > 0 {
		f.command(nil, append([]string{"node", "add"}, nodes...)...)
	}
}

// analyze gathers the statistics that autovacuum would have at a PostgreSQL hub in use.
func (f *fleet) analyze() {
	if f.engine == onPostgres {
		f.hub.write(`DO $$ DECLARE t text; BEGIN
			FOR t IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema()
			LOOP EXECUTE format('ANALYZE %I', t); END LOOP;
		END $$`)
	}
}

func (f *fleet) prepare(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, f.bench.satchel, args...)
	cmd.Dir = f.dir
	cmd.Env = append(os.Environ(), "SATCHEL_CONFIG="+f.path("satchel.yaml"))
	return cmd
}

// command runs satchel. Unless result is nil, it asks for JSON and decodes it.
func (f *fleet) command(result any, args ...string) cost {
	if f.err != nil {
		return cost{}
	}
	if result != nil {
		args = append(slices.Clip(args), "--json")
	}
	var stdout, stderr bytes.Buffer
	cmd := f.prepare(f.bench.ctx, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	fail := func(err error) {
		f.fail(fmt.Errorf("satchel %.100s: %w\n%.2000s", strings.Join(args, " "), err, &stderr))
	}
	spent, err := costOfCommand(cmd)
	if err != nil {
		fail(err)
		return spent
	}
	if result != nil {
		if err := json.Unmarshal(stdout.Bytes(), result); err != nil {
			fail(err)
		}
	}
	return spent
}

// sync runs `satchel sync` at each node, and returns the total cost.
func (f *fleet) sync(nodes ...string) (spent cost) {
	for _, name := range nodes {
		spent = spent.then(f.command(nil, "sync", name+".db"))
	}
	return spent
}
