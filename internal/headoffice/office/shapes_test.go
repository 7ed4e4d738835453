package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestOtherNamesAndComputedColumns(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		shaped := func(keys string) string { return strings.Replace(farmRules, "merge:", keys+", merge:", 1) }
		f := newFarms(t, engine,
			shaped(`as: client, rename: {id: number, phone: "Phone No"}, omit: [fax], compute: `+
				`{legs: cows * 4, faxed: "length(fax)"}`))
		a := f.Node("a")
		a.Expect(`SELECT number, "Phone No", legs, faxed FROM client WHERE number = 1`, "1|p1|40|2")
		wantError(t, a.Try("INSERT INTO visit VALUES (99, 99, '')"), "FOREIGN KEY")
		a.Write(`UPDATE client SET "Phone No" = 'mine', cows = 11 WHERE number = 1`,
			"INSERT INTO client (number, vet, name, cows) VALUES (5, 'a', 'elm', 2)")
		a.Write("UPDATE client SET legs = 3 WHERE number = 2")
		f.HQ.Write("UPDATE farm SET fax = 'longer' WHERE id = 4")
		f.Settle(1)
		if message := f.Expect("a open denied")[0].Message; !strings.Contains(message, "client 2") {
			t.Errorf("the node is told %q", message)
		}
		f.Same("a", "client", "SELECT id, vet, name, phone, cows, cows * 4, length(fax) FROM farm WHERE vet = 'a'")
		f.HQ.Expect("SELECT phone FROM farm WHERE id = 1", "mine")

		// The names and a formula change while work is pending.
		a.Write(`UPDATE client SET "Phone No" = 'pending' WHERE number = 2`,
			"INSERT INTO client (number, vet, name) SELECT id, 'a', 'fir' FROM satchel_next_id WHERE name = 'client'")
		f.Setup(shaped("as: holding, rename: {phone: tel}, omit: [fax], compute: {legs: cows * 2}"))
		f.Cycle()
		f.Sync()
		a.Expect("SELECT tel, legs FROM holding WHERE id = 2", "pending|40")
		a.Write("INSERT INTO holding (id, vet, name) SELECT id, 'a', 'gum' FROM satchel_next_id WHERE name = 'holding'")
		f.Settle(1)
		f.Expect("a open denied")
		f.HQ.Expect("SELECT name FROM farm WHERE phone = 'pending' OR id > 5 ORDER BY id", "birch", "fir", "gum")
		f.Same("a", "holding", "SELECT id, vet, name, phone, cows, cows * 2 FROM farm WHERE vet = 'a'")
		verified(f)
	})
}

func TestQueriesAreSentAsDifferences(t *testing.T) {
	const (
		totals = "SELECT farm_id, count(*) AS visits, max(note) AS last FROM visit GROUP BY farm_id"
		flat   = "SELECT visit.id, vet, name, note FROM visit JOIN farm ON farm.id = farm_id"
		rules  = farmRules + "  totals: {query: '" + totals +
			"', key: [farm_id], send: {follow: farm, by: farm_id}}\n" +
			"  flat: {query: '" + flat + "', key: [id], send: {param: name, by: vet}}\n"
	)
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, rules)
		same := func(flat string) {
			t.Helper()
			for _, name := range f.Names {
				f.Same(name, "totals",
					"SELECT * FROM ("+totals+") q WHERE farm_id IN (SELECT id FROM farm WHERE vet = :node)")
				f.Same(name, "flat", flat+" WHERE vet = :node")
			}
		}
		same(flat)
		f.HQ.Expect(
			onEngine(engine,
				"SELECT count(*) FROM sqlite_master WHERE type = 'index' AND tbl_name = 'satchel_query_flat' "+
					"AND sql LIKE '%vet%'",
				"SELECT count(*) FROM pg_indexes WHERE tablename = 'satchel_query_flat' AND indexdef LIKE '%(vet)'"),
			"1")
		f.Node("a").Write("INSERT INTO visit VALUES (11, 1, 'second')")
		f.Sync()
		if cycle := f.Cycle(); cycle.Rows != 3 {
			t.Errorf("a visit, its total and its flat row are %d rows", cycle.Rows)
		}
		f.HQ.Write("UPDATE farm SET vet = 'b', name = 'sold' WHERE id = 2", "DELETE FROM visit WHERE id = 40")
		f.Node("a").Write("UPDATE totals SET visits = 99")
		f.Settle(1)
		f.Expect("a open denied")
		same(flat)

		// The query changes, and then a table that it reads.
		wider := strings.Replace(flat, "note FROM", "note, phone FROM", 1)
		f.Setup(strings.Replace(rules, flat, wider, 1))
		f.Settle(1)
		same(wider)
		renamed := strings.Replace(wider, "phone", "mobile AS phone", 1)
		f.Migrate("ALTER TABLE farm RENAME COLUMN phone TO mobile; UPDATE farm SET mobile = 'm' WHERE id = 1",
			strings.Replace(rules, flat, renamed, 1))
		f.Settle(1)
		same(renamed)
		verified(f)

		f.Setup(farmRules)
		f.Settle(1)
		f.Node("a").Expect("SELECT name FROM sqlite_master WHERE name IN ('totals', 'flat')")
		if strings.Contains(hubObjects(f), "satchel_query") {
			t.Error("the hub keeps the table of a query that is gone")
		}
	})
}

func TestPendingWorkRefersToAnUploadOnlyRow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE trip (id INTEGER PRIMARY KEY, miles INTEGER);
			CREATE TABLE claim (id INTEGER PRIMARY KEY, trip_id INTEGER NOT NULL REFERENCES trip (id)
				ON DELETE CASCADE);
			INSERT INTO trip VALUES (1, 0)`, "tables: {trip: {send: upload-only}, claim: {send: all}}")
		a, n := f.Add("a"), f.Open("a")
		defer n.Close()

		// The trip is accepted and leaves, and the claim stays.
		a.Write("INSERT INTO trip VALUES (2, 20)")
		f.Sync()
		f.Cycle()
		a.Write("INSERT INTO claim VALUES (2, 2)")
		f.Sync()
		a.Expect("SELECT *, (SELECT count(*) FROM trip) FROM claim", "2|2|0")

		// The trip collides, and is renumbered before the hub has seen the claim.
		a.Write("INSERT INTO trip VALUES (1, 10)")
		sendOnly(f, n)
		f.Cycle()
		a.Write("INSERT INTO claim VALUES (1, 1)")
		f.Sync()
		a.Expect("SELECT id FROM claim", "2")
		retryAll(f, rejects.Correction{Renumber: true})
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Distribute})
		f.Must(err)
		f.Sync()
		a.Expect("SELECT trip_id FROM claim WHERE id = 1", f.HQ.Text("SELECT id FROM trip WHERE miles = 10"))
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT claim.id, miles FROM claim JOIN trip ON trip.id = trip_id ORDER BY 1", "1|10", "2|20")
		f.Same("a", "claim", "SELECT * FROM claim")
	})
}
