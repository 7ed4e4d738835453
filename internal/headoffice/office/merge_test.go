package office_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestMergeRules(t *testing.T) {
	const schema = `CREATE TABLE t (id INTEGER PRIMARY KEY, same TEXT, h TEXT, n TEXT, hi INTEGER, lo INTEGER,
		sum INTEGER, joined TEXT, rest TEXT);
		INSERT INTO t VALUES (1, '', '', '', 5, 5, 100, 'base', '')`
	const rules = `tables:
  t: {send: all, merge: {same: hub, h: hub, n: node, hi: max, lo: min, sum: add, "*": node,
      joined: {sql: ":base || '/' || :hub || '/' || :incoming || '/' || :node"}}}`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, schema, rules)
		a := f.Add("a")
		f.HQ.Write("UPDATE t SET same = 's', h = 'H', n = 'H', hi = 9, lo = 9, sum = 107, joined = 'H', rest = 'H'")
		a.Write("UPDATE t SET same = 's', h = 'A', n = 'A', hi = 10, lo = 10, sum = 107, joined = 'A', rest = 'A'")
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT * FROM t", "1|s|H|A|10|9|114|base/H/A/a|A")
		f.Same("a", "t", "SELECT * FROM t")
		expectLog(f, "a h hub 'H' ['A']", "a n node 'A' ['H']", "a hi max 10 [9]", "a lo min 9 [10]",
			"a sum add 114 []",
			"a joined sql 'base/H/A/a' ['H' 'A']", "a rest node 'A' ['H']")
	})
}

func TestMergeByPriority(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, other TEXT); "+
			"INSERT INTO t (id) VALUES (1), (2), (3), (4), (5)",
			"tables: {t: {send: all, merge: {v: priority}}}")
		low, high, peer := f.Add("low", "priority=9"), f.Add("high", "priority=10"), f.Add("peer", "priority=10")
		low.Write("UPDATE t SET v = 'low' WHERE id IN (1, 5)")
		f.Sync("low")
		low.Write("UPDATE t SET v = 'low' WHERE id = 2")
		high.Write("UPDATE t SET v = 'high'")
		peer.Write("UPDATE t SET v = 'peer' WHERE id = 4")
		f.HQ.Write("UPDATE t SET v = 'hub' WHERE id = 3")
		f.Cycle()
		f.HQ.Write("UPDATE t SET other = 'no claim on v' WHERE id = 5")
		inTurn(f, "high", "low", "peer")
		f.HQ.Expect("SELECT v FROM t ORDER BY id", "high", "high", "hub", "high", "high")
		f.Expect("peer open conflict")
		expectLog(f, "high v priority 'high' ['low']", "high v priority 'high' ['low']",
			"high v priority 'hub' ['high']", "low v priority 'high' ['low']")
	})
}

func TestMergeByAdding(t *testing.T) {
	const schema = `CREATE TABLE t (id INTEGER PRIMARY KEY, n BIGINT, x DOUBLE PRECISION, money NUMERIC(10, 2));
		INSERT INTO t VALUES (1, 0, 0.1, 1.10), (2, NULL, NULL, NULL), (3, 1, 0, 0), (4, 0, 0, 0), (5, 0, 0, 0)`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, schema, `tables: {t: {send: all, merge: {"*": add}}}`)
		a := f.Add("a")
		f.HQ.Write("UPDATE t SET x = 0.2, money = 2.20 WHERE id = 1", "UPDATE t SET n = NULL WHERE id = 3",
			"UPDATE t SET n = 9223372036854775807 WHERE id = 4", "UPDATE t SET x = 1e308 WHERE id = 5")
		a.Write("UPDATE t SET x = 0.2, money = 1.15 WHERE id = 1")
		a.Write("UPDATE t SET n = 4, x = 0.30000000000000004 WHERE id = 2") // no clash, so NULL does no harm
		a.Write("UPDATE t SET n = 2 WHERE id = 3")
		a.Write("UPDATE t SET n = 1 WHERE id = 4")
		a.Write("UPDATE t SET x = 1e308 WHERE id = 5")
		f.Settle(1)
		f.Expect("a open conflict", "a open conflict", "a open conflict")
		a.Expect("SELECT n, x FROM t WHERE id < 3", "0|0.3", "4|0.30000000000000004")
		a.Expect("SELECT round(money, 10) FROM t WHERE id = 1", "2.25")
		retried(f, 1, preferNode, "1 applied")
		retried(f, 2, preferHub, "2 applied")
		retried(f, 3, typedSet("t.x=-1e308"), "3 applied")
		f.HQ.Expect("SELECT n, x FROM t WHERE id > 2 ORDER BY id", "2|0", "9223372036854775807|0", "0|-1e+308")
	})
}

func TestBlobsAndLongTextClash(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE t (id INTEGER PRIMARY KEY, words TEXT, picture "+
			onEngine(engine, "BLOB", "BYTEA")+")", "tables: {t: {send: all}}")
		a, b := f.Add("a"), f.Add("b")
		a.Write("INSERT INTO t SELECT column1, hex(randomblob(200000)), randomblob(400000) " +
			"FROM (VALUES (1), (2), (3), (4))")
		f.Settle(1)
		for name, n := range map[string]*fleettest.DB{"a": a, "b": b} {
			n.Write("UPDATE t SET words = words || '" + name + "' WHERE id = 1")
			n.Write("UPDATE t SET picture = CAST(picture || '" + name + "' AS BLOB) WHERE id = 2")
			n.Write("UPDATE t SET words = words || '.', picture = CAST(picture || '.' AS BLOB) WHERE id = 3")
		}
		a.Write("UPDATE t SET picture = CAST(picture || '.' AS BLOB) WHERE id = 4")
		b.Write("DELETE FROM t WHERE id = 4")
		inTurn(f, "a", "b")
		f.Expect("b open conflict", "b open conflict", "b open conflict")
		retried(f, 2, preferNode, "2 applied")
		f.Settle(1)
		f.Same("b", "t", "SELECT * FROM t")
		a.Expect("SELECT substr(words, 400001), CAST(substr(picture, 400001) AS TEXT) FROM t ORDER BY id", "a|",
			"|b", ".|.", "|.")
		log, err := f.Hub.Rejects.Conflicts(t.Context(), f.Now().AddDate(0, 0, -1))
		f.Must(err)
		if len(log) != 1 || len(log[0].Lost[0].Value.([]byte)) != 400001 {
			t.Errorf("the log has %d entries, and must keep the blob that lost whole", len(log))
		}
	})
}

func TestCheckSeesTheMergedRow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, sharedShop, shopRulesWith("check: owed <= 100 AND town <> :node"))
		f.Node("a").Write("UPDATE shop SET owed = 500 WHERE id = 11", "UPDATE shop SET owed = 60 WHERE id = 11")
		f.Node("b").Write("UPDATE shop SET owed = 60 WHERE id = 11")
		f.Node("c").Write("INSERT INTO shop (id, region_id, name, town) VALUES (39, 3, 'new', 'c')")
		f.Node("c").Write("UPDATE shop SET town = NULL WHERE id = 31")
		inTurn(f, "a", "b", "c")
		f.Expect("b open constraint", "c open constraint")
		retried(f, 1, approved, "1 failed")
		retried(f, 1, typedSet("shop.owed=40"), "1 applied")
		retried(f, 2, typedSet("shop:39.town=Bath"), "2 applied")
		allSettled(f)
		f.HQ.Expect("SELECT owed, town FROM shop WHERE id IN (11, 31, 39) ORDER BY id", "40|town", "0|NULL", "0|Bath")
	})
}

func TestHandlerAndValidator(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Options.Resolve = func(c office.Clash) (any, bool) {
			if c.Column == "name" {
				return struct{}{}, true
			}
			return fmt.Sprint(c.Node, c.Table, c.Key, c.Base, c.Hub, c.Incoming), c.Column == "town"
		}
		f.Options.Validate = func(c office.Change) error {
			if c.New["note"] == "rude" || c.New["owed"] == int64(13) || c.Op == "delete" && c.Table == "line" &&
				c.Old["quantity"] == int64(1) {
				return errors.New("SECRET")
			}
			return nil
		}
		f.Load(fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'H', phone = 'H', name = 'H', owed = 6")
		a := f.Node("a")
		a.Write("UPDATE shop SET town = 'A' WHERE id = 11")
		a.Write("UPDATE shop SET phone = 'A' WHERE id = 11")
		a.Write("UPDATE shop SET name = 'A' WHERE id = 11")
		a.Write("INSERT INTO visit VALUES (900, 12, 'kind'), (901, 12, 'rude')")
		a.Write("UPDATE shop SET owed = 7 WHERE id = 12")
		a.Write("DELETE FROM line WHERE id = 1100")
		f.Settle(1)
		found := f.Expect("a open conflict", "a open constraint", "a open constraint", "a open constraint",
			"a open constraint")
		if found[2].Detail != "SECRET" || found[2].Failed != 2 {
			t.Errorf("the operator is told %+v", found[2])
		}
		neverTold(f, "a", "SECRET")
		f.Converged()
		f.HQ.Expect("SELECT count(*) FROM visit WHERE id >= 900", "0")
		expectLog(f, "a town handler 'ashop[11]townHA' ['H' 'A']")
	})
}

func TestUpdateAgainstDelete(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine,
			"INSERT INTO visit VALUES (111, 11, ''), (112, 11, ''), (113, 11, ''), (114, 11, '')", fleettest.ShopRules)
		a := f.Node("a")
		f.HQ.Write("DELETE FROM visit WHERE id IN (111, 114)", "UPDATE visit SET note = 'news' WHERE id IN (112, 113)")
		a.Write("UPDATE visit SET note = 'late' WHERE id = 111", "UPDATE shop SET phone = 'rest' WHERE id = 11")
		a.Write("DELETE FROM visit WHERE id = 112")
		a.Write("DELETE FROM visit WHERE id = 113")
		a.Write("DELETE FROM visit WHERE id = 114")
		f.Settle(1)
		f.Expect("a open conflict", "a open conflict", "a open conflict")
		f.Converged()
		retried(f, 1, preferNode, "1 failed") // the node sent one column, not a row
		retried(f, 1, preferHub, "1 applied")
		retried(f, 2, preferHub, "2 applied")
		retried(f, 3, preferNode, "3 applied")
		allSettled(f)
		a.Expect("SELECT visit.id, note, phone FROM visit JOIN shop ON shop.id = shop_id WHERE visit.id BETWEEN 111 "+
			"AND 114", "112|news|rest")
		expectLog(f, `a note prefer hub NULL ['late']`,
			`a * prefer node NULL ['{"id":113,"note":"news","shop_id":11}']`)
	})
}

func TestDeleteCascadesOnlyOverWhatWasSeen(t *testing.T) {
	news := map[string]string{
		"nothing":             "",
		"a child":             "INSERT INTO visit VALUES (900, 11, 'unseen')",
		"a grandchild":        "INSERT INTO line VALUES (900, 110, 1, 1)",
		"a grandchild's edit": "UPDATE line SET quantity = 2 WHERE id = 1100",
	}
	for what, sql := range news {
		for _, keys := range []string{"ON", "OFF"} {
			t.Run(what+" with foreign keys "+keys, func(t *testing.T) {
				fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
					f := fleettest.Shops(t, engine, sharedShop, shopRulesWith("cascade: [cover]"))
					f.Node("a").Write("INSERT INTO visit VALUES (800, 11, 'its own')")
					f.Node("a").Script("PRAGMA foreign_keys = " + keys + "; DELETE FROM shop WHERE id = 11")
					if sql != "" {
						f.Node("b").Write(sql)
					}
					inTurn(f, "b", "a")
					f.Converged()
					if sql != "" {
						f.Expect("a open conflict")
						f.HQ.Expect("SELECT count(*) FROM visit WHERE id IN (110, 800)", "2")
						retried(f, 1, preferNode, "1 applied")
						log, _ := f.Hub.Rejects.Conflicts(t.Context(), f.Now().AddDate(0, 0, -1))
						log = slices.DeleteFunc(log, func(c office.Conflict) bool { return c.Rule == "cascade" })
						if len(log) != 1 || !strings.Contains(fmt.Sprint(log[0].Lost), "00") {
							t.Errorf("the log must keep the unseen row: %v", log)
						}
					}
					allSettled(f)
					f.HQ.Expect("SELECT count(*) FROM visit WHERE shop_id = 11", "0")
				})
			})
		}
	}
}

// The node's cascade came first in its transaction, and falls with its cause.
func TestPreferHubKeepsADeletedRowsChildren(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("INSERT INTO line VALUES (900, 110, 1, 1)", "UPDATE shop SET town = 'H' WHERE id IN (21, 31)")
		f.Node("a").Write("DELETE FROM shop WHERE id = 11", "DELETE FROM visit WHERE id = 120")
		f.Node("b").Write("DELETE FROM shop WHERE id = 21")
		f.Node("c").Write("DELETE FROM shop WHERE id = 31")
		inTurn(f, "a", "b", "c")
		retried(f, 1, preferHub, "1 applied")
		retried(f, 2, preferHub, "2 applied")
		retried(f, 3, typedSkip("shop:31"), "3 discarded")
		allSettled(f)
		f.HQ.Expect("SELECT id FROM line ORDER BY id", "900", "1100", "2100", "2200", "3100", "3200")
	})
}
