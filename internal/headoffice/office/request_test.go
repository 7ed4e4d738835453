package office_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

const shopRequests = `requests:
  hand_over:
    args: [shop, region]
    holds: {shop: shop}
    sql: UPDATE shop SET region_id = :region WHERE id = :shop
  bill:
    args: [shop, amount]
    holds: {shop: shop}
    allow: SELECT 1 FROM route WHERE driver = :node AND driver <> 'c'
    sql: |
      UPDATE shop SET owed = owed + :amount WHERE id = :shop;
      SELECT owed, (SELECT count(*) FROM visit WHERE shop_id = shop.id) AS visits FROM shop WHERE id = :shop
  sign:
    args: [visit, words]
    holds: {visit: visit}
    sql: UPDATE visit SET note = :words WHERE id = :visit
  charge:
    at: node
    args: [amount]
    sql: UPDATE shop SET owed = owed + :amount; SELECT count(*) AS shops FROM shop
`

func asking(name, args string) string {
	return fmt.Sprintf("INSERT INTO satchel_requests (name, args) VALUES ('%s', '%s')", name,
		strings.ReplaceAll(args, "'", "''"))
}

func TestReassignByRequest(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules+shopRequests)
		n := f.Open("a")
		_, err := n.Request(t.Context(), "hand_over", map[string]any{"shop": "11", "region": "2"})
		f.Must(err)
		f.Must(n.Close())
		f.Node("a").Write("INSERT INTO visit VALUES (900, 11, 'written while it was still here')")
		allSettled(f)
		f.Node("a").Expect("SELECT state, result, (SELECT count(*) FROM shop), (SELECT count(*) FROM line) "+
			"FROM satchel_requests", "done|[]|1|1")
		f.Node("b").Expect("SELECT visit.id, line.id FROM visit LEFT JOIN line ON visit_id = visit.id "+
			"WHERE shop_id = 11 ORDER BY 1", "110|1100", "900|NULL")
	})
}

func TestARequestIsPartOfItsTransaction(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules+shopRequests)
		a := f.Node("a")
		a.Write("INSERT INTO visit VALUES (800, 12, '')", asking("bill", `{"shop": 12, "amount": 5}`),
			"INSERT INTO visit VALUES (801, 12, '')",
			"UPDATE shop SET owed = owed + 1 WHERE id = 12")
		a.Script("BEGIN; " + asking("bill", `{"shop": 12, "amount": 100}`) + "; ROLLBACK")
		a.Write("INSERT INTO visit VALUES (802, 12, '')", asking("bill", `{"shop": 12, "amount": 5000}`))
		a.Write(asking("bill", `{"shop": 12, "amount": 20}`), "INSERT INTO visit VALUES (210, 12, 'collides')")
		a.Write(asking("sign", `{"visit": 210, "words": "'); DROP TABLE line; --"}`))
		f.Settle(3)
		f.Expect("a open request", "a open collision", "a held collision")
		a.Expect("SELECT state FROM satchel_requests ORDER BY id", "done", "rejected", "rejected", "pending")
		a.Expect("SELECT result FROM satchel_requests WHERE state = 'done'", `[{"owed":5,"visits":2}]`)
		const billed = "SELECT owed, (SELECT count(*) FROM visit WHERE shop_id = 12) FROM shop WHERE id = 12"
		f.HQ.Expect(billed, "6|3")

		retried(f, 1, typedSet("bill.amount=50"), "1 applied")
		retried(f, 2, withNewKeys, "2 applied", "3 released")
		allSettled(f)
		f.HQ.Expect(billed, "76|5")
		a.Expect("SELECT DISTINCT state FROM satchel_requests", "done")
		f.HQ.Expect("SELECT shop_id FROM visit WHERE note LIKE '%DROP%'", "12")
	})
}

func TestRequestsThatAreRefused(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "UPDATE shop SET name = 'SECRET' WHERE id = 31",
			fleettest.ShopRules+shopRequests)
		refusals := [][4]string{
			{"nonsense", `{}`, "request", "no such request"},
			{"charge", `{"amount": 1}`, "request", "no such request"},
			{"hand_over", `{"shop": 31}`, "request", "region is missing"},
			{"hand_over", `{"shop": 31, "region": 1, "node": "a"}`, "request", "no argument 'node'"},
			{"hand_over", `[31, 1]`, "request", `not a JSON object; write them as {"NAME": VALUE}`},
			{"hand_over", `{"shop": 31, "region": 99}`, "request", "foreign key"},
			{"hand_over", `{"shop": 31, "region": "west"}`, "request", "hub"},
			{"hand_over", `{"shop": 31, "region": null}`, "request", "empty"},
			{"hand_over", `{"shop": 11, "region": 3}`, "denied", "does not hold"},
			{"hand_over", `{"shop": 77, "region": 3}`, "denied", "does not hold"},
			{"hand_over", `{"shop": "31 OR 1 = 1", "region": 3}`, "denied", "does not hold"},
			{"bill", `{"shop": 31, "amount": 1}`, "denied", "not allowed"},
		}
		var want []string
		for _, r := range refusals {
			f.Node("c").Write(asking(r[0], r[1]))
			want = append(want, "c open "+r[2])
		}
		before := f.HQ.Text("SELECT * FROM shop ORDER BY id")
		f.Settle(1)
		f.Expect(want...)
		f.HQ.Expect("SELECT * FROM shop ORDER BY id", before)
		for i, result := range f.Node("c").Lines("SELECT state, result FROM satchel_requests ORDER BY id") {
			if !strings.HasPrefix(result, "rejected|") || !strings.Contains(result, refusals[i][3]) {
				t.Errorf("%v gives %s", refusals[i], result)
			}
		}
		neverTold(f, "c", "SECRET")
		retried(f, 3, typedSet("hand_over.region=3"), "3 applied")
		retried(f, 12, approved, "12 applied")
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 31", "1")
	})
}

func TestRequestsToANode(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules+shopRequests)
		_, err := f.Hub.Nodes.Request(t.Context(), "a", "charge", map[string]any{"amount": 3})
		f.Must(err)
		const bySQL = "INSERT INTO satchel_requests (node, name, args) VALUES "
		f.HQ.Write("INSERT INTO shop (id, region_id, name) VALUES (29, 2, 'same transaction')",
			bySQL+`('b', 'charge', '{"amount": 4}')`)
		f.HQ.Write(bySQL + `('c', 'charge', '{"amount": 5000}'), ('c', 'charge', '{}'), ('c', 'bill', '{}'), ` +
			`('nobody', 'charge', '{"amount": 1}')`)
		for _, bad := range [][2]string{{"nobody", "charge"}, {"a", "bill"}, {"a", "charge"}} {
			if _, err := f.Hub.Nodes.Request(t.Context(), bad[0], bad[1], nil); err == nil {
				t.Errorf("%v was queued", bad)
			}
		}
		f.Settle(3)
		allSettled(f)
		f.HQ.Expect("SELECT region_id, min(owed), max(owed) FROM shop GROUP BY 1 ORDER BY 1", "1|3|3", "2|4|4", "3|0|0")
		states := f.HQ.Lines("SELECT state, CASE state WHEN 'done' THEN result END FROM satchel_requests ORDER BY id")
		if want := append([]string{`done|[{"shops":2}]`, `done|[{"shops":3}]`},
			slices.Repeat([]string{"rejected|NULL"}, 4)...); !slices.Equal(states, want) {
			t.Errorf("the requests are %q, want %q", states, want)
		}
	})
}

func TestADeleteArchives(t *testing.T) {
	rules := strings.NewReplacer("by: region_id}", "by: region_id, where: archived = 0}", "by: id}",
		"by: id, where: archived = 0}").
		Replace(
			shopRulesWith(
				"omit: [archived]\n    instead: {delete: \"UPDATE shop SET archived = 1 WHERE id = :old.id\"}"))
	for _, keys := range []string{"ON", "OFF"} {
		t.Run("foreign keys "+keys, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.Shops(t, engine, sharedShop+"; ALTER TABLE shop ADD archived INTEGER NOT NULL DEFAULT 0",
					rules)
				f.Node("a").Script("PRAGMA foreign_keys = " + keys + "; BEGIN; DELETE FROM line WHERE id = 1200; " +
					"DELETE FROM shop WHERE id = 11; COMMIT")
				f.Settle(1)
				f.Expect()
				f.HQ.Expect("SELECT archived, line.id FROM shop JOIN visit ON shop_id = shop.id JOIN line "+
					"ON visit_id = visit.id WHERE region_id = 1", "1|1100")
				f.Node("a").Expect("SELECT id FROM shop UNION ALL SELECT id FROM visit UNION ALL SELECT id FROM line",
					"12", "120")
				f.Node("b").Expect("SELECT count(*) FROM visit WHERE shop_id = 11", "0")
			})
		})
	}
}

func TestOneChangeFansOut(t *testing.T) {
	const schema = `CREATE TABLE form (id INTEGER PRIMARY KEY, who TEXT, amount INTEGER);
		CREATE TABLE person (name TEXT PRIMARY KEY, total INTEGER NOT NULL CHECK (total < 100));
		CREATE TABLE journal (form_id INTEGER, node TEXT, change INTEGER);
		INSERT INTO person VALUES ('ann', 0)`
	const rules = `tables:
  person: {send: all, accept: none}
  form:
    send: all
    instead:
      insert: |
        INSERT INTO form VALUES (:new.id, :new.who, :new.amount);
        INSERT INTO journal VALUES (:new.id, :node, :new.amount);
        UPDATE person SET total = total + :new.amount WHERE name = :new.who
      update: |
        UPDATE form SET amount = :new.amount WHERE id = :old.id;
        INSERT INTO journal VALUES (:old.id, :node, CAST(:new.amount AS INTEGER) - :old.amount)`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, schema, rules)
		a, b := f.Add("a"), f.Add("b")
		a.Write("INSERT INTO form VALUES (1, 'ann', 10)")
		a.Write("UPDATE form SET amount = 15, who = 'not taken' WHERE id = 1")
		a.Write("INSERT INTO form VALUES (2, 'ann', 500)")
		b.Write("INSERT INTO form VALUES (1, 'ann', 20)")
		inTurn(f, "a", "b")
		f.Expect("a open constraint", "b open collision")
		retried(f, 2, withNewKeys, "2 applied")
		f.Settle(1)
		f.HQ.Expect("SELECT node, change FROM journal ORDER BY 2", "a|5", "a|10", "b|20")
		a.Expect("SELECT who, amount, total FROM form, person ORDER BY 2", "ann|15|30", "ann|20|30")
	})
}
