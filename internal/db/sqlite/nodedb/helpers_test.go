package nodedb

import (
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
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// site is a node, with a connection of an application's beside Satchel's.
type site struct {
	*DB
	t    testing.TB
	path string
	s    *schema.Node
	app  *sqlite.Conn
	seen uint64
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
func describe(t testing.TB, ddl string, before *schema.Node, renames ...string) *schema.Node {
	t.Helper()
	conn, err := sqlite.Memory(nil)
	check(t, err)
	defer conn.Close()
	check(t, conn.Script(ddl))
	db, err := conn.Describe()
	check(t, err)
	if before == nil {
		before = &schema.Node{}
	}
	former := func(name string) string {
		for _, rename := range renames {
			if old, ok := strings.CutSuffix(rename, ">"+name); ok {
				return old
			}
		}
		return name
	}
	s := &schema.Node{Version: before.Version + 1, Tables: db.Tables, Views: db.Views, SQL: before.SQL}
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

// emptySite has Satchel's own tables and no others.
func emptySite(t testing.TB) *site {
	n := &site{t: t, path: filepath.Join(t.TempDir(), "node.db")}
	check(t, os.WriteFile(n.path, nil, 0o600))
	n.DB, n.app = New(n.connect()), n.connect()
	check(t, n.conn.Script("PRAGMA journal_mode = WAL; CREATE TABLE satchel_blocks (tbl, name, next, stop)"))
	check(t, n.transact(n.Create))
	return n
}

func newSite(t testing.TB, ddl string) *site {
	t.Helper()
	n := emptySite(t)
	check(t, n.reshape(describe(t, ddl, nil), false))
	return n
}

func (n *site) connect() *sqlite.Conn {
	conn, err := sqlite.Open(n.path, nil)
	check(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	check(n.t, conn.Script("PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF"))
	return conn
}

func (n *site) transact(all ...func() error) error {
	return n.conn.Transact(n.t.Context(), "test", func() error { return steps.Run(all...) })
}

func (n *site) reshape(to *schema.Node, adopt bool) error {
	err := n.transact(func() error {
		if n.s == nil {
			return nil
		}
		return n.Cut(n.s, 0)
	}, func() error {
		_, err := n.Reshape(n.s, to, adopt)
		return err
	}, func() error { return n.InstallCapture(to) })
	if err == nil {
		n.s = to
		equal(n.t, n.lapsed(), false)
	}
	return err
}

func (n *site) write(sql string) {
	n.t.Helper()
	check(n.t, n.app.Script(sql))
}

// seed writes, and forgets that it did.
func (n *site) seed(sql string) {
	n.t.Helper()
	n.write(sql)
	n.cut()
}

func (n *site) lapsed() bool {
	n.t.Helper()
	lapsed, err := n.CheckCapture(n.s)
	check(n.t, err)
	return lapsed
}

func (n *site) capture() {
	n.t.Helper()
	check(n.t, n.transact(func() error { return n.InstallCapture(n.s) }))
}

// cut returns the transactions made since it was last called.
func (n *site) cut() []store.Tx {
	n.t.Helper()
	check(n.t, n.transact(func() error { return n.Cut(n.s, 7) }))
	txs, err := n.Txs(n.seen)
	check(n.t, err)
	n.seen += uint64(len(txs))
	return txs
}

func (n *site) changes(tx store.Tx, reverse bool) (changes []txfile.Change) {
	n.t.Helper()
	check(n.t, n.Changes(tx, reverse, func(c txfile.Change) error {
		changes = append(changes, c)
		return nil
	}))
	return changes
}

// story cuts, and tells each new transaction in a line.
func (n *site) story() (lines []string) {
	n.t.Helper()
	for _, tx := range n.cut() {
		var told []string
		for _, c := range n.changes(tx, false) {
			told = append(told, n.tell(c))
		}
		lines = append(lines, strings.Join(told, "; "))
	}
	return lines
}

func (n *site) tell(c txfile.Change) string {
	if c.Op == txfile.Request {
		return "request " + show(c.Key...) + " " + show(c.New...)
	}
	table := n.s.Table(c.Table)
	line := map[txfile.Op]string{txfile.Insert: "+", txfile.Update: "~", txfile.Delete: "-"}[c.Op] + table.Name + " " +
		show(c.Key...)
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

func (n *site) expect(sql string, want ...string) {
	n.t.Helper()
	equal(n.t, rows(n.t, n.app, sql), want)
}
