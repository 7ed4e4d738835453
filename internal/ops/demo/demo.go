// Package demo plays one day of a small sales force, with the packages hub and
// client as an application would use them, and tells what happened.
package demo

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed" // for the schema and the rules
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
)

var (
	//go:embed schema.sql
	schemaSQL string
	//go:embed satchel.yaml
	rulesYAML []byte
)

// The sites. Each has a database of its name.
const (
	hubSite = "hq"
	north   = "north"
	south   = "south"
	west    = "west"
)

var reps = []string{north, south, west}

const configName = "satchel.yaml"

// Left is what the demo leaves to explore.
type Left struct {
	// Config is the path of the hub's rules.
	Config string
	// Reject is the conflict that is still open, and Node the path of its writer's database.
	Reject int64
	Node   string
	// Visit is one that has changed hands with its account.
	Visit int64
}

// Run builds the sales force in dir, plays the day, and tells it to out. The
// folder must be new, empty, or that of an earlier demo, which is replaced.
func Run(ctx context.Context, dir string, out io.Writer) (Left, error) {
	if err := claim(dir); err != nil {
		return Left{}, err
	}
	d := &day{ctx: ctx, dir: dir, out: out, db: map[string]*sql.DB{}, nodes: map[string]*client.Node{}, line: map[string]*traffic{}}
	d.left.Config = filepath.Join(dir, configName)
	err := d.open()
	for _, scene := range []func(){d.morning, d.inTheField, d.evening, d.correction, d.reckoning} {
		if err == nil {
			scene()
			err = d.err
		}
	}
	return d.left, errors.Join(err, d.close())
}

// day is the stage. Its methods keep the first error, and after it say nothing.
type day struct {
	ctx   context.Context
	dir   string
	out   io.Writer
	hub   *office.Hub
	nodes map[string]*client.Node
	db    map[string]*sql.DB
	line  map[string]*traffic
	left  Left
	err   error
}

// traffic is what one node has sent and received.
type traffic struct{ transactions, up, down int64 }

func (d *day) path(site string) string { return filepath.Join(d.dir, site+".db") }

func (d *day) open() (err error) {
	if err := errors.Join(os.WriteFile(d.path(hubSite), nil, 0o600), os.WriteFile(d.left.Config, rulesYAML, 0o666)); err != nil {
		return err
	}
	d.db[hubSite], err = sql.Open("sqlite3", sqlite.DSN(d.path(hubSite)))
	if err != nil {
		return err
	}
	if _, err := d.db[hubSite].ExecContext(d.ctx, "BEGIN;"+schemaSQL+"COMMIT"); err != nil {
		return err
	}
	d.hub, err = office.Open(d.ctx, d.left.Config, office.Options{})
	if err != nil {
		return err
	}
	if _, err := d.hub.Setup(d.ctx, office.SetupOptions{}); err != nil {
		return err
	}
	if _, err := d.hub.Nodes.Add(d.ctx, d.dir, nil, reps...); err != nil {
		return err
	}
	for _, rep := range reps {
		n, err := client.Open(d.path(rep), client.Options{})
		if err != nil {
			return err
		}
		d.nodes[rep], d.db[rep], d.line[rep] = n, n.DB(), &traffic{}
	}
	return nil
}

func (d *day) close() (err error) {
	for _, n := range d.nodes {
		err = errors.Join(err, n.Close())
	}
	if d.hub != nil {
		err = errors.Join(err, d.hub.Close())
	}
	if db := d.db[hubSite]; db != nil {
		err = errors.Join(err, db.Close())
	}
	return err
}

func (d *day) check(err error) { d.err = cmp.Or(d.err, err) }

func (d *day) say(format string, args ...any) {
	if d.err == nil {
		_, d.err = fmt.Fprintf(d.out, format+"\n", args...)
	}
}

// ask returns the one value that a query gives at a site.
func ask[T any](d *day, site, query string, args ...any) (v T) {
	d.check(d.db[site].QueryRowContext(d.ctx, query, args...).Scan(&v))
	return v
}

// statement is SQL, followed by its arguments.
type statement []any

// write runs statements as one transaction, which at a node has that label.
func (d *day) write(site, label string, statements ...statement) {
	tx, err := d.db[site].BeginTx(d.ctx, nil)
	d.check(err)
	if err != nil {
		return
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to undo after Commit
	if site != hubSite {
		statements = append([]statement{{"INSERT INTO satchel_begin (label) VALUES (?)", label}}, statements...)
	}
	for _, s := range statements {
		_, err := tx.Exec(s[0].(string), s[1:]...)
		d.check(err)
	}
	if d.err == nil {
		d.check(tx.Commit())
	}
}

func (d *day) sync() {
	for _, rep := range reps {
		result, err := d.nodes[rep].Sync(d.ctx, client.SyncOptions{})
		d.check(err)
		t := d.line[rep]
		t.transactions, t.up, t.down = t.transactions+int64(result.Packed), t.up+result.BytesSent, t.down+result.BytesReceived
	}
}

func (d *day) cycle() office.Cycle {
	cycle, err := d.hub.Cycle(d.ctx, office.CycleOptions{})
	d.check(err)
	return cycle
}
