package office_test

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/storedtest"
	"github.com/satchel/satchel/txfile"
)

const formats = "../../../testdata/format"

// formatDay is when the samples were made, as far as their hubs know.
var formatDay = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// fullSample unpacks the fleet that testdata/format/recipe describes, and returns
// it with its rules. Its hub has not been opened.
func fullSample(t *testing.T, engine fleettest.Engine) (f *fleettest.Fleet, rules string) {
	t.Helper()
	f = fleettest.New(t, engine, "SELECT 1", "")
	dir := filepath.Join(formats, "1-full-"+string(engine))
	if engine == fleettest.SQLite {
		f.Must(os.Remove(f.HQ.Address))
	} else {
		f.HQ.Script(readText(f, filepath.Join(dir, "hq.sql")))
	}
	archive, err := zip.OpenReader(filepath.Join(dir, "fleet.zip"))
	f.Must(err)
	defer archive.Close()
	f.Must(os.CopyFS(f.Dir, archive))
	f.Pass(time.Until(formatDay.Add(time.Hour)))
	return f, readText(f, filepath.Join(f.Dir, "rules.yaml"))
}

func readText(f *fleettest.Fleet, path string) string {
	f.T.Helper()
	content, err := os.ReadFile(path)
	f.Must(err)
	return string(content)
}

// nodeFiles returns the names of the nodes that have a database in the fleet's folder.
func nodeFiles(f *fleettest.Fleet) (names []string) {
	paths, err := filepath.Glob(filepath.Join(f.Dir, "*.db"))
	f.Must(err)
	for _, path := range paths {
		if name := strings.TrimSuffix(filepath.Base(path), ".db"); name != "hq" {
			names = append(names, name)
		}
	}
	return names
}

// notInSamples has the tables and fields that the full samples leave empty, with the reason.
var notInSamples = map[string]string{
	"postgres satchel_lapses": "a row there is a lapse, and the samples are to show that an upgrade causes none",
	"schema.Table.Unusable":   "setup refuses to send a table that has it",
}

func TestFullSamplesUseEveryTableAndField(t *testing.T) {
	t.Parallel()
	c := census{fields: storedtest.NewUsage(), filled: map[string]bool{}}
	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		c.Fleet, _ = fullSample(t, engine)
		c.countHub()
		for _, name := range nodeFiles(c.Fleet) {
			c.countNode(c.Node(name))
		}
		c.countFiles()
	}
	unused := c.fields.Unused()
	for table, filled := range c.filled {
		if !filled {
			unused = append(unused, table)
		}
	}
	slices.Sort(unused)
	if want := slices.Sorted(maps.Keys(notInSamples)); !slices.Equal(unused, want) {
		t.Errorf("not in use:\n%s\nwant:\n%s", strings.Join(unused, "\n"), strings.Join(want, "\n"))
	}
}

// census finds what samples hold, without opening them as a hub or a node.
type census struct {
	*fleettest.Fleet
	fields *storedtest.Usage
	// filled says for each of Satchel's tables whether any has rows.
	filled map[string]bool
	state  ledger.State
}

func (c *census) add(kind string, documents ...string) {
	for _, text := range documents {
		var document any
		c.Must(json.Unmarshal([]byte(text), &document))
		c.fields.Add(kind, document)
	}
}

const sqliteTables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'satchel%'"

// tableNumber ends the name of what each of the user's tables has one of.
var tableNumber = regexp.MustCompile(`_\d+$`)

func (c *census) countTables(db *fleettest.DB, site, query string) {
	for _, table := range db.Lines(query) {
		name := site + " " + tableNumber.ReplaceAllString(table, "_N")
		c.filled[name] = c.filled[name] || db.Text("SELECT count(*) FROM "+table) != "0"
	}
}

func (c *census) countHub() {
	queries := map[string]string{
		"ledger.State":       "SELECT data FROM satchel_meta WHERE name = 'state'",
		"plan.Plan":          "SELECT data FROM satchel_meta WHERE name = 'plan'",
		"hub.Failures":       "SELECT data FROM satchel_meta WHERE name = 'memo failures'",
		"monitor.book":       "SELECT data FROM satchel_meta WHERE name LIKE 'memo alerts %'",
		"ledger.Node":        "SELECT data FROM satchel_nodes",
		"ledger.Incarnation": "SELECT data FROM satchel_incarnations",
		"ledger.Cycle":       "SELECT data FROM satchel_cycles",
		"ledger.Notice":      "SELECT data FROM satchel_notices",
		"ledger.Reject":      "SELECT data FROM satchel_rejects",
		"ledger.Conflict":    "SELECT data FROM satchel_conflicts",
		"ledger.newKey":      "SELECT data FROM satchel_new_keys",
	}
	if c.Engine == fleettest.SQLite {
		queries["hubdb.record"] = "SELECT record FROM satchel_installed"
		c.countTables(c.HQ, "sqlite", sqliteTables)
	} else {
		queries["postgres.survey"] = "SELECT state FROM satchel_capture"
		c.countTables(c.HQ, "postgres", "SELECT tablename FROM pg_tables WHERE tablename LIKE 'satchel%'")
	}
	for kind, query := range queries {
		c.add(kind, c.HQ.Lines(query)...)
	}
	c.Must(json.Unmarshal([]byte(c.HQ.Text(queries["ledger.State"])), &c.state))
}

func (c *census) countNode(db *fleettest.DB) {
	c.countTables(db, "node", sqliteTables)
	c.add("node.state", db.Text("SELECT data FROM satchel_node WHERE name = 'state'"))
	c.add("schema.Node", db.Text("SELECT data FROM satchel_node WHERE name = 'schema'"))
	for _, part := range db.Lines("SELECT hex(content) FROM satchel_file_parts") {
		content, err := hex.DecodeString(part)
		c.Must(err)
		c.countFile(content)
	}
}

// countFiles reads those in the mailbox and in the nodes' inboxes.
func (c *census) countFiles() {
	c.Must(filepath.WalkDir(c.Dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".sat" {
			c.countFile([]byte(readText(c.Fleet, path)))
		}
		return err
	}))
}

func (c *census) countFile(content []byte) {
	header, body, err := txfile.Open(bytes.NewReader(content), func(a txfile.Address) (txfile.Key, error) {
		return c.state.Key(a.Node, a.Incarnation), nil
	})
	c.Must(err)
	if header.Version != 1 {
		c.T.Errorf("a file of %s has version %d", header.Node, header.Version)
	}
	if len(header.Control) > 0 {
		kinds := map[txfile.Direction]string{txfile.Up: "protocol.Up", txfile.Down: "protocol.Down"}
		c.add(kinds[header.Direction], string(header.Control))
	}
	c.Must(txfile.Each(txfile.Read(body), func(change txfile.Change) error {
		if change.Op == txfile.Report {
			c.add("protocol.Report", change.New[0].(string))
		}
		return nil
	}))
}
