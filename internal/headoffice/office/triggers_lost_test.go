package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// logged returns a check that the conflict log has just one entry, which holds that write, or none for "".
func logged(write string) func(*fleettest.Fleet) {
	return func(f *fleettest.Fleet) {
		entries := f.HQ.Lines("SELECT rule, data FROM satchel_conflicts")
		if write == "" && len(entries) == 0 {
			return
		}
		text := strings.ReplaceAll(strings.Join(entries, "\n"), `\`, "")
		if write == "" || len(entries) != 1 || !strings.HasPrefix(text, "trigger|") || !strings.Contains(text, write) {
			f.T.Fatalf("the conflict log has %s, want %q", text, write)
		}
	}
}

func TestAnEffectThatTheHubDoesNotMakeIsLogged(t *testing.T) {
	onSale := func(statements string) [2]string { return trigger("book", "AFTER INSERT ON sale", statements) }
	sale := func(atNode string, more ...string) []string {
		return append([]string{"a: " + onSale(atNode)[0], "sync a", sellTen}, more...)
	}
	const (
		stocks = "SELECT stock FROM product ORDER BY id"
		stamp  = "UPDATE entry SET note = "
	)
	const giveBack = "UPDATE product SET stock = stock + old.qty WHERE id = old.product"
	keeping := allOf(onSale(takeStock), trigger("unbook", "AFTER DELETE ON sale", giveBack),
		trigger("rebook", "AFTER UPDATE ON sale", giveBack+"; "+takeStock))
	save := func(triggers string) []string {
		return []string{
			"a: " + triggers, "sync a", "a: INSERT INTO sale VALUES ('s', 1, 10), ('t', 1, 5)",
			"a: DELETE FROM sale; INSERT INTO sale VALUES ('s', 1, 12), ('t', 1, 5)",
		}
	}
	tell(t, bookkeeping, bookkeepingRules, []story{
		{
			name: "sales are saved anew", triggers: keeping, steps: save(keeping[0]),
			query: stocks, rows: rows("83", "100"), then: logged(""),
		},
		{
			name: "only the node charges for a save", triggers: keeping,
			steps: save(keeping[0] + trigger("fee", "AFTER DELETE ON sale",
				"UPDATE product SET stock = 7 WHERE id = 2 AND old.id = 's'")[0]),
			query: stocks, rows: rows("83", "100"), then: logged(`{"update":{"stock":7}}`),
		},
		{
			name: "both take the same from another stock", triggers: onSale(takeStock),
			steps: sale(takeStock, "hq: UPDATE product SET stock = 50 WHERE id = 1"),
			query: stocks, rows: rows("40", "100"), then: logged(""),
		},
		{
			name: "both write the time", triggers: onSale(stamp + "current_timestamp"),
			steps: sale(stamp + "datetime('now', '-3 days')"),
			query: "SELECT count(note) FROM entry", rows: rows("1"), then: logged(""),
		},
		{
			name: "the hub updates another row", triggers: onSale(takeStock),
			steps: sale("UPDATE product SET stock = 7 WHERE id = 2"),
			query: stocks, rows: rows("90", "100"), then: logged(`{"update":{"stock":7}}`),
		},
		{
			name: "the node takes one more", triggers: onSale(takeStock),
			steps: sale(takeStock + "; UPDATE product SET stock = stock - 1 WHERE id = 1"),
			query: stocks, rows: rows("90", "100"), then: logged(`{"update":{"stock":89}}`),
		},
		{
			name: "the hub deletes one row of two", triggers: onSale("DELETE FROM product WHERE id = 1"),
			steps: sale("DELETE FROM product"),
			query: "SELECT id FROM product", rows: rows("2"), then: logged(`{"delete":{}}`),
		},
	})
}

func TestADeferredTriggerTakesEffectOnce(t *testing.T) {
	deferred := strings.Replace(booking[1], "CREATE TRIGGER book AFTER INSERT ON sale",
		"CREATE CONSTRAINT TRIGGER book AFTER INSERT ON sale DEFERRABLE INITIALLY DEFERRED", 1)
	tell(t, bookkeeping, bookkeepingRules, withNodeTriggers(booking, story{
		name: "a sale", only: fleettest.Postgres, triggers: [2]string{1: deferred},
		steps: []string{sellTen}, query: balances, rows: rows("90|1|10"),
	}))
}

func TestTheKeysOfTriggersRowsAreKeptForRetain(t *testing.T) {
	t.Parallel()
	script := strings.Replace(bookkeeping, "{key}", "INTEGER PRIMARY KEY AUTOINCREMENT", 1) + ";" + booking[0]
	rules := strings.Replace(bookkeepingRules, "all}", "all, ids: {renumber: true}}", 1)
	f := fleettest.New(t, fleettest.SQLite, script, rules)
	a := f.Add("a")
	a.Script(booking[0])
	play(f, "sync a", "hq: INSERT INTO product (id) VALUES (3)", "a: INSERT INTO product (id) VALUES (3)", sellTen)
	f.Settle(1)
	const renumbered = "SELECT name FROM satchel_renumbered ORDER BY 1"
	for range 4 {
		a.Expect(renumbered, "entry", "product")
		f.Idle(5 * aDay)
		a.Write("UPDATE product SET edits = edits + 1")
		f.Settle(1)
	}
	for range 6 {
		f.Idle(5 * aDay)
		a.Write("UPDATE product SET edits = edits + 1")
		f.Settle(1)
	}
	a.Expect(renumbered, "product")
}
