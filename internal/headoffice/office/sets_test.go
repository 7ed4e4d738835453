package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// These tests have transactions share the hub's statements, and expect the verdicts that each would get by itself.

// writeEach writes each script as a transaction of its own.
func writeEach(node *fleettest.DB, scripts ...string) {
	const begin = "INSERT INTO satchel_begin VALUES (NULL); "
	node.Write(begin + strings.Join(scripts, "; "+begin))
}

// numberedScripts fills in a script with each number from first to last.
func numberedScripts(script string, first, last int) (scripts []string) {
	for i := first; i <= last; i++ {
		scripts = append(scripts, fmt.Sprintf(script, i))
	}
	return scripts
}

func TestACheckSeesTheHubAsItsOwnTransactionLeftIt(t *testing.T) {
	const schema = `
		CREATE TABLE gate (id INTEGER PRIMARY KEY, open INTEGER NOT NULL);
		CREATE TABLE pass (id INTEGER PRIMARY KEY, gate INTEGER NOT NULL);
		CREATE TABLE seat (id INTEGER PRIMARY KEY, beside INTEGER NOT NULL);
		CREATE TABLE knock (id INTEGER PRIMARY KEY);
		INSERT INTO gate VALUES (1, 1), (2, 0), (3, 0), (4, 0);`
	const rules = `tables:
  gate: {send: all}
  knock: {send: all}
  pass: {send: all, check: "(SELECT open FROM gate WHERE id = pass.gate) = 1"}
  seat: {send: all, check: "EXISTS (SELECT 1 FROM seat other WHERE other.id = seat.beside)"}`
	triggers := map[fleettest.Engine]string{
		fleettest.SQLite: "CREATE TRIGGER opens AFTER INSERT ON knock BEGIN UPDATE gate SET open = 1 WHERE id = 3; END",
		fleettest.Postgres: `CREATE FUNCTION opens() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN UPDATE gate SET open = 1 WHERE id = 3; RETURN NULL; END $$;
			CREATE TRIGGER opens AFTER INSERT ON knock FOR EACH ROW EXECUTE FUNCTION opens()`,
	}
	// In each pair, the first transaction fails its check, and the second would make it pass.
	pairs := [][]string{
		{"INSERT INTO pass VALUES (1, 2)", "UPDATE gate SET open = 1 WHERE id = 2"},
		{"INSERT INTO pass VALUES (2, 3)", "INSERT INTO knock VALUES (1)"},
		{"INSERT INTO seat VALUES (1, 2)", "INSERT INTO seat VALUES (2, 2)"},
		{"INSERT INTO pass VALUES (3, 4)", "UPDATE pass SET gate = 1 WHERE id = 3"},
	}
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, schema+triggers[engine], rules)
		a := f.Add("a")
		for i, pair := range pairs {
			writeEach(a, append(numberedScripts("INSERT INTO pass VALUES (%d, 1)", 100*i+100, 100*i+119), pair...)...)
			f.Sync()
			f.Cycle()
		}
		const failed = "a open constraint"
		f.Expect(failed, failed, failed, failed, "a held constraint")
		f.HQ.Expect("SELECT count(*), min(id) FROM pass", "80|100")
		f.HQ.Expect("SELECT id FROM seat", "2")
	})
}

func TestAGroupRenumbersOnlyTheKeysThatCollide(t *testing.T) {
	const schema = `
		CREATE TABLE job (id INTEGER PRIMARY KEY, family TEXT NOT NULL, edits INTEGER NOT NULL DEFAULT 0);
		CREATE TABLE part (id INTEGER PRIMARY KEY, job INTEGER NOT NULL REFERENCES job (id), family TEXT NOT NULL);
		INSERT INTO job VALUES (50, 'old', 0)`
	const rules = `tables:
  job: {send: all, ids: {renumber: true}}
  part: {send: all, ids: {renumber: true}}`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, schema, rules)
		a := f.Add("a")
		f.HQ.Write(numberedScripts("INSERT INTO job VALUES (%d, 'stranger', 0)", 1, 10)...)
		scripts := numberedScripts("INSERT INTO job VALUES (%[1]d, 'f%[1]d', 0)", 1, 20)
		scripts = append(scripts, "DELETE FROM job WHERE id = 50", "INSERT INTO job VALUES (50, 'new', 0)")
		const family = "INSERT INTO part VALUES (%[1]d, %[1]d, 'f%[1]d'); UPDATE job SET edits = 1 WHERE id = %[1]d"
		writeEach(a, append(scripts, numberedScripts(family, 1, 20)...)...)
		f.Settle(2)
		f.Expect()
		f.HQ.Expect("SELECT count(*) FROM part JOIN job USING (family) WHERE job.id = job AND edits = 1", "20")
		f.HQ.Expect("SELECT count(*), sum(edits) FROM job WHERE family = 'stranger'", "10|0")
		f.HQ.Expect("SELECT family FROM job WHERE id = 50", "new")
		a.Expect("SELECT count(*), min(old_id), max(old_id) FROM satchel_renumbered", "10|1|10")
		f.Same("a", "job", "SELECT * FROM job")
	})
}

func TestTransactionsThatGoOneByOneSeeWhatEarlierOnesWrote(t *testing.T) {
	const schema = `
		CREATE TABLE item (id INTEGER PRIMARY KEY, price INTEGER NOT NULL DEFAULT 0, sold INTEGER NOT NULL DEFAULT 0);
		CREATE TABLE bonus (id INTEGER PRIMARY KEY);
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
		INSERT INTO item (id) SELECT i FROM n;`
	const rules = "tables: {item: {send: all, merge: {sold: add}}, bonus: {send: all}}"
	triggers := map[fleettest.Engine]string{
		fleettest.SQLite: `CREATE TRIGGER pays AFTER INSERT ON bonus
			BEGIN UPDATE item SET sold = sold + 1000 WHERE id = 100; END`,
		fleettest.Postgres: `CREATE FUNCTION pays() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN UPDATE item SET sold = sold + 1000 WHERE id = 100; RETURN NULL; END $$;
			CREATE TRIGGER pays AFTER INSERT ON bonus FOR EACH ROW EXECUTE FUNCTION pays()`,
	}
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, schema+triggers[engine], rules)
		a := f.Add("a")
		f.HQ.Write("UPDATE item SET price = 5 WHERE id <= 70")
		const sale = "UPDATE item SET sold = sold + 1 WHERE id = 100"
		var scripts []string
		for i, reprice := range numberedScripts("UPDATE item SET price = 7 WHERE id = %d", 1, 70) {
			scripts = append(scripts, sale+"; "+reprice, sale, sale+"; "+sale)
			if i%30 == 10 {
				scripts = append(scripts, fmt.Sprintf("INSERT INTO bonus VALUES (%d)", i), sale)
			}
		}
		writeEach(a, scripts...)
		f.Sync()
		f.Cycle()
		f.HQ.Expect("SELECT sold FROM item WHERE id = 100", "2212")
		order := office.Order{WithHeld: true, Correction: rejects.Correction{Prefer: rejects.PreferNode}}
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Kind: rejects.Conflict}, order)
		f.Must(err)
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT count(*) FROM item WHERE price = 7", "70")
		f.HQ.Expect("SELECT sold FROM item WHERE id = 100", "2282")
		f.Same("a", "item", "SELECT * FROM item")
	})
}
