package office_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// Enough inserts make a hub write in sets, and a SQLite one without its
// triggers. Nothing about the outcome may show it.
func TestManyInsertsShareStatements(t *testing.T) {
	const rules = fleettest.ShopRules + `requests:
  greet: {args: [id], allow: all, sql: "INSERT INTO visit VALUES (:id, 21, 'by request')"}`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('b', 11)", rules)
		f.HQ.Write("CREATE TABLE chosen AS SELECT id FROM satchel_next_id WHERE name = 'visit'")
		var hubs int
		_, err := fmt.Sscan(f.HQ.Text("SELECT id FROM chosen"), &hubs)
		f.Must(err)
		script := ""
		for i := 1; i <= 1500; i++ {
			// These keys lie in the hub's own block, which must move past them.
			id := hubs + i
			script += fmt.Sprintf(`BEGIN; INSERT INTO satchel_begin VALUES (NULL);
				INSERT INTO line VALUES (%[2]d, 110, 1, 1);
				INSERT INTO visit VALUES (%[1]d, 11, 'new'); INSERT INTO line VALUES (%[3]d, %[1]d, 1, 1);
				UPDATE visit SET note = 'edited' WHERE id = %[1]d; UPDATE shop SET seen = '%[1]d' WHERE id = 11;`, id,
				500_000+i, 600_000+i)
			switch i {
			case 700:
				script += `INSERT INTO satchel_requests (name, args) VALUES ('greet', '{"id": 7}');`
			case 900:
				script += fmt.Sprintf("DELETE FROM visit WHERE id = %d;", id-1)
			case 1000:
				script += fmt.Sprintf(
					"UPDATE line SET id = 9 WHERE id = %d; UPDATE visit SET shop_id = 12 WHERE id = %d;", 500_000+i, id)
			case 1200:
				script += "INSERT INTO visit VALUES (310, 11, 'collides');"
			}
			script += "COMMIT;\n"
		}
		f.Node("a").Script(script)
		f.Settle(1)
		f.Converged()
		if found := f.Rejects(); len(found) != 1 || found[0].Kind != "collision" {
			t.Fatalf("rejects are %+v", found)
		}
		f.Node("b").Expect("SELECT note, count(*) FROM visit GROUP BY 1 ORDER BY 1", "by request|1",
			"edited|1497", "first|3")

		f.HQ.Write("INSERT INTO visit SELECT id, 11, 'afterwards' FROM satchel_next_id WHERE name = 'visit'")
		f.Settle(1)
		f.Converged()
		if warnings := f.Warnings(); warnings != nil {
			t.Error(warnings)
		}
	})
}

// A transaction that rolls back the database's own, by a trigger or by outgrowing
// its savepoint, costs no other, before it or after.
func TestRollbacksAmongManyTransactions(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite, `
		CREATE TABLE tally (id INTEGER PRIMARY KEY, total INTEGER);
		CREATE TABLE entry (id INTEGER PRIMARY KEY, note TEXT);
		CREATE TRIGGER spoil BEFORE INSERT ON entry WHEN new.note = 'rollback' BEGIN SELECT RAISE(ROLLBACK, 'no'); END;
		CREATE TRIGGER refuse BEFORE INSERT ON entry WHEN new.note = 'abort' BEGIN SELECT RAISE(ABORT, 'no'); END;
		INSERT INTO tally VALUES (1, 0)`,
		"tables:\n  tally: {send: all, merge: {total: add}}\n  entry: {send: all}")
	f.Add("a")
	var script strings.Builder
	for i := 1; i <= 3000; i++ {
		script.WriteString("BEGIN; INSERT INTO satchel_begin VALUES (NULL); UPDATE tally SET total = total + 1;")
		if i%1000 == 700 {
			fmt.Fprintf(&script, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2500)
				INSERT INTO entry SELECT %d * 10000 + i, iif(i = 2500, 'abort', 'fine') FROM n;`, i)
		} else if i%1000 == 1 || i >= 2990 {
			fmt.Fprintf(&script, "INSERT INTO entry VALUES (%d, 'rollback');", i)
		}
		script.WriteString("COMMIT;\n")
	}
	f.Node("a").Script(script.String())
	f.Settle(1)
	f.Same("a", "tally", "SELECT * FROM tally")
	f.HQ.Expect("SELECT total, (SELECT count(*) FROM entry) FROM tally", "2983|0")
	if found := f.Rejects(); len(found) != 17 {
		t.Errorf("there are %d rejects", len(found))
	}
}

// Of many transactions that share a commit, only those whose rows dangle are rejected,
// and each names its column.
func TestDanglingRowsAmongManyTransactions(t *testing.T) {
	for name, clause := range map[string]string{"immediate": "", "deferred": "DEFERRABLE INITIALLY DEFERRED"} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.New(t, engine,
					`CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3);
					CREATE TABLE child (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES parent (id) `+clause+")",
					"tables: {parent: {send: all}, child: {send: all}}")
				var script strings.Builder
				for i := 1; i <= 300; i++ {
					change := fmt.Sprintf("INSERT INTO child VALUES (%d, %d)", i, 1+i/100*100/i)
					if i == 150 {
						change = "DELETE FROM parent WHERE id = 3"
					}
					script.WriteString("BEGIN; INSERT INTO satchel_begin VALUES (NULL); " + change + "; COMMIT;")
				}
				f.Add("a").Script(script.String())
				f.HQ.Write("DELETE FROM parent WHERE id = 2", "INSERT INTO child VALUES (1000, 3)")
				f.Settle(1)
				var causes []string
				for _, r := range f.Rejects() {
					causes = append(causes, fmt.Sprint(r.Message, r.Columns))
				}
				const missing = ": it refers to a row of parent that the hub does not have[parent_id]"
				want := []string{"child 100" + missing, "parent 3: rows of child at the hub still refer to it[]",
					"child 200" + missing, "child 300" + missing}
				if engine != fleettest.SQLite && clause == "" {
					want[1] = "parent 3: it breaks a foreign key at the hub[]"
				}
				if !slices.Equal(causes, want) {
					t.Errorf("the rejects are %q", causes)
				}
				f.HQ.Expect("SELECT count(*) FROM child", "297")
				f.Same("a", "child", "SELECT * FROM child")
			})
		})
	}
}
