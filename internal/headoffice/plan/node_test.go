package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
)

const stock = `
CREATE TABLE maker (id INTEGER PRIMARY KEY, hidden_code TEXT UNIQUE);
CREATE TABLE item (
  id INTEGER PRIMARY KEY, maker_id INTEGER REFERENCES maker, code TEXT REFERENCES maker (hidden_code),
  low INTEGER, high INTEGER, "end" INTEGER, hidden_cost INTEGER,
  span INTEGER AS (high - low), gain INTEGER NOT NULL AS (span - hub_only(low)),
  CHECK (CASE WHEN end > 0 THEN item.low <= "HIGH" ELSE 1 END), CHECK ("hidden_cost" > 0), UNIQUE (low, hidden_cost)
) STRICT;
CREATE UNIQUE INDEX item_low ON item (abs(low)) WHERE high > 0;
CREATE INDEX item_cheap ON item (id) WHERE "hidden_cost" < 5;
CREATE VIEW widest AS SELECT max(high) AS most FROM ranges;
CREATE VIEW ranges AS WITH one AS (SELECT 1)
  SELECT low, high, "text" AS word FROM item JOIN item AS twin USING (low, high), one -- all
;
CREATE VIEW costs AS SELECT "hidden_cost" FROM item;
CREATE VIEW on_costs AS SELECT count(*) FROM costs;
CREATE VIEW odd AS SELECT no_such_function(id) FROM item;
`

func TestNodeGetsWhatItIsSentUnderItsOwnNames(t *testing.T) {
	h := newHub(t, stock)
	h.setup(`tables:
  maker: {send: all, as: item, omit: hidden_code}
  item: {send: all, as: part, omit: hidden_cost, rename: {low: high, high: low, end: last}, compute: {twice: low * 2}}
`)
	item := h.plan.Named("part")
	h.same(columnNames(h.plan.Node.Named("part")), words("id maker_id code high low last span gain twice"))
	h.same(fieldNames(item), words("maker_id code high low last gain twice"))
	h.same(item.Fields[5].Readonly, true)
	h.same(item.Fields[5].Mask, engine.Bit(3)|engine.Bit(4)|engine.Bit(7)|engine.Bit(8))
	if sent, _ := json.Marshal(h.plan.Node); strings.Contains(string(sent), "hidden") {
		t.Errorf("nodes learn of an omitted column: %s", sent)
	}
	h.warned(true, "not sent: costs, on_costs")
	h.warned(true, "view odd")

	node := h.node()
	h.must(node.Script("INSERT INTO item VALUES (1); " +
		"INSERT INTO part (maker_id, code, high, low, last, twice) VALUES (1, 'free', 2, 5, 1, 'any')"))
	rows, err := node.Rows("SELECT span, ranges.*, most FROM part, ranges, widest")
	h.must(err)
	h.same(rows, [][]any{{int64(3), int64(2), int64(5), "text", int64(5)}})
	for values, want := range map[string]string{"1, 9, 8": "CHECK", "1, -2, 5": "UNIQUE", "2, 3, 4": "FOREIGN KEY"} {
		err := node.Script("INSERT INTO part (maker_id, high, low, last) VALUES (" + values + ", 1)")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", values, err, want)
		}
	}
}

func TestViewOfAnUnsentTableDoesNotReadItsNamesake(t *testing.T) {
	h := newHub(t, "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY); "+
		"CREATE VIEW v AS SELECT id FROM a")
	h.setup("tables: {b: {send: all, as: a}}")
	h.same(len(h.plan.Node.Views), 0)
}

func TestForeignKeysToWhatNodesNeverHoldAreNotEnforced(t *testing.T) {
	h := newHub(t, clinics)
	h.setup("tables: {farm: {send: upload-only}, visit: {send: all}, region: {send: all}}")
	toFarm := h.plan.Node.Named("visit").References[0]
	h.same(toFarm.Table, "farm")
	h.same(toFarm.Undeclared, true)
	h.same(toFarm.Cascades(), false)
	farm := h.plan.Node.Named("farm")
	h.same(len(farm.References), 1)
	h.same(farm.References[0].Table, "region")
}

func TestWhatDoesNotCompileAtNodesIsDropped(t *testing.T) {
	h := newHub(t, `CREATE TABLE t (id INTEGER PRIMARY KEY,
		a DEFAULT (hub_only(1)), b DEFAULT 3 CHECK (hub_only(b)), c AS (hub_only(b)));
		CREATE INDEX u ON t (b); CREATE INDEX v ON t (hub_only(b))`)
	h.setup("tables: {t: {send: all, as: u}}")
	h.warned(true, "default for column a")
	h.warned(true, "the check (hub_only(b))")
	h.warned(true, "index u")
	h.warned(true, "index v")
	h.same(fieldNames(h.plan.Named("t")), words("a b c"))
	node := h.node()
	row, err := node.Row("INSERT INTO u DEFAULT VALUES RETURNING a, b")
	h.must(err)
	h.same(row, []any{nil, int64(3)})
}

func TestAnotherKeyLeavesThePrimaryOneUnique(t *testing.T) {
	h := newHub(t, clinics)
	h.setup("tables: {region: {send: all, key: name}, farm: {send: all}}")
	node := h.node()
	h.must(node.Script("INSERT INTO region VALUES (1, 'n'); INSERT INTO farm (region_id, name) VALUES (1, 'f')"))
	if err := node.Script("INSERT INTO region VALUES (1, 's')"); err == nil {
		t.Error("a second region 1 was accepted")
	}
	h.same(h.plan.Named("region").Bits, 0)
}

func TestNodeSQL(t *testing.T) {
	h := newHub(t, clinics)
	const text = "node_sql: node.sql\ntables: {farm: {send: all, omit: margin}}\n" +
		"requests: {r: {at: node, sql: SELECT * FROM seen}}"
	for sql, want := range map[string]string{
		"CREATE TABLE seen (id);\nCREATE INDEX i ON farm (margin)":                       "its line 2",
		"CREATE TRIGGER g AFTER UPDATE OF phone ON farm BEGIN SELECT new.margin; END":    "cannot write to table farm",
		"BEGIN; CREATE TABLE seen (id); COMMIT":                                          "BEGIN",
		"CREATE TRIGGER g AFTER DELETE ON farm BEGIN INSERT INTO absent VALUES (1); END": "absent",
	} {
		h.write("node.sql", sql)
		h.refuses(text, 2, want)
	}
	const good = "CREATE TABLE seen (id); " +
		"CREATE TRIGGER g AFTER INSERT ON farm BEGIN INSERT INTO seen SELECT id FROM satchel_next_id; END;"
	h.write("node.sql", good)
	h.setup(text)
	h.plan.MarkDistributed()
	h.write("node.sql", good+"CREATE INDEX i ON seen (id)")
	h.setup(text)
	h.same(h.plan.Node.Version, uint32(2))
	h.same(len(h.reloads()), 0)
}

func TestQueryTables(t *testing.T) {
	with := func(columns string) string {
		return usual + "  fees: {send: {follow: farm, by: farm_id}, key: farm_id, " +
			"query: 'SELECT farm_id, " + columns + " FROM visit GROUP BY 1;'}"
	}
	h := distributedHub(t, clinics, with("sum(fee) AS total"))
	fees := h.plan.Named("fees")
	h.same(fees.Name, "satchel_query_fees")
	h.same(h.plan.Node.Table(fees.ID).Name, "fees")
	h.same(fees.Accept.String(), "none")
	h.same(fees.Bits, 0)
	h.same(fees.Fields[0].Readonly, true)
	h.same(fees.Query.Reads, []string{"visit"})
	h.same(len(h.plan.Watched), 2)
	h.exec("INSERT INTO satchel_query_fees VALUES (1, 2)")

	h.setup(with("max(fee) AS total"))
	h.same(len(h.reloads()), 0)
	h.same(len(h.exec("SELECT * FROM satchel_query_fees")), 1)
	h.must(h.drift())

	h.setup(with("max(fee) AS total, count(*) AS n"))
	h.same(h.reloads(), words("fees"))
	h.same(h.plan.Named("fees").ID, fees.ID)
	h.same(len(h.exec("SELECT n FROM satchel_query_fees")), 0)

	h.setup(usual)
	h.same(h.exec("SELECT name FROM sqlite_master WHERE name LIKE 'satchel_query%'"), [][]any{})
}
