package office_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// tried makes a dry run, and returns the order that confirms it, and the lines of its effects.
func tried(f *fleettest.Fleet, filter rejects.Filter, order office.Order, want ...string) (office.Order, []string) {
	f.T.Helper()
	order.DryRun = true
	outcomes := ordered(f, filter, order, want...)
	order.DryRun, order.Tried = false, map[string]bool{}
	var effects []string
	for _, o := range outcomes {
		order.Tried[o.Digest] = true
		for _, e := range o.Effects {
			effects = append(effects, e.String())
		}
	}
	return order, effects
}

func expectTexts(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestATrialShowsTheValuesThatResult(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'H', owed = 300, seen = 'day 9'",
			"INSERT INTO visit VALUES (900, 11, 'office')")
		for node, shop := range map[string]int{"a": 11, "b": 21} {
			f.Node(node).Write(fmt.Sprint("UPDATE shop SET town = 'N', owed = 20, seen = 'day 2' WHERE id = ", shop))
		}
		f.Node("c").Write("INSERT INTO visit VALUES (900, 31, 'field')", "INSERT INTO line VALUES (901, 900, 1, 2)",
			"DELETE FROM line WHERE id = 3100")
		inTurn(f, "a", "b", "c")

		order, effects := tried(f, byID(1), office.Order{Correction: preferNode}, "1 applied")
		expectTexts(t, effects,
			"update shop 11: town 'H' → 'N' (prefer node), owed 300 → 320 (add), seen stays 'day 9' (max)")
		f.HQ.Write("UPDATE shop SET owed = 400 WHERE id = 11") // a sum overwrites nothing
		ordered(f, byID(1), order, "1 applied")

		set := typedSet("shop.town=T", "shop.owed=300", "shop.seen=day 1")
		order, effects = tried(f, byID(2), office.Order{Correction: set}, "2 applied")
		expectTexts(t, effects,
			"update shop 21: town 'H' → 'T' (set), owed stays 300 (set), seen 'day 9' → 'day 1' (set)")
		ordered(f, byID(2), order, "2 applied")
		f.HQ.Expect("SELECT town, owed, seen FROM shop WHERE id IN (11, 21) ORDER BY id", "N|420|day 9", "T|300|day 1")
		log, err := f.Hub.Rejects.ConflictsOf(t.Context(), time.Time{}, "b", "shop")
		f.Must(err)
		var logged []string
		for _, c := range log {
			logged = append(logged,
				fmt.Sprint(c.Column, " ", c.Incoming, " ", c.Result, " ", c.NodeLost(), c.HubLost()))
		}
		slices.Sort(logged)
		expectTexts(t, logged, "owed 20 300 true false", "seen 'day 2' 'day 1' true true", "town 'N' 'T' true true")

		order, effects = tried(f, byID(3), office.Order{Correction: withNewKeys}, "3 applied")
		expectTexts(t, effects, "insert visit 900 under a new key: shop_id is 31, note is 'field'",
			"insert line 901: visit_id becomes the new key of 900, item_id is 1, quantity is 2",
			"delete line 3100: visit_id had 310, item_id had 1, quantity had 1")
		ordered(f, byID(3), order, "3 applied")
		detail, err := f.Hub.Rejects.Detail(t.Context(), 3, 0, 1)
		f.Must(err)
		visit := detail.Shown[0]
		f.HQ.Expect("SELECT id FROM visit WHERE note = 'field'", visit.NewKey)
		if note := visit.Columns[2]; note.Hub.Value != "field" {
			t.Errorf("the renumbered row is shown beside %v", note.Hub)
		}
	})
}

func TestAConfirmationLeavesWhatHasChanged(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'H'")
		for _, shop := range []int{11, 12} {
			f.Node("a").Write(fmt.Sprint("UPDATE shop SET town = 'N' WHERE id = ", shop))
			f.Node("b").Write(fmt.Sprint("UPDATE shop SET town = 'N' WHERE id = ", shop+10))
		}
		for _, node := range []string{"a", "b"} {
			f.Sync(node)
			f.Cycle()
		}
		all := byID(1, 2, 3, 4)
		order, _ := tried(f, all, office.Order{Correction: preferNode}, "1 applied", "2 applied",
			"3 applied", "4 applied")
		discard, _ := tried(f, byID(4), office.Order{Discard: true, WithHeld: true}, "4 discarded")
		f.HQ.Write("UPDATE shop SET town = 'unseen' WHERE id = 11", "UPDATE shop SET phone = 'no matter' WHERE id = 12")
		discarded(f, 3, "3 discarded")
		f.Node("b").Write("UPDATE shop SET town = 'later' WHERE id = 22")
		f.Sync("b")
		f.Cycle()
		ordered(f, byID(4), discard, "4 changed")
		other := order
		other.Correction = preferHub
		ordered(f, byID(2), other, "2 changed")
		ordered(f, all, order, "2 applied", "3 closed", "1 changed", "4 changed")
		f.HQ.Expect("SELECT town FROM shop WHERE id < 30 ORDER BY id", "unseen", "N", "H", "H")
		f.Expect("a open conflict", "b open conflict", "b held conflict")
	})
}

// The application writes after the confirmation's own trial, and before its attempt at the second reject.
func TestAConfirmedAttemptIsHeldAgainstItsTrial(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.Postgres, "", fleettest.ShopRules)
	f.HQ.Write("UPDATE shop SET town = 'H'")
	f.Node("a").Write("UPDATE shop SET town = 'N' WHERE id = 11")
	f.Node("b").Write("UPDATE shop SET town = 'N' WHERE id = 21")
	inTurn(f, "a", "b")
	order, _ := tried(f, byID(1, 2), office.Order{Correction: preferNode}, "1 applied", "2 applied")
	validated := 0
	f.Options.Validate = func(office.Change) error {
		validated++
		if validated == 3 {
			f.HQ.Write("UPDATE shop SET town = 'unseen' WHERE id = 21")
		}
		return nil
	}
	f.Load(fleettest.ShopRules)
	ordered(f, byID(1, 2), order, "1 applied", "2 changed")
	f.HQ.Expect("SELECT town FROM shop WHERE id IN (11, 21) ORDER BY id", "N", "unseen")
}

func TestAConfirmationLooksPastWhatItsOwnTriggersWrite(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		stamping := onEngine(engine,
			"CREATE TRIGGER stamp AFTER UPDATE OF town ON shop BEGIN UPDATE shop SET phone = random() "+
				"WHERE id = new.id; END",
			`CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.phone = random();
				RETURN new; END $$;
			CREATE TRIGGER stamp BEFORE UPDATE OF town ON shop FOR EACH ROW EXECUTE FUNCTION stamp()`)
		f := fleettest.Shops(t, engine, stamping+";"+sharedShop, fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'H' WHERE id = 11")
		f.Node("a").Write("UPDATE shop SET town = 'A' WHERE id = 11", "UPDATE shop SET phone = 'a' WHERE id = 11",
			"UPDATE shop SET town = 'A2' WHERE id = 11")
		f.Node("b").Write("UPDATE shop SET phone = 'b' WHERE id = 11")
		inTurn(f, "a", "b")
		order, _ := tried(f, byID(1, 2), office.Order{Correction: preferNode}, "1 applied", "2 applied")
		f.HQ.Write("UPDATE shop SET phone = 'unseen' WHERE id = 11")
		ordered(f, byID(1, 2), order, "1 changed", "2 changed")
		order, _ = tried(f, byID(1, 2), office.Order{Correction: preferNode}, "1 applied", "2 applied")
		ordered(f, byID(1, 2), order, "1 applied", "2 applied")
		f.HQ.Expect("SELECT town, phone FROM shop WHERE id = 11", "A2|b")
	})
}

func TestATrialFindsTheForeignKeysThatACommitWould(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE p (id INTEGER PRIMARY KEY, code TEXT UNIQUE);
			CREATE TABLE unsent (by_key INTEGER REFERENCES p, by_code TEXT
				REFERENCES p (code) DEFERRABLE INITIALLY DEFERRED);
			INSERT INTO p VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'); INSERT INTO unsent VALUES (1, 'b'), (3, 'd')`,
			"tables: {p: {send: all}}")
		a := f.Add("a")
		for _, sql := range []string{
			"DELETE FROM p WHERE id = 1", "DELETE FROM p WHERE id = 2", "UPDATE p SET id = 9 WHERE id = 3",
			"UPDATE p SET code = 'z' WHERE id = 4",
		} {
			a.Write(sql)
		}
		f.Settle(1)
		order, _ := tried(f, byID(1, 2, 3, 4), office.Order{}, "1 failed", "2 failed", "3 failed", "4 failed")
		ordered(f, byID(1, 2, 3, 4), order, "1 failed", "2 failed", "3 failed", "4 failed")
		f.HQ.Write("DELETE FROM unsent")
		order, _ = tried(f, byID(1, 2, 3, 4), office.Order{}, "1 applied", "2 applied", "3 applied", "4 applied")
		ordered(f, byID(1, 2, 3, 4), order, "1 applied", "2 applied", "3 applied", "4 applied")
	})
}

func TestARetrySaysAllThatIsWrong(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", shopRulesWith("check: phone <> 'none'"))
		f.HQ.Write("UPDATE shop SET town = 'H', credit = 10", "INSERT INTO visit VALUES (900, 11, 'office')")
		f.Node("a").Write("UPDATE shop SET town = 'N' WHERE id = 11", "INSERT INTO visit VALUES (900, 11, 'field')",
			"INSERT INTO line VALUES (901, 900, 1, 2)", "UPDATE shop SET owed = 50 WHERE id = 12",
			"UPDATE shop SET phone = 'none' WHERE id = 11", "UPDATE line SET quantity = 7 WHERE id = 1100")
		inTurn(f, "a")
		for _, dryRun := range []bool{true, false} {
			o := ordered(f, rejects.Filter{Node: "a"}, office.Order{DryRun: dryRun}, "1 failed")[0]
			faults := []string{o.Reject.Message}
			for _, fault := range o.Faults {
				faults = append(faults, fmt.Sprint(fault.Change, " ", fault.Message))
			}
			expectTexts(t, faults, "shop 11: town was changed at the hub too",
				"2 visit 900: another row at the hub has that key",
				"4 shop 12: it fails a CHECK constraint at the hub", "5 shop 11: it fails the table's check")
			if len(o.Faults) > 1 && !strings.Contains(strings.ReplaceAll(o.Faults[1].Detail, `"`, ""),
				"owed <= credit") {
				t.Errorf("the limit is not named in %q", o.Faults[1].Detail)
			}
		}
		f.HQ.Expect("SELECT quantity FROM line WHERE id = 1100", "1")
	})
}

func TestAMessageNamesTheLimitOfEachValue(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, "CREATE TABLE t (id INTEGER PRIMARY KEY, code VARCHAR(5), n SMALLINT)",
		"tables: {t: {send: all}}")
	f.Add("a").Script("PRAGMA ignore_check_constraints = ON; INSERT INTO t VALUES (1, 'too long', 70000)")
	f.Settle(1)
	o := retried(f, 1, asItIs, "1 failed")[0]
	expectTexts(t, []string{f.Rejects()[0].Message, o.Faults[0].Message},
		"t 1: the hub's column cannot hold that value of code (character varying(5)): "+
			"it is too long: it has 8 characters, and the limit is 5",
		"t 1: the hub's column cannot hold that value of n (smallint): it is out of range: "+
			"the limits are -32768 and 32767")
}

func TestSetFillsManyRows(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const rules = "tables: {t: {send: all, columns: [id, v]}, u: {send: all, check: n > 0}}"
		f := fleettest.New(t, engine,
			`CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, kind TEXT CHECK (kind IS NOT NULL));
			CREATE TABLE u (id INTEGER PRIMARY KEY, n INTEGER, w TEXT);
			INSERT INTO u VALUES (1, 5, ''), (2, 5, ''), (3, 5, '')`, rules)
		a := f.Add("a")
		a.Write("INSERT INTO t (id, v) VALUES (1, 'x'), (2, 'y')")
		a.Write("INSERT INTO t (id, v) VALUES (3, 'z')", "UPDATE u SET n = 0 WHERE id < 3",
			"UPDATE u SET w = 'only' WHERE id = 3")
		f.Settle(1)
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Node: "a"}, office.Order{
			Correction: typedSet("t.kinds=old", "u.n=1,5"),
		})
		for _, want := range []string{"reject 1: ", "reject 2: ", `no column "kinds"`, "holds numbers"} {
			if !errors.Is(err, rejects.ErrCorrection) || !strings.Contains(err.Error(), want) {
				t.Errorf("the error lacks %q: %v", want, err)
			}
		}
		ordered(f, rejects.Filter{Node: "a"}, office.Order{Correction: typedSet("t.kind=old", "u.n=1")},
			"1 applied", "2 applied")
		f.HQ.Expect("SELECT id, kind FROM t ORDER BY id", "1|old", "2|old", "3|old")
		f.HQ.Expect("SELECT n FROM u ORDER BY id", "1", "1", "5")
	})
}

func TestEveryRemedyThatIsOfferedCanWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE code (name TEXT PRIMARY KEY, v TEXT);
			CREATE TABLE p (id INTEGER PRIMARY KEY, v TEXT);
			CREATE TABLE extra (id INTEGER PRIMARY KEY REFERENCES p, v TEXT);
			CREATE TABLE c (id INTEGER PRIMARY KEY, p_id INTEGER REFERENCES p);
			CREATE TABLE loose (id INTEGER PRIMARY KEY, p_id INTEGER);
			INSERT INTO p VALUES (1, ''), (2, ''), (3, ''), (4, '')`,
			"tables: {code: {send: all}, p: {send: all}, extra: {send: all}, c: {send: all}, loose: "+
				"{send: all, references: {p_id: p}}}")
		a := f.Add("a")
		f.HQ.Write("INSERT INTO code VALUES ('k', 'hub')", "INSERT INTO extra VALUES (1, 'hub')",
			"INSERT INTO p VALUES (9, 'hub')",
			"DELETE FROM p WHERE id IN (2, 3)", "UPDATE p SET v = 'hub' WHERE id = 4")
		a.Write("INSERT INTO code VALUES ('k', 'node')")
		a.Write("INSERT INTO extra VALUES (1, 'node')")
		a.Write("INSERT INTO p VALUES (9, 'node')", "INSERT INTO c VALUES (1, 9)")
		a.Write("INSERT INTO loose VALUES (1, 2)")
		a.Write("UPDATE p SET v = 'node' WHERE id = 3", "INSERT INTO code VALUES ('other', '')")
		a.Write("DELETE FROM p WHERE id = 4")
		f.Settle(1)
		var offered []string
		for _, r := range f.Rejects() {
			detail, err := f.Hub.Rejects.Detail(t.Context(), r.ID, 0, 10)
			f.Must(err)
			for _, remedy := range detail.Remedies {
				if remedy.Verb == "retry" && !remedy.Blank && !remedy.Split {
					offered = append(offered,
						strings.TrimPrefix(remedy.Command(fmt.Sprint(r.ID)), "satchel rejects retry "))
					tried(f, byID(r.ID), office.Order{Correction: remedy.Correction}, fmt.Sprint(r.ID, " applied"))
				}
			}
		}
		expectTexts(t, offered, "3 --renumber", "4 --approve", "5 --prefer hub", "5 --skip p:3", "6 --prefer node",
			"6 --prefer hub")
		retried(f, 1, typedSkip("code"), "1 discarded")
	})
}

func TestATrialShowsWhatARequestDoesToItsRow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules+shopRequests)
		f.HQ.Write("UPDATE shop SET owed = 300")
		f.Node("a").Write(asking("bill", `{"shop": "11", "amuont": "15"}`))
		inTurn(f, "a")
		giving := func(set ...string) office.Order {
			return office.Order{
				Correction: rejects.Correction{Typed: rejects.Typed{Set: set, Null: []string{"bill.amuont"}}},
			}
		}
		for _, order := range []office.Order{giving("bill.amount=2,75"), giving("bill.amount=1", "bill.amount=2")} {
			if _, err := f.Hub.Rejects.Settle(t.Context(), byID(1), order); !errors.Is(err, rejects.ErrCorrection) {
				t.Errorf("%v gives %v", order.Correction.Typed.Set, err)
			}
		}
		_, effects := tried(f, byID(1), giving("bill.amount=0"), "1 applied")
		expectTexts(t, effects, "request bill: amount is '0', amuont is NULL, shop is '11'")
		order, effects := tried(f, byID(1), giving("bill.amount=15"), "1 applied")
		expectTexts(t, effects, "request bill: amount is '15', amuont is NULL, shop is '11'",
			"update shop 11: owed 300 → 315")
		ordered(f, byID(1), order, "1 applied")
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "315")
	})
}
