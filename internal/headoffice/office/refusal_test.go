package office_test

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// However the database refuses a transaction, it costs that one alone, and the
// node does not hear the database's words.
func TestARefusalCostsOneTransaction(t *testing.T) {
	const table = "CREATE TABLE t (id INTEGER PRIMARY KEY, owner TEXT, code TEXT %s, kind INTEGER %s); " +
		"CREATE TABLE kind (id INTEGER PRIMARY KEY);"
	plain := fmt.Sprintf(table, "", "")
	trigger := func(body string) string {
		return plain + "CREATE TRIGGER guard BEFORE INSERT ON t WHEN new.code = 'bad' BEGIN " + body + "; END"
	}
	function := func(kind, body string) string {
		return plain + `CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + body +
			`; END $$; CREATE ` + kind +
			` FOR EACH ROW WHEN (new.code = 'bad' AND new.owner = 'a') EXECUTE FUNCTION guard()`
	}
	deferred := "CREATE TABLE kind (id INTEGER PRIMARY KEY); CREATE TABLE t (id INTEGER PRIMARY KEY, owner TEXT, " +
		"code TEXT, kind INTEGER REFERENCES kind (id) DEFERRABLE INITIALLY DEFERRED)"
	hubs := map[string]struct{ sqlite, postgres string }{
		"unique":    {fmt.Sprintf(table, "UNIQUE", ""), fmt.Sprintf(table, "UNIQUE", "")},
		"deferred":  {deferred, deferred},
		"at commit": {"", fmt.Sprintf(table, "UNIQUE DEFERRABLE INITIALLY DEFERRED", "")},
		"replace":   {fmt.Sprintf(table, "UNIQUE ON CONFLICT REPLACE", ""), ""},
		"ignore":    {fmt.Sprintf(table, "UNIQUE ON CONFLICT IGNORE", ""), ""},
		"rollback":  {fmt.Sprintf(table, "UNIQUE ON CONFLICT ROLLBACK", ""), ""},
		"raise abort": {trigger("SELECT RAISE(ABORT, 'SECRET')"),
			function("TRIGGER guard BEFORE INSERT ON t", "RAISE 'SECRET'")},
		"raise fail": {trigger("INSERT INTO kind VALUES (5); SELECT RAISE(FAIL, 'SECRET')"), ""},
		"raise rollback": {trigger("SELECT RAISE(ROLLBACK, 'SECRET')"),
			function("CONSTRAINT TRIGGER guard AFTER INSERT ON t INITIALLY DEFERRED", "RAISE 'SECRET'")},
	}
	for name, schemas := range hubs {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				schema := onEngine(engine, schemas.sqlite, schemas.postgres)
				if schema == "" {
					return // the engine has no such thing
				}
				f := fleettest.New(t, engine, schema, "tables: {t: {send: {param: name, by: owner}}}")
				if name != "raise abort" && name != "raise fail" && name != "raise rollback" {
					f.HQ.Write("INSERT INTO t VALUES (99, 'SECRET', 'bad', NULL)")
				}
				a, b := f.Add("a"), f.Add("b")
				a.Write("INSERT INTO t VALUES (1, 'a', 'before', NULL)")
				a.Write("INSERT INTO t VALUES (2, 'a', 'with it', NULL)", "INSERT INTO t VALUES (3, 'a', 'bad', 7)")
				a.Write("INSERT INTO t VALUES (4, 'a', 'after', NULL)")
				b.Write("INSERT INTO t VALUES (5, 'b', 'other', NULL)")
				others := f.HQ.Text("SELECT * FROM t")
				f.Settle(1)
				if r := f.Expect("a open constraint")[0]; name == "deferred" &&
					(r.Failed != 2 || fmt.Sprint(r.Columns) != "[kind]") {
					t.Errorf("the reject does not name the row: %+v", r)
				}
				f.HQ.Expect("SELECT id FROM t WHERE id < 99 UNION ALL SELECT id FROM kind ORDER BY 1", "1", "4", "5")
				f.HQ.Expect("SELECT * FROM t WHERE id = 99", others)
				neverTold(f, "a", "SECRET")
				ordered(f, byID(1), office.Order{DryRun: true}, "1 failed")
				retried(f, 1, asItIs, "1 failed")
				retried(f, 1, rejects.Correction{
					Typed: rejects.Typed{Set: []string{"t:3.code=good"}, Null: []string{"t:3.kind"}},
				}, "1 applied")
				f.Settle(1)
				a.Expect("SELECT code FROM t ORDER BY id", "before", "with it", "good", "after")
			})
		})
	}
}

func TestAChildMayComeBeforeItsParent(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const schema = `CREATE TABLE parent (id INTEGER PRIMARY KEY);
			CREATE TABLE child (id INTEGER PRIMARY KEY, parent_id INTEGER
				REFERENCES parent (id) DEFERRABLE INITIALLY DEFERRED)`
		f := fleettest.New(t, engine, schema, "tables: {parent: {send: all}, child: {send: all}}")
		a := f.Add("a")
		f.HQ.Write("INSERT INTO parent VALUES (2)")
		a.Write("INSERT INTO child VALUES (1, 1)", "INSERT INTO parent VALUES (1)")
		a.Write("INSERT INTO child VALUES (2, 2)", "INSERT INTO parent VALUES (2)")
		f.Settle(1)
		f.Expect("a open collision")
		ordered(f, byID(1), office.Order{Correction: withNewKeys, DryRun: true}, "1 applied")
		retried(f, 1, withNewKeys, "1 applied")
		f.HQ.Expect("SELECT child.id FROM child JOIN parent ON parent.id = parent_id WHERE parent_id <> 2 ORDER BY 1",
			"1", "2")
	})
}

func TestBusinessTriggersRunOnceAndComeDown(t *testing.T) {
	const effects = "UPDATE shop SET owed = owed + 10 WHERE id = new.shop_id; " +
		"UPDATE visit SET note = upper(note) WHERE id = new.id;"
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine,
			sharedShop+";"+onEngine(engine, "CREATE TRIGGER bill AFTER INSERT ON visit BEGIN "+effects+" END",
				"CREATE FUNCTION bill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+effects+" RETURN NULL; END $$;"+
					"CREATE TRIGGER bill AFTER INSERT ON visit FOR EACH ROW EXECUTE FUNCTION bill()"),
			fleettest.ShopRules)
		a := f.Node("a")
		a.Write("INSERT INTO visit VALUES (900, 11, 'quiet')")
		a.Write("UPDATE shop SET owed = owed + 1 WHERE id = 11")
		a.Write("INSERT INTO visit VALUES (901, 11, 'soon gone')")
		a.Write("DELETE FROM visit WHERE id = 901") // what the trigger made of its own row is no news
		allSettled(f)
		f.Node("b").Expect("SELECT owed, note FROM shop JOIN visit ON shop_id = shop.id WHERE visit.id >= 900",
			"21|QUIET")
	})
}

func TestARejectAtANode(t *testing.T) {
	// A new unique index has the node compare its rows, which takes two rounds.
	refuse := func(t *testing.T, engine fleettest.Engine, rounds int) *fleettest.Fleet {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Node("a").Script("CREATE UNIQUE INDEX one_phone ON shop (phone)")
		f.Settle(rounds)
		f.HQ.Write("UPDATE shop SET phone = 'x' WHERE region_id = 1",
			"INSERT INTO visit VALUES (900, 11, 'same cycle')")
		f.Cycle()
		f.HQ.Write("INSERT INTO line VALUES (901, 900, 1, 1)")
		f.Cycle()
		f.HQ.Write("UPDATE item SET price = 99 WHERE id = 1")
		f.Settle(2)
		if r := f.Expect("a open constraint")[0]; r.Site != rejects.AtNode || r.Table != "shop" {
			t.Fatalf("the reject is %+v", r)
		}
		f.Node("a").
			Expect("SELECT price, (SELECT count(*) FROM visit), (SELECT count(*) FROM line), (SELECT count(phone) "+
				"FROM shop) FROM item WHERE id = 1", "99|2|2|0")
		return f
	}
	t.Run("retry", func(t *testing.T) {
		fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
			f := refuse(t, engine, 0)
			if _, err := f.Hub.Rejects.Settle(t.Context(), byID(1),
				office.Order{Correction: typedSet("shop:11.phone=y")}); err == nil {
				t.Error("the hub's own rows took a correction")
			}
			retried(f, 1, asItIs, "1 sent again")
			f.Settle(2)
			if history := f.Expect("a open constraint")[0].History; len(history) != 2 ||
				history[1].Action != "refused again" {
				t.Errorf("the history is %+v", history)
			}
			f.HQ.Write("UPDATE shop SET phone = 'y' WHERE id = 12",
				"UPDATE visit SET note = 'as it now is' WHERE id = 900")
			retried(f, 1, asItIs, "1 sent again")
			f.Cycle()
			f.Sync()
			f.Converged()
			allSettled(f)
			f.Node("a").Expect("SELECT state FROM satchel_rejects", "applied")
		})
	})
	t.Run("discard", func(t *testing.T) {
		fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
			f := refuse(t, engine, 2)
			discarded(f, 1, "1 discarded")
			f.Settle(1)
			f.HQ.Write("UPDATE shop SET town = 'later' WHERE id = 11")
			f.Settle(2)
			f.Expect()
			f.Node("a").Expect("SELECT town, phone, state FROM shop, satchel_rejects WHERE shop.id = 11",
				"later|NULL|discarded")
		})
	})
}
