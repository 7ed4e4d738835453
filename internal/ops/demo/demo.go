// Package demo plays one day of a small sales force, with the packages hub and
// client as an application would use them, and tells what happened. story.go has the
// day's events, and demo.go the fleet that they happen to. shop.go has a second story, of a branch.
package demo

import (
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

// Result names what the demo leaves for the user to explore.
type Result struct {
	// Config is the path of the hub's rules.
	Config string
	// Reject is the conflict that is still open, and Node the path of its writer's database.
	Reject int64
	Node   string
	// Visit is the id of a visit that has moved to another node with its account.
	Visit int64
}

// Run builds the sales force in dir, plays the day, and tells it to out. The
// folder must be new, empty, or that of an earlier demo, which is replaced.
func Run(ctx context.Context, dir string, out io.Writer) (Result, error) {
	if err := prepareFolder(dir); err != nil {
		return Result{}, err
	}
	d := newDay(ctx, dir, out)
	err := d.play()
	closeErr := d.close()
	return d.result, errors.Join(err, closeErr)
}

// day is the demo's fleet. So that the story reads as a story, the methods that it calls return no
// error: they keep the first one in err, and print nothing after it. play checks err after each scene.
type day struct {
	ctx context.Context
	dir string
	out io.Writer
	hub *office.Hub
	// nodes, db and traffic are by the name of the site. Only db has the hub too.
	nodes   map[string]*client.Node
	db      map[string]*sql.DB
	traffic map[string]*traffic
	result  Result
	err     error
}

func newDay(ctx context.Context, dir string, out io.Writer) *day {
	return &day{
		ctx:     ctx,
		dir:     dir,
		out:     out,
		nodes:   map[string]*client.Node{},
		db:      map[string]*sql.DB{},
		traffic: map[string]*traffic{},
		result:  Result{Config: filepath.Join(dir, configName)},
	}
}

// traffic is what one node has sent and received.
type traffic struct{ transactions, bytesUp, bytesDown int64 }

func (d *day) path(site string) string { return filepath.Join(d.dir, site+".db") }

// play builds the fleet, and plays the scenes until one fails.
func (d *day) play() error {
	if err := d.createHub(schemaSQL, rulesYAML); err != nil {
		return err
	}
	if err := d.createNodes(); err != nil {
		return err
	}
	return d.playScenes(d.showShares, d.workOffline, d.exchange, d.correctDiscount, d.showTraffic)
}

func (d *day) playScenes(scenes ...func()) error {
	for _, scene := range scenes {
		scene()
		if d.err != nil {
			return d.err
		}
	}
	return nil
}

// createHub makes head office's database and its rules, and sets the hub up.
func (d *day) createHub(schema string, rules []byte) (err error) {
	if err := os.WriteFile(d.path(hubSite), nil, 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(d.result.Config, rules, 0o666); err != nil {
		return err
	}
	d.db[hubSite], err = sql.Open("sqlite3", sqlite.DSN(d.path(hubSite)))
	if err != nil {
		return err
	}
	if _, err := d.db[hubSite].ExecContext(d.ctx, "BEGIN;"+schema+"COMMIT"); err != nil {
		return err
	}
	d.hub, err = office.Open(d.ctx, d.result.Config, office.Options{})
	if err != nil {
		return err
	}
	_, err = d.hub.Setup(d.ctx, office.SetupOptions{})
	return err
}

// createNodes adds a node for each rep, and opens it.
func (d *day) createNodes() error {
	if _, err := d.hub.Nodes.Add(d.ctx, d.dir, nil, reps...); err != nil {
		return err
	}
	return d.openNodes(reps...)
}

func (d *day) openNodes(sites ...string) error {
	for _, site := range sites {
		n, err := client.Open(d.path(site), client.Options{})
		if err != nil {
			return err
		}
		d.nodes[site] = n
		d.db[site] = n.DB()
		d.traffic[site] = &traffic{}
	}
	return nil
}

// close closes all that is open, whatever fails.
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

// check keeps err, if it is the first error.
func (d *day) check(err error) {
	if d.err == nil {
		d.err = err
	}
}

// say prints a line of the story, unless something has failed.
func (d *day) say(format string, args ...any) {
	if d.err != nil {
		return
	}
	_, d.err = fmt.Fprintf(d.out, format+"\n", args...)
}

// queryValue returns the one value that a query gives at a site.
func queryValue[T any](d *day, site, query string, args ...any) (v T) {
	d.check(d.db[site].QueryRowContext(d.ctx, query, args...).Scan(&v))
	return v
}

// statement is SQL with its arguments.
type statement struct {
	text string
	args []any
}

func newStatement(text string, args ...any) statement { return statement{text: text, args: args} }

// write runs statements as one transaction, which at a node has that label.
func (d *day) write(site, label string, statements ...statement) {
	tx, err := d.db[site].BeginTx(d.ctx, nil)
	d.check(err)
	if err != nil {
		return
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to undo after Commit
	if site != hubSite {
		begin := newStatement("INSERT INTO satchel_begin (label) VALUES (?)", label)
		statements = append([]statement{begin}, statements...)
	}
	for _, s := range statements {
		_, err := tx.Exec(s.text, s.args...)
		d.check(err)
	}
	if d.err == nil {
		d.check(tx.Commit())
	}
}

// sync syncs every node, and counts its traffic.
func (d *day) sync() {
	for _, rep := range reps {
		result, err := d.nodes[rep].Sync(d.ctx, client.SyncOptions{})
		d.check(err)
		t := d.traffic[rep]
		t.transactions += int64(result.Packed)
		t.bytesUp += result.BytesSent
		t.bytesDown += result.BytesReceived
	}
}

func (d *day) cycle() office.Cycle {
	cycle, err := d.hub.Cycle(d.ctx, office.CycleOptions{})
	d.check(err)
	return cycle
}
