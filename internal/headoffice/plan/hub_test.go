package plan_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

const clinics = `
CREATE TABLE region (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE duty (vet TEXT NOT NULL, region_id INTEGER NOT NULL REFERENCES region, PRIMARY KEY (vet, region_id));
CREATE TABLE address (id INTEGER PRIMARY KEY, street TEXT);
CREATE TABLE farm (
  id INTEGER PRIMARY KEY, region_id INTEGER NOT NULL REFERENCES region, address_id INTEGER REFERENCES address,
  name TEXT NOT NULL, phone TEXT, owed INTEGER NOT NULL DEFAULT 0, margin REAL, closed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX farm_region ON farm (region_id);
CREATE TABLE visit (
  id INTEGER PRIMARY KEY AUTOINCREMENT, farm_id INTEGER NOT NULL REFERENCES farm ON DELETE CASCADE,
  vet TEXT, fee INTEGER
);
CREATE INDEX visit_farm ON visit (farm_id);
CREATE TABLE transfer (id TEXT PRIMARY KEY, source INTEGER REFERENCES farm, target INTEGER REFERENCES farm);
CREATE TABLE note (farm INTEGER, serial INTEGER, body TEXT);
INSERT INTO note VALUES (1, 1, 'a'), (1, 2, 'a');
CREATE VIEW debtor AS SELECT name FROM farm WHERE owed > 0;
`

// usual lists a child before its parent.
const usual = `lists: {duties: "SELECT vet, region_id FROM duty"}
tables:
  visit: {send: {follow: farm}}
  farm: {send: {list: duties, by: region_id, where: closed = 0}}
  region: {send: all, accept: none}
`

// hub is a database with its plan, which has been through JSON.
type hub struct {
	*testing.T
	db       engine.DB
	dir      string
	plan     *plan.Plan
	warnings string
	// renames, dropped and lapsed go to the next set-up that succeeds.
	renames []engine.Rename
	dropped []plan.Drop
	lapsed  []string
}

func newHub(t *testing.T, ddl string) *hub {
	t.Helper()
	h := &hub{T: t, dir: t.TempDir()}
	h.write("hub.db", "")
	var err error
	h.db, err = hubdb.Open(filepath.Join(h.dir, "hub.db"), func(conn *sqlite3.SQLiteConn) error {
		return conn.RegisterFunc("hub_only", func(n int64) int64 { return n }, true)
	})
	h.must(err)
	return h.create(ddl)
}

func (h *hub) create(ddl string) *hub {
	h.Helper()
	h.Cleanup(func() { h.db.Close() })
	h.exec("CREATE TABLE satchel_nodes (name TEXT); " +
		"CREATE TABLE satchel_params (node TEXT, name TEXT, value TEXT);" + ddl)
	return h
}

func (h *hub) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *hub) write(name, content string) {
	h.must(os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o600))
}

func (h *hub) transact(work func(engine.Tx) error) error {
	tx, err := h.db.Begin(h.Context(), engine.Migrate)
	h.must(err)
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (h *hub) exec(sql string) (rows [][]any) {
	h.Helper()
	h.must(h.transact(func(tx engine.Tx) error {
		_, err := tx.Run(sql, nil, func(row []any) error {
			rows = append(rows, row)
			return nil
		})
		return err
	}))
	return rows
}

// try binds rules whose first line is line 2.
func (h *hub) try(text string) error {
	h.Helper()
	file, err := rules.Parse(filepath.Join(h.dir, "satchel.yaml"), []byte("database: hub.db\n"+text))
	h.must(err)
	before, _ := json.Marshal(h.plan)
	return h.transact(func(tx engine.Tx) error {
		p, warnings, err := plan.Bind(tx, plan.Input{
			Rules:    file,
			Previous: h.plan,
			Renames:  h.renames,
			Dropped:  h.dropped,
			Lapsed:   h.lapsed,
			Dialect:  h.db.Dialect(),
		})
		after, _ := json.Marshal(h.plan)
		h.same(string(after), string(before))
		if err != nil {
			return err
		}
		stored, _ := json.Marshal(p)
		h.plan = nil
		h.warnings = strings.Join(warnings, "\n")
		h.renames = nil
		h.lapsed = nil
		h.dropped = nil
		return json.Unmarshal(stored, &h.plan)
	})
}

func (h *hub) setup(text string) {
	h.Helper()
	h.must(h.try(text))
}

// distributedHub returns a hub with installed rules, whose nodes have had their cycle.
func distributedHub(t *testing.T, ddl, text string) *hub {
	t.Helper()
	h := newHub(t, ddl)
	h.setup(text)
	h.plan.MarkDistributed()
	return h
}

func (h *hub) refuses(text string, line int, want string) {
	h.Helper()
	var fault *rules.Error
	err := h.try(text)
	if !errors.As(err, &fault) || fault.Line != line || !strings.Contains(fault.Message, want) {
		h.Errorf("%s\ngave %v\nwant line %d and %q", text, err, line, want)
	}
}

func (h *hub) same(got, want any) {
	h.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		h.Errorf("(-want +got):\n%s", diff)
	}
}

func (h *hub) warned(want bool, text string) {
	h.Helper()
	if strings.Contains(h.warnings, text) != want {
		h.Errorf("want %q to be warned of: %v; got:\n%s", text, want, h.warnings)
	}
}

func (h *hub) reloads() (labels []string) {
	for _, t := range h.plan.Tables {
		if t.Reload {
			labels = append(labels, t.Label)
		}
	}
	return labels
}

func (h *hub) resends(table string) (names []string) {
	t := h.plan.Named(table)
	for _, id := range t.Resend {
		names = append(names, t.Field(id).Name)
	}
	return names
}

func (h *hub) drift() error {
	return h.transact(func(tx engine.Tx) error {
		db, err := tx.Describe()
		h.must(err)
		return plan.Drift(h.plan, db)
	})
}

// node builds the plan's node, with foreign keys on.
func (h *hub) node() *sqlite.Conn {
	conn, err := sqlite.Memory(nil)
	h.must(err)
	h.Cleanup(func() { conn.Close() })
	h.must(conn.Script("PRAGMA foreign_keys = ON"))
	for _, t := range h.plan.Node.Tables {
		h.must(conn.Script(sqlite.CreateTable(t) + ";" + strings.Join(sqlite.CreateIndexes(t), ";")))
	}
	for _, view := range h.plan.Node.Views {
		h.must(conn.Script(view.SQL))
	}
	return conn
}

func columnNames(t *schema.Table) (names []string) {
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	return names
}

func fieldNames(t *plan.Table) (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}

var words = strings.Fields
