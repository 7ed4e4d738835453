package nodedb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// testNode is a node, with a connection of an application's beside Satchel's.
type testNode struct {
	*DB
	t    testing.TB
	path string
	s    *schema.NodeSchema
	app  *sqlite.Conn
	// lastCut is the last transaction that cut has returned.
	lastCut txfile.TxNumber
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// describe returns the schema that ddl makes. A table or column takes the id of
// its namesake in before, or of the one that was renamed to it ("old>new").
func describe(t testing.TB, ddl string, before *schema.NodeSchema, renames ...string) *schema.NodeSchema {
	t.Helper()
	conn, err := sqlite.Memory(nil)
	check(t, err)
	defer conn.Close()
	check(t, conn.Script(ddl))
	db, err := conn.Describe()
	check(t, err)
	if before == nil {
		before = &schema.NodeSchema{}
	}
	former := func(name string) string {
		for _, rename := range renames {
			if old, ok := strings.CutSuffix(rename, ">"+name); ok {
				return old
			}
		}
		return name
	}
	s := &schema.NodeSchema{Version: before.Version + 1, Tables: db.Tables, Views: db.Views, SQL: before.SQL}
	for i, table := range s.Tables {
		table.ID = txfile.TableID(int(before.Version)*20 + i + 1)
		old := before.Named(former(table.Name))
		if old == nil {
			continue
		}
		table.ID = old.ID
		for j := range table.Columns {
			table.Columns[j].ID = txfile.ColumnID(int(before.Version)*20 + j)
			if k := old.Column(former(table.Columns[j].Name)); k >= 0 {
				table.Columns[j].ID = old.Columns[k].ID
			}
		}
	}
	return s
}

// newEmptyNode has Satchel's own tables and no others.
func newEmptyNode(t testing.TB) *testNode {
	n := &testNode{t: t, path: filepath.Join(t.TempDir(), "node.db")}
	check(t, os.WriteFile(n.path, nil, 0o600))
	db, err := Open(n.path, nil)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	n.DB = db
	n.app = n.connect()
	check(t, n.conn.Script(connectionPragmas+"; PRAGMA journal_mode = WAL"))
	check(t, n.transact(n.Install))
	return n
}

func newTestNode(t testing.TB, ddl string) *testNode {
	t.Helper()
	n := newEmptyNode(t)
	check(t, n.reshape(describe(t, ddl, nil), false))
	return n
}

const connectionPragmas = "PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF"

func (n *testNode) connect() *sqlite.Conn {
	conn, err := sqlite.Open(n.path, nil)
	check(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	check(n.t, conn.Script(connectionPragmas))
	return conn
}

func (n *testNode) transact(work func() error) error {
	return n.Transact(n.t.Context(), "test", work)
}

// reshape takes the node to another schema, as a sync would.
func (n *testNode) reshape(to *schema.NodeSchema, adopt bool) error {
	err := n.transact(func() error {
		if n.s != nil {
			if err := n.Cut(n.s, 0); err != nil {
				return err
			}
		}
		if _, err := n.Reshape(n.s, to, adopt); err != nil {
			return err
		}
		return n.InstallCapture(to)
	})
	if err != nil {
		return err
	}
	n.s = to
	equal(n.t, n.lapsed(), false)
	return nil
}

// write runs SQL as the application.
func (n *testNode) write(sql string) {
	n.t.Helper()
	check(n.t, n.app.Script(sql))
}

// seed writes, and cuts, so that the next cut does not return these writes.
func (n *testNode) seed(sql string) {
	n.t.Helper()
	n.write(sql)
	n.cut()
}

func (n *testNode) lapsed() bool {
	n.t.Helper()
	lapsed, err := n.CheckCapture(n.s)
	check(n.t, err)
	return lapsed
}

func (n *testNode) installCapture() {
	n.t.Helper()
	check(n.t, n.transact(func() error { return n.InstallCapture(n.s) }))
}

// cut returns the transactions made since it was last called.
func (n *testNode) cut() []store.Tx {
	n.t.Helper()
	check(n.t, n.transact(func() error { return n.Cut(n.s, 7) }))
	txs, err := n.Txs(n.lastCut)
	check(n.t, err)
	n.lastCut += txfile.TxNumber(len(txs))
	return txs
}

func (n *testNode) changes(tx store.Tx, reverse bool) (changes []txfile.Change) {
	n.t.Helper()
	check(n.t, n.Changes(tx, reverse, func(c txfile.Change) error {
		changes = append(changes, c)
		return nil
	}))
	return changes
}

// cutAndFormat cuts, and returns a line for each new transaction.
func (n *testNode) cutAndFormat() (lines []string) {
	n.t.Helper()
	for _, tx := range n.cut() {
		var changes []string
		for _, c := range n.changes(tx, false) {
			changes = append(changes, n.format(c))
		}
		lines = append(lines, strings.Join(changes, "; "))
	}
	return lines
}

// format spells a change, as in "~p 2 name=old>new". The sign of an insert is +, and that of a delete is -.
func (n *testNode) format(c txfile.Change) string {
	if c.Op == txfile.Request {
		return "request " + show(c.Key...) + " " + show(c.New...)
	}
	table := n.s.Table(c.Table)
	signs := map[txfile.Op]string{txfile.Insert: "+", txfile.Update: "~", txfile.Delete: "-"}
	line := signs[c.Op] + table.Name + " " + show(c.Key...)
	for i, id := range c.Columns {
		var values []string
		for _, side := range [][]any{c.Old, c.New} {
			if side != nil {
				values = append(values, show(side[i]))
			}
		}
		line += " " + table.Columns[table.ColumnByID(id)].Name + "=" + strings.Join(values, ">")
	}
	return line
}

func show(values ...any) string {
	shown := make([]string, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case nil:
			shown[i] = "NULL"
		case float64:
			shown[i] = fmt.Sprintf("%vf", v)
		case []byte:
			shown[i] = fmt.Sprintf("x'%x'", v)
		default:
			shown[i] = fmt.Sprint(v)
		}
	}
	return strings.Join(shown, ",")
}

// rows returns the rows of a query, sorted.
func rows(t testing.TB, conn *sqlite.Conn, sql string) (lines []string) {
	t.Helper()
	check(t, conn.Query(sql, func(row []any) error {
		lines = append(lines, show(row...))
		return nil
	}))
	slices.Sort(lines)
	return lines
}

// expect checks the sorted rows that a query gives the application.
func (n *testNode) expect(sql string, want ...string) {
	n.t.Helper()
	equal(n.t, rows(n.t, n.app, sql), want)
}

func wantSchemaError(t *testing.T, err error, names string) {
	t.Helper()
	if !errors.Is(err, store.ErrSchema) || !strings.Contains(err.Error(), names) {
		t.Fatalf("got %v, want an ErrSchema that names %s", err, names)
	}
}
