package office_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestRoundTrip(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('b', 11)", fleettest.ShopRules)
		f.Converged()
		f.Node("a").Write("INSERT INTO visit SELECT id, 11, 'new' FROM satchel_next_id WHERE name = 'visit'",
			"INSERT INTO line SELECT id, last_insert_rowid(), 2, 4 FROM satchel_next_id WHERE name = 'line'",
			"UPDATE shop SET owed = owed + 8, seen = '2' WHERE id = 11")
		f.Node("b").Write("UPDATE shop SET owed = owed + 5, seen = '1', phone = 'p' WHERE id = 11")
		f.Node("c").Write("DELETE FROM shop WHERE id = 31")
		f.HQ.Write("UPDATE item SET price = 9, cost = 7 WHERE id = 1")
		f.Sync()
		if cycle := f.Cycle(); cycle.Transactions != 3 || cycle.Changes != 7 || cycle.FilesDown != 3 {
			t.Errorf("the cycle is %+v", cycle)
		}
		f.Sync()
		f.Converged()
		f.Expect()
		f.HQ.Expect("SELECT owed, seen, phone FROM shop WHERE id IN (11, 31)", "13|2|p")
		f.Node("b").Expect("SELECT quantity FROM line JOIN visit ON visit.id = visit_id WHERE note = 'new'", "4")

		// Once all is acknowledged, nothing is left in the mailbox, and nothing more is sent.
		f.Settle(1)
		if cycle := f.Cycle(); cycle.Number != 0 {
			t.Errorf("an idle cycle is %+v", cycle)
		}
		for _, folder := range []string{"up", "down/a", "segments"} {
			if left, _ := os.ReadDir(f.Mailbox() + "/" + folder); len(left) > 0 {
				t.Errorf("%s still has %v", folder, left)
			}
		}
		if warnings := f.Warnings(); warnings != nil {
			t.Error(warnings)
		}
	})
}

func TestAuthorityIsAsOfTheBase(t *testing.T) {
	moves := map[string]string{
		"the row moves":    "UPDATE shop SET region_id = 2 WHERE region_id = 1",
		"the list changes": "UPDATE route SET driver = 'b' WHERE driver = 'a'",
	}
	for name, move := range moves {
		for _, distributed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", distributed), func(t *testing.T) {
				fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
					f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
					a := f.Node("a")
					a.Write("INSERT INTO visit VALUES (1, 11, 'monday')",
						"INSERT INTO shop (id, region_id, name) VALUES (19, 1, 'new')")
					a.Write("UPDATE line SET quantity = 7 WHERE id = 1100")
					f.HQ.Write(move)
					if distributed {
						f.Cycle()
					}
					// The node sends, and writes on, before it hears.
					n := f.Open("a")
					defer n.Close()
					sendOnly(f, n)
					f.Cycle()
					a.Write("UPDATE visit SET note = 'tuesday' WHERE id = 1", "INSERT INTO line VALUES (1, 1, 1, 1)")
					f.Settle(1)
					f.Expect()
					f.Converged()
					f.Node("b").Expect("SELECT note, quantity FROM visit JOIN line ON visit_id = visit.id "+
						"WHERE shop_id = 11 ORDER BY 1", "first|7", "tuesday|1")

					// Having heard, it has no such right.
					a.Script("PRAGMA foreign_keys = OFF; INSERT INTO visit VALUES (2, 11, 'too late')")
					f.Settle(1)
					f.Expect("a open denied")
					f.Converged()
				})
			})
		}
	}
}

func TestWhatANodeMayNotDo(t *testing.T) {
	rules := strings.NewReplacer(
		"{list: covers, by: id}", "{list: covers, by: id, accept: none}",
		"    merge:", "    readonly: [credit]\n    merge:",
		"line: {", "line: {accept: [insert], ").Replace(fleettest.ShopRules)
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('a', 21)", rules)
		before := f.HQ.Text("SELECT * FROM shop ORDER BY id")
		for i, sql := range []string{
			"UPDATE item SET price = 1",
			"UPDATE shop SET region_id = 2 WHERE id = 11",
			"UPDATE shop SET region_id = 1 WHERE id = 21",
			"UPDATE shop SET name = 'covered' WHERE id = 21",
			"UPDATE shop SET credit = 9999 WHERE id = 11",
			"INSERT INTO shop (id, region_id, name, credit) VALUES (18, 1, 'rich', 9999)",
			"INSERT INTO shop (id, region_id, name) VALUES (29, 2, 'theirs')",
			"UPDATE visit SET shop_id = 22 WHERE id = 110",
			"INSERT INTO visit VALUES (1, 22, 'theirs')",
			"INSERT INTO visit VALUES (1, 99, 'nobody''s')",
			"DELETE FROM line WHERE id = 1100",
			"DELETE FROM shop WHERE id = 11",
		} {
			f.Node("a").Script("PRAGMA foreign_keys = OFF; " + sql)
			f.Settle(1)
			if found := f.Rejects(); len(found) != i+1 || found[i].Kind != "denied" || found[i].State != "open" {
				t.Fatalf("%s gave %+v", sql, found[min(i, len(found)):])
			}
			f.Converged()
		}
		if after := f.HQ.Text("SELECT * FROM shop ORDER BY id"); after != before {
			t.Errorf("the shops became\n%s", after)
		}
		f.Node("a").Write("INSERT INTO shop (id, region_id, name) VALUES (18, 1, 'default credit')",
			"UPDATE visit SET shop_id = 18 WHERE id = 110")
		f.Settle(1)
		f.Converged()
		f.HQ.Expect("SELECT credit FROM shop JOIN visit ON shop_id = shop.id WHERE visit.id = 110 AND shop.id = 18",
			"1000")
	})
}

func TestPendingWorkStaysOnTop(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	a := f.Node("a")
	a.Script("CREATE TRIGGER keep BEFORE DELETE ON visit WHEN old.note = 'mine' BEGIN " +
		"SELECT RAISE(ABORT, 'visits stay'); END")
	a.Write("UPDATE shop SET phone = 'mine', owed = owed + 5 WHERE id = 11", "INSERT INTO visit VALUES (1, 11, 'mine')")
	a.Write("INSERT INTO visit VALUES (2, 12, 'leaving')")
	a.Write("INSERT INTO line VALUES (2, 2, 1, 1)")
	n := f.Open("a")
	defer n.Close()
	for day := 1; day <= 3; day++ {
		f.HQ.Write(fmt.Sprintf("UPDATE shop SET town = 'day %d', owed = owed + 10 WHERE id = 11", day),
			"UPDATE shop SET region_id = 2 WHERE id = 12")
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Distribute})
		f.Must(err)
		f.Sync("a")
		a.Expect("SELECT town, phone, owed FROM shop", fmt.Sprintf("day %d|mine|%d", day, 10*day+5))
		a.Expect("SELECT note FROM visit ORDER BY id", "mine", "first")
		a.Expect("SELECT id FROM line", "1100")
		if status, err := n.Status(t.Context()); err != nil || status.Pending != 3 || status.Unfit != 2 {
			t.Fatalf("status is %+v, %v", status, err)
		}
	}
	f.Settle(1)
	f.Expect()
	f.Converged()
	f.Node("b").Expect("SELECT note FROM visit JOIN line ON visit_id = visit.id WHERE line.id = 2", "leaving")
	if err := a.Try("DELETE FROM visit WHERE id = 1"); err == nil {
		t.Error("the node's own trigger is gone")
	}
}

func TestUniqueValuesSwap(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE region SET name = 'spare' WHERE id = 1", "UPDATE region SET name = 'north' WHERE id = 2",
			"UPDATE region SET name = 'south' WHERE id = 1", "UPDATE region SET name = 'west' WHERE id = 3",
			"INSERT INTO region VALUES (0, 'east')")
		f.Settle(2)
		f.Expect()
		f.Converged()
	})
}

func TestValuesArriveExactly(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite,
		"CREATE TABLE thing (k COLLATE NOCASE PRIMARY KEY, v, at DATETIME, yes BOOLEAN)",
		"tables: {thing: {send: all}}")
	a, b := f.Add("a"), f.Add("b")
	a.Write(`INSERT INTO thing VALUES ('bob', 1, 'early January', 7), (NULL, 0.1 + 0.2, 20270102, 0),
		(x'00ff', x'', '2027-01-02T03:04:05Z', NULL),
		(1.5, '', NULL, 'true'), (2, 'a' || char(0) || 'b', 1e999, -0.0), (3, CAST(x'ff' AS TEXT),
			0, -9223372036854775807 - 1)`)
	const all = "SELECT quote(k), typeof(v), hex(v), v, typeof(at), at, typeof(yes), yes FROM thing ORDER BY k"
	for _, change := range []string{
		"SELECT 1",
		"UPDATE thing SET k = 'BOB', v = 1.0 WHERE k = 'bob'",
		"UPDATE thing SET v = 'null key' WHERE k IS NULL",
		"INSERT OR REPLACE INTO thing VALUES ('Bob', x'01', NULL, NULL)",
		"UPDATE OR REPLACE thing SET k = 2 WHERE k = 3",
		"DELETE FROM thing WHERE k IS NULL",
	} {
		a.Write(change)
		want := a.Lines(all)
		f.Settle(1)
		f.Expect()
		for _, db := range []*fleettest.DB{a, b, f.HQ} {
			db.Expect(all, want...)
		}
	}
}

func TestUploadOnly(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE ping (id INTEGER PRIMARY KEY, text TEXT); "+
			"INSERT INTO ping VALUES (1, 'old')", "tables: {ping: {send: upload-only}}")
		a := f.Add("a")
		a.Write("INSERT INTO ping VALUES (2, 'draft'), (3, 'dropped')")
		n := f.Open("a")
		defer n.Close()
		sendOnly(f, n)
		f.Cycle()
		a.Write("UPDATE ping SET text = 'final' WHERE id = 2", "DELETE FROM ping WHERE id = 3")
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT * FROM ping ORDER BY id", "1|old", "2|final")
		a.Expect("SELECT * FROM ping")
		a.Write("INSERT INTO ping VALUES (1, 'mine')")
		f.Settle(1)
		f.Expect("a open collision")
	})
}

func TestReferencedBy(t *testing.T) {
	const script = `CREATE TABLE address (id INTEGER PRIMARY KEY, street TEXT);
		CREATE TABLE customer (id INTEGER PRIMARY KEY, store TEXT, address_id INTEGER
			REFERENCES address (id) DEFERRABLE INITIALLY DEFERRED);
		INSERT INTO address VALUES (1, 'mine'), (2, 'secret');
		INSERT INTO customer VALUES (1, 'a', 1), (2, 'b', 2)`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, script,
			"tables: {customer: {send: {param: name, by: store}}, address: {send: {referenced_by: customer}}}")
		a := f.Add("a")
		a.Write("INSERT INTO address VALUES (3, 'before')", "INSERT INTO customer VALUES (3, 'a', 3)")
		a.Write("INSERT INTO customer VALUES (4, 'a', 4)", "INSERT INTO address VALUES (4, 'after')")
		a.Script("PRAGMA foreign_keys = OFF; UPDATE customer SET address_id = 2 WHERE id = 1")
		a.Script("PRAGMA foreign_keys = OFF; INSERT INTO customer VALUES (5, 'a', 5)")
		f.Settle(1)
		f.Expect("a open denied", "a open denied")
		a.Expect("SELECT street FROM address", "mine", "before", "after")
	})
}

func TestKeysAreLeasedAndRenewed(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		generated := map[fleettest.Engine]string{
			fleettest.SQLite: "INTEGER PRIMARY KEY AUTOINCREMENT", fleettest.Postgres: "SERIAL PRIMARY KEY",
		}
		f := fleettest.New(t, engine, "CREATE TABLE auto (id "+generated[engine]+
			", n INTEGER); CREATE TABLE wide (id BIGINT PRIMARY KEY); CREATE TABLE plain (id INTEGER PRIMARY KEY)",
			"tables: {auto: {send: all}, wide: {send: all, ids: {bits: 64}}, plain: {send: all}}")
		f.Add("a")
		f.Add("b")
		given := map[int64]bool{}
		for round := range 6 {
			for _, name := range f.Names {
				n := f.Open(name)
				blocks, err := n.Reserve(t.Context(), "plain", int64(9000+3000*round))
				f.Must(err)
				for _, b := range blocks {
					for key := b.Next; key < b.Stop; key++ {
						if given[key] || key >= 1<<31 {
							t.Fatalf("key %d is given twice, or too large", key)
						}
						given[key] = true
					}
				}
				f.Must(n.Close())
				f.Node(name).Write("INSERT INTO auto SELECT id, 1 FROM satchel_next_id WHERE name = 'auto'",
					"INSERT INTO wide SELECT id FROM satchel_next_id WHERE name = 'wide'")
			}
			f.HQ.Write("INSERT INTO auto (n) VALUES (0)",
				"INSERT INTO wide SELECT id FROM satchel_next_id WHERE name = 'wide'")
			f.Settle(1)
		}
		f.Expect()
		f.Node("a").Expect("SELECT (SELECT count(*) FROM auto), count(*), max(id) < 1 << 53 FROM wide", "18|18|1")
	})
}

func TestARowAndAListOfDifferentTimesGiveNoAuthority(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("DELETE FROM route WHERE driver = 'a'")
		f.HQ.Write("UPDATE shop SET region_id = 1 WHERE id = 21")
		f.Node("a").Script("PRAGMA foreign_keys = OFF; INSERT INTO visit VALUES (1, 21, 'never its own')")
		f.Node("a").Write("INSERT INTO visit VALUES (2, 11, 'its own')", "UPDATE line SET quantity = 2")
		f.Settle(1)
		f.Expect("a open denied")
		f.HQ.Expect("SELECT note FROM visit WHERE id < 9", "its own")
	})
}

func TestANodeGoesOnWithRowsThatItsOwnWorkTakesFromIt(t *testing.T) {
	rules := strings.Replace(fleettest.ShopRules, "by: region_id}", "by: region_id, where: phone IS NULL}", 1)
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", rules)
		for _, shop := range []int{11, 12} {
			f.Node("a").Write(fmt.Sprintf("UPDATE shop SET phone = 'closed' WHERE id = %d", shop))
			f.Node("a").Write("UPDATE item SET price = 1 WHERE id = 1") // a reject between, so that nothing is shared
			f.Node("a").
				Write(fmt.Sprintf("UPDATE shop SET town = 'after' WHERE id = %[1]d; "+
					"UPDATE visit SET note = 'after' WHERE shop_id = %[1]d", shop))
			f.Node("a").Write("UPDATE item SET price = 2 WHERE id = 1")
		}
		f.Settle(1)
		f.HQ.Expect("SELECT town, note FROM shop JOIN visit ON shop_id = shop.id WHERE region_id = 1", "after|after",
			"after|after")
		f.Node("a").Expect("SELECT * FROM shop")
	})
}
