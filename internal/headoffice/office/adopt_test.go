package office_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// invite returns what joins a node to the fleet over HTTP, and can be called again.
func invite(t *testing.T, f *fleettest.Fleet, name string, adopt bool) (join func() error) {
	t.Helper()
	tickets, err := f.Hub.Nodes.IssueTickets(t.Context(), time.Hour, nil, name)
	f.Must(err)
	server := httptest.NewServer(f.Hub.Handler())
	t.Cleanup(server.Close)
	f.Names = append(f.Names, name)
	return func() error {
		options := client.JoinOptions{Adopt: adopt, Options: client.Options{Extend: f.Options.Extend}}
		options.Via, options.After = server.URL, cycleAfterComms(f)
		n, err := client.Join(t.Context(), tickets[0].Text, f.Node(name).Address, options)
		if err != nil {
			return err
		}
		return n.Close()
	}
}

// existing makes the database that is to become node a.
func existing(f *fleettest.Fleet, script string) *fleettest.DB {
	f.T.Helper()
	f.Must(os.WriteFile(f.Node("a").Address, nil, 0o600))
	f.Node("a").Script(script)
	return f.Node("a")
}

func TestAdoptAnExistingDatabase(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine,
			farms+`;CREATE TABLE cow (id INTEGER PRIMARY KEY, mother INTEGER REFERENCES cow (id))`,
			farmRules+"  cow: {send: all}")
		a := existing(f, `
			CREATE TABLE visit (note TEXT, id INTEGER PRIMARY KEY, farm_id INTEGER REFERENCES farm (id));
			CREATE TABLE farm (id INTEGER PRIMARY KEY, vet TEXT, name TEXT, phone TEXT, cows INTEGER, star INTEGER);
			CREATE TABLE cow (id INTEGER PRIMARY KEY, mother INTEGER REFERENCES cow (id));
			CREATE TABLE diary (text TEXT); INSERT INTO diary VALUES ('mine');
			INSERT INTO farm VALUES (2, 'a', 'birch', 'p2', 20, 1), (4, 'a', 'dale', 'other', 40, 2),
				(7, 'a', 'oak', 'p7', 70, 3), (3, 'a', 'not cedar', NULL, 0, 4);
			INSERT INTO visit VALUES ('first', 20, 2), ('new', 6, 7), ('behind', 5, 3);
			INSERT INTO cow VALUES (3, NULL), (2, 3), (1, 2), (4, 1), (5, 5)`)
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		f.HQ.Expect("SELECT name, note FROM farm JOIN visit ON farm_id = farm.id WHERE visit.id < 10", "oak|new")
		f.HQ.Expect("SELECT count(*) FROM cow", "5")
		a.Expect("SELECT id, phone, fax, star FROM farm ORDER BY id", "1|p1|f1|NULL", "2|p2|NULL|1", "4|p4|NULL|2",
			"7|p7|NULL|3")
		a.Expect("SELECT * FROM diary", "mine")
		found := f.Expect("a open conflict", "a open collision", "a held collision")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{found[0].ID}},
			office.Order{Correction: rejects.Correction{Prefer: "node"}})
		f.Must(err)
		retryAll(f, rejects.Correction{Renumber: true})
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT name, phone FROM farm JOIN visit ON farm_id = farm.id WHERE visit.id IN (5, 40) ORDER BY 1",
			"dale|other", "not cedar|NULL")
		verified(f)

		// An adopted table, with its columns in another order, follows the hub's changes.
		f.Migrate("ALTER TABLE visit ADD COLUMN fee INTEGER; UPDATE visit SET fee = id; "+
			"ALTER TABLE farm DROP COLUMN phone; CREATE UNIQUE INDEX one ON farm (name)",
			farmRules+"  cow: {send: all}")
		f.Settle(1)
		a.Expect("SELECT fee, star FROM visit JOIN farm ON farm.id = farm_id WHERE note = 'new'", "6|3")
		verified(f)
	})
}

// A column that the site lacks, or a value that the hub only spells otherwise, is no difference.
func TestAdoptionFindsNoFalseDifferences(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine,
			`CREATE TABLE bill (id INTEGER PRIMARY KEY, total NUMERIC(6, 2), due TIMESTAMP, note TEXT);
			INSERT INTO bill VALUES (1, 12.5, '2030-01-31 09:00:00', 'only at the hub')`,
			"tables: {bill: {send: all, compute: {twice: id * 2}}}")
		due := onEngine(engine, "2030-01-31 09:00:00", "2030-01-31T09:00")
		a := existing(f, "CREATE TABLE bill (id INTEGER PRIMARY KEY, total NUMERIC(6, 2), due TIMESTAMP); "+
			"INSERT INTO bill VALUES (1, 12.5, '"+due+"'), (2, 3, NULL)")
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT id, note, twice FROM bill", "1|only at the hub|2", "2|NULL|4")
		verified(f)
	})
}

func TestAdoptRowsThatReferInACircle(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const pairs = "CREATE TABLE twin (id INTEGER PRIMARY KEY, other INTEGER NOT NULL " +
			"REFERENCES twin (id) DEFERRABLE INITIALLY DEFERRED)"
		f := fleettest.New(t, engine, pairs, "tables: {twin: {send: all}}")
		existing(f, pairs+"; INSERT INTO twin VALUES (1, 4), (2, 3), (3, 4), (4, 2), (5, 6), (6, 5)")
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT count(*) FROM twin", "6")
	})
}

func TestAdoptionThatCannotWorkChangesNoRows(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, farms, farmRules)
		a := existing(f, "CREATE TABLE drug (code TEXT PRIMARY KEY, amount INTEGER); INSERT INTO drug VALUES ('z', 3)")
		join := invite(t, f, "a", true)
		err := join()
		wantError(t, err, "drug", "dose")
		if !errors.Is(err, client.ErrSchema) {
			t.Errorf("%v is no ErrSchema", err)
		}
		a.Script("ALTER TABLE drug RENAME COLUMN amount TO dose")
		f.Must(join())
		f.Settle(1)
		f.HQ.Expect("SELECT dose FROM drug WHERE code = 'z'", "3")
	})
}

func TestUninstallOnBothSides(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, farms, "")
		before := hubObjects(f)
		f.Setup("lists: {vets: 'SELECT vet, id FROM farm'}\ntables:\n  visit: {send: {list: vets, by: farm_id}}\n" +
			"  drug: {send: all, key: [dose]}\n" +
			"  totals: {query: 'SELECT vet, count(*) AS n FROM farm GROUP BY vet', key: [vet], send: all}")
		a := f.Add("a")
		a.Write("INSERT INTO visit VALUES (11, 1, 'mine')")
		wantError(t, client.Uninstall(t.Context(), a.Address, false, client.Options{}), "pending", "sync")
		f.Settle(1)
		f.Must(client.Uninstall(t.Context(), a.Address, false, client.Options{}))
		a.Expect("SELECT name FROM sqlite_master WHERE name LIKE 'satchel%' OR sql LIKE '%satchel%'")
		a.Write("DELETE FROM visit WHERE id <> 11")
		a.Expect("SELECT note FROM visit", "mine")

		f.Must(f.Hub.Uninstall(t.Context()))
		if after := hubObjects(f); after != before {
			t.Errorf("the schema was\n%s\nand is\n%s", before, after)
		}
		f.HQ.Write("UPDATE farm SET vet = 'c'", "DELETE FROM visit WHERE id <> 11")
		if _, err := f.Hub.Cycle(t.Context(), office.CycleOptions{}); !errors.Is(err, office.ErrNotSetUp) {
			t.Errorf("a cycle gives %v", err)
		}

		// Both can start again, beside the old hub's files.
		f.Names = nil
		if report := f.Setup("tables: {visit: {send: all}}"); !report.First {
			t.Errorf("the report is %+v", report)
		}
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		f.Expect()
		f.Same("a", "visit", "SELECT * FROM visit")
	})
}

// cycleAfterComms stands in for a hub that is being served.
func cycleAfterComms(f *fleettest.Fleet) func(context.Context, client.Phase, client.Result, error) error {
	return func(ctx context.Context, phase client.Phase, _ client.Result, _ error) (err error) {
		if phase == client.Comms {
			_, err = f.Hub.Cycle(ctx, office.CycleOptions{})
		}
		return err
	}
}
