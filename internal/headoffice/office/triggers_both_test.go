package office_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const bookkeeping = `
CREATE TABLE product (id INTEGER PRIMARY KEY, stock INTEGER CHECK (stock >= 0), sold INTEGER DEFAULT 0,
	edits INTEGER DEFAULT 0);
CREATE TABLE sale (id TEXT PRIMARY KEY, product INTEGER, qty INTEGER);
CREATE TABLE entry (id {key}, sale TEXT, qty INTEGER, note TEXT);
CREATE TABLE remark (id TEXT PRIMARY KEY, entry INTEGER REFERENCES entry (id));
INSERT INTO product (id, stock) VALUES (1, 100), (2, 100);
INSERT INTO entry (sale, qty) VALUES ('old', 0)`

const bookkeepingRules = "tables: {product: {send: all}, sale: {send: all}, entry: {send: all}, remark: {send: all}}"

const (
	takeStock = "UPDATE product SET stock = stock - new.qty WHERE id = new.product"
	addEntry  = "INSERT INTO entry (sale, qty) VALUES (new.id, new.qty)"
	sellTen   = "a: INSERT INTO sale VALUES ('s', 1, 10)"
	// balances is the stock of product 1, and the count and the sum of the new entries.
	balances = "SELECT (SELECT stock FROM product WHERE id = 1), count(*), CAST(coalesce(sum(qty), 0) AS INTEGER) " +
		"FROM entry WHERE sale <> 'old'"
)

var booking = trigger("book", "AFTER INSERT ON sale", addEntry+"; "+takeStock)

func allOf(triggers ...[2]string) (joined [2]string) {
	for _, t := range triggers {
		joined[0], joined[1] = joined[0]+t[0]+";", joined[1]+t[1]+";"
	}
	return joined
}

// withNodeTriggers returns two stories: in one, node a syncs between making the triggers and its work.
func withNodeTriggers(triggers [2]string, s story) []story {
	unsynced := s
	unsynced.name += ", with no sync since the node made its triggers"
	unsynced.steps = append([]string{"a: " + triggers[0]}, s.steps...)
	s.steps = append([]string{"a: " + triggers[0], "sync a"}, s.steps...)
	return []story{s, unsynced}
}

func TestTriggersAtBothEnds(t *testing.T) {
	var stories []story
	add := func(atNode, atHub [2]string, s story) {
		s.triggers = atHub
		if s.query == "" {
			s.query = balances
		}
		then := s.then
		s.then = func(f *fleettest.Fleet) {
			f.Node("a").Expect(s.query, s.rows...)
			if then != nil {
				then(f)
			}
		}
		stories = append(stories, withNodeTriggers(atNode, s)...)
	}
	add(booking, booking, story{
		name: "sales at three sites",
		steps: []string{
			"a: INSERT INTO sale VALUES ('s', 1, 10), ('t', 1, 5)", "a: INSERT INTO sale VALUES ('u', 1, 1)",
			"b: INSERT INTO sale VALUES ('b', 1, 20)", "hq: INSERT INTO sale VALUES ('hq', 1, 30)",
		},
		rows: rows("34|5|66"),
	})
	add(booking, booking, story{
		name:  "nodes may not write what the trigger does",
		rules: "tables: {product: {send: all, accept: none}, sale: {send: all}, entry: {send: all, accept: none}}",
		steps: []string{sellTen}, rows: rows("90|1|10"),
	})
	add(booking, booking, story{
		name:  "the application makes the same kind of change",
		rules: strings.Replace(bookkeepingRules, "all}", "all, merge: {stock: add}}", 1),
		steps: []string{
			"a: UPDATE product SET stock = stock - 1; INSERT INTO entry (sale, qty) VALUES ('own', 1);" +
				"INSERT INTO sale VALUES ('s', 1, 10); UPDATE product SET stock = stock - 2",
		},
		rows: rows("87|2|11"),
	})
	add(booking, booking, story{
		name:  "the application sets the value back",
		steps: []string{sellTen, "a: UPDATE product SET stock = 100", "a: INSERT INTO sale VALUES ('t', 2, 0)"},
		rows:  rows("100|2|10"),
	})
	add(booking, booking, story{
		name: "later work uses the trigger's row",
		steps: []string{
			"hq: INSERT INTO sale VALUES ('hq', 2, 1)", sellTen + "; UPDATE entry SET note = 'paid' WHERE sale = 's'",
			"a: INSERT INTO remark SELECT 'r', id FROM entry WHERE sale = 's'",
		},
		query: "SELECT sale, note, remark.id FROM entry LEFT JOIN remark ON remark.entry = entry.id ORDER BY sale",
		rows:  rows("hq|NULL|NULL", "old|NULL|NULL", "s|paid|r"),
	})
	twoEntries := trigger("book", "AFTER INSERT ON sale",
		"INSERT INTO entry (sale, qty) VALUES (new.id, new.qty), (new.id, -new.qty)")
	add(twoEntries, trigger("book", "AFTER INSERT ON sale",
		"INSERT INTO entry (sale, qty) VALUES (new.id, -new.qty), (new.id, new.qty)"), story{
		name:  "rows are paired by their values",
		steps: []string{sellTen, "a: UPDATE entry SET note = 'credit' WHERE qty < 0"},
		query: "SELECT qty, note FROM entry WHERE sale = 's' ORDER BY qty", rows: rows("-10|credit", "10|NULL"),
	})
	add(booking, booking, story{
		name:    "a rejected sale holds up no other",
		steps:   []string{"hq: UPDATE product SET stock = 8", sellTen, "a: INSERT INTO sale VALUES ('t', 1, 5)"},
		rejects: rows("a open constraint"), rows: rows("3|1|5"),
		then: func(f *fleettest.Fleet) {
			fix := rejects.Correction{Typed: rejects.Typed{Set: []string{"sale.qty=2"}}}
			_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{Node: "a"}, office.Order{Correction: fix})
			f.Must(err)
			f.Settle(1)
			f.Node("a").Expect(balances, "1|2|7")
		},
	})
	add(booking, trigger("audit", "AFTER INSERT ON sale",
		"UPDATE product SET sold = sold + new.qty WHERE id = new.product"), story{
		name:  "the hub's trigger does something else",
		steps: []string{sellTen}, query: "SELECT stock, sold, (SELECT count(*) FROM entry) FROM product WHERE id = 1",
		rows: rows("90|10|2"),
	})
	add(trigger("book", "AFTER INSERT ON sale", "UPDATE product SET stock = stock - new.qty, sold = sold + 1"),
		booking, story{
			name:  "the hub's trigger writes one column of two",
			rules: strings.Replace(bookkeepingRules, "all}", "all, merge: {stock: add}}", 1),
			steps: []string{"a: DELETE FROM product WHERE id = 2", sellTen}, query: "SELECT stock, sold FROM product",
			rows: rows("90|1"),
		})
	chain := [2][2]string{
		trigger("book", "AFTER INSERT ON sale", addEntry),
		trigger("take", "AFTER INSERT ON entry", "UPDATE product SET stock = stock - new.qty WHERE id = 1"),
	}
	for name, atHub := range map[string][2]string{"first": chain[0], "second": chain[1], "two in one": booking} {
		add(allOf(chain[:]...), atHub, story{
			name:  "of a chain, the hub has the " + name,
			rules: strings.Replace(bookkeepingRules, "all}", "all, merge: {stock: add}}", 1),
			steps: []string{sellTen}, rows: rows("90|1|10"),
		})
	}
	undoing := allOf(booking, trigger("unbook", "BEFORE DELETE ON sale",
		"DELETE FROM entry WHERE sale = old.id; UPDATE product SET stock = stock + old.qty WHERE id = old.product"))
	add(undoing, undoing, story{
		name: "a sale is deleted, and another saved anew",
		steps: []string{sellTen, "a: INSERT INTO sale VALUES ('t', 1, 5)", "a: DELETE FROM sale WHERE id = 's'",
			"a: DELETE FROM sale WHERE id = 't'; INSERT INTO sale VALUES ('t', 1, 7)"},
		rows: rows("93|1|7"),
	})
	counting := trigger("count", "AFTER UPDATE OF stock ON product",
		"UPDATE product SET edits = edits + 1 WHERE id = new.id")
	counting[1] = trigger("count_edits", "BEFORE UPDATE OF stock ON product", "new.edits := old.edits + 1")[1]
	add(counting, counting, story{
		name: "a trigger counts the edits of its own row",
		steps: []string{"a: UPDATE product SET stock = 5", "a: UPDATE product SET stock = 6",
			"a: UPDATE product SET stock = stock"},
		query: "SELECT edits FROM product", rows: rows("3", "3"),
	})
	tell(t, bookkeeping, bookkeepingRules, stories)
}

func TestTheHubsRunOfATriggerCounts(t *testing.T) {
	reorder := trigger("reorder", "AFTER INSERT ON sale",
		"INSERT INTO entry (sale, qty) SELECT new.id, 50 FROM product WHERE id = new.product AND stock < 200")
	guarded := "CREATE TRIGGER book AFTER INSERT ON sale BEGIN " + takeStock +
		"; SELECT RAISE(IGNORE) WHERE new.qty < 50; END"
	byFunction := "CREATE FUNCTION take(n int) RETURNS void LANGUAGE sql AS 'UPDATE public.product p " +
		"SET stock = stock - n';"
	dynamic := func(sql string) [2]string {
		return trigger("book", "AFTER INSERT ON sale", "EXECUTE '"+sql+"' USING new.qty")
	}
	adding := strings.Replace(bookkeepingRules, "all}", "all, merge: {stock: add}}", 1)
	sale := []string{"a: " + booking[0], "sync a", sellTen}
	tell(t, bookkeeping, adding, []story{
		{
			name: "its condition no longer holds", triggers: reorder,
			steps: []string{"a: " + reorder[0], "sync a", sellTen, "hq: UPDATE product SET stock = 300"},
			query: balances, rows: rows("300|0|0"),
			then: func(f *fleettest.Fleet) {
				f.Node("a").Expect(balances, "300|0|0")
				f.HQ.Expect("SELECT count(*) FROM satchel_conflicts", "1")
			},
		},
		{
			name: "the node's trigger stops those after it", triggers: booking,
			steps: []string{"a: " + guarded, "sync a", "cycle", "sync a",
				sellTen + "; UPDATE product SET stock = stock - 1"},
			query: balances, rows: rows("89|1|10"),
		},
		{
			name: "an ignored insert opens no bracket for good", triggers: booking,
			steps: append(sale[:3:3],
				"a: INSERT OR IGNORE INTO sale VALUES ('s', 1, 10); UPDATE product SET stock = stock - 1;"+
					"INSERT INTO sale VALUES ('t', 1, 2)"),
			query: balances, rows: rows("87|2|12"),
		},
		{
			name: "it calls a function", only: fleettest.Postgres, steps: sale, query: balances, rows: rows("90|1|10"),
			triggers: [2]string{1: byFunction + trigger("book", "AFTER INSERT ON sale", "PERFORM take(new.qty)")[1]},
		},
		{
			name: "dynamic SQL updates", only: fleettest.Postgres, steps: sale, query: balances, rows: rows("90|1|10"),
			triggers: dynamic("UPDATE product SET stock = stock - $1"),
		},
		{
			name: "dynamic SQL inserts", only: fleettest.Postgres, steps: sale, query: balances, rows: rows("90|1|10"),
			triggers: dynamic("INSERT INTO entry (sale, qty) VALUES (''s'', $1)"),
		},
	})
}

func TestATriggerFromNodeSQLAndARenumberedSale(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const schema = `CREATE TABLE sale (id INTEGER PRIMARY KEY, qty INTEGER);
			CREATE TABLE receipt (code TEXT PRIMARY KEY, sale INTEGER REFERENCES sale (id), note TEXT);`
		issue := func(code string) [2]string {
			return trigger("issue", "AFTER INSERT ON sale",
				"INSERT INTO receipt (code, sale) VALUES ("+code+", new.id)")
		}
		f := fleettest.New(t, engine, schema+onEngine(engine, issue("'hub' || new.id")[0], issue("'hub' || new.id")[1]),
			"")
		f.Must(os.WriteFile(filepath.Join(f.Dir, "node.sql"), []byte(issue("hex(randomblob(8))")[0]), 0o600))
		f.Setup("node_sql: node.sql\ntables: {sale: {send: all, ids: {renumber: true}}, receipt: {send: all}}")
		a := f.Add("a")
		a.Script("ALTER TABLE receipt ADD printed")
		f.HQ.Write("INSERT INTO sale VALUES (1, 1)")
		play(f, "a: INSERT INTO sale VALUES (1, 10)", "sync a", "cycle",
			"a: UPDATE receipt SET note = 'paid', printed = 'yes'")
		f.Settle(2)
		f.Expect()
		const receipts = "SELECT qty, note FROM sale JOIN receipt ON sale = id AND code = 'hub' || id ORDER BY qty"
		for _, db := range []*fleettest.DB{f.HQ, a} {
			db.Expect(receipts, "1|NULL", "10|paid")
			db.Expect("SELECT count(*) FROM receipt", "2")
		}
		a.Expect("SELECT note FROM receipt WHERE printed = 'yes'", "paid")
	})
}

func TestAnAdoptedSiteHasRunItsTriggersAlready(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		schema := func(e fleettest.Engine) string {
			key := onEngine(e, "INTEGER PRIMARY KEY", "serial PRIMARY KEY")
			return strings.ReplaceAll(bookkeeping, "{key}", key) + ";" + onEngine(e, booking[0], booking[1]) + ";"
		}
		f := fleettest.New(t, engine, schema(engine), bookkeepingRules)
		a := existing(f, schema(fleettest.SQLite)+"INSERT INTO sale VALUES ('before', 1, 3)")
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		for _, r := range f.Expect("a open conflict", "a open conflict") { // the stock, and the entry
			_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{r.ID}}, office.Order{Discard: true})
			f.Must(err)
		}
		play(f, sellTen)
		f.Settle(2)
		f.Expect()
		f.HQ.Expect(balances, "87|2|13")
		a.Expect(balances, "87|2|13")
	})
}

func TestTheEffectsOfUnloggedWritesAreNotRetriedUnasked(t *testing.T) {
	t.Parallel()
	schema := strings.ReplaceAll(bookkeeping, "{key}", "INTEGER PRIMARY KEY") + ";" + booking[0]
	f := fleettest.New(t, fleettest.SQLite, schema, bookkeepingRules)
	a := f.Add("a")
	a.Script("DROP TABLE sale; CREATE TABLE sale (id TEXT PRIMARY KEY, product INTEGER, qty INTEGER);" + booking[0])
	play(f, sellTen)
	f.Settle(1)
	id := f.Expect("a open conflict")[0].ID
	expectActions(f, id, office.Order{}, "failed")
	skip := rejects.Correction{Typed: rejects.Typed{Skip: []string{"entry", "product"}}}
	expectActions(f, id, office.Order{Correction: skip}, "applied")
	f.Settle(2)
	f.HQ.Expect(balances, "90|1|10")
	a.Expect(balances, "90|1|10")
}
