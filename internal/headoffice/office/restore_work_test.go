package office_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
	"github.com/satchel/satchel/rejects"
)

// bringAllBack retries every open reject with one order, and fails the test unless none is left. Where
// the hub has only a node's word for its restore, the order approves.
func bringAllBack(f *fleettest.Fleet) {
	f.T.Helper()
	hearsay := strings.Contains(f.T.Name(), "new_machine")
	_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{},
		office.Order{Correction: rejects.Correction{Approve: hearsay}})
	f.Must(err)
	f.Expect()
}

// expectRows fails the test unless the open rejects are about these rows, each written as "TABLE KEY".
func expectRows(f *fleettest.Fleet, want ...string) {
	f.T.Helper()
	var got []string
	for _, r := range f.Rejects() {
		detail, err := f.Hub.Rejects.Detail(f.T.Context(), r.ID, 0, 1)
		f.Must(err)
		got = append(got, detail.Shown[0].Op+" "+detail.Shown[0].Table+" "+detail.Shown[0].Key)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.T.Fatalf("the rejects are about %q, want %q\n%+v", got, want, f.Rejects())
	}
}

func TestTheOfficesRowsComeBackFromNodes(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingRules)
		f.HQ.Write("INSERT INTO title VALUES (1, 'stays'), (2, 'goes'), (3, 'edited later')")
		f.Settle(3)
		restore := backUp(f)
		f.HQ.Write("INSERT INTO reader VALUES (7, 'Pia', 'York', 0)", "INSERT INTO loan VALUES (8, 7, 'at the desk')",
			"UPDATE title SET name = 'renamed' WHERE id = 1", "DELETE FROM title WHERE id = 2")
		lend(f.Node("b"), "Omar", "by b")
		f.Settle(1)
		f.Node("a").Write("UPDATE reader SET town = 'by a' WHERE id = 1")
		f.Settle(1)
		f.HQ.Write("UPDATE reader SET town = 'over a' WHERE id = 1")
		lend(f.Node("a"), "Pia", "needs Pia")
		f.Settle(1)
		restore()
		f.HQ.Write("UPDATE title SET name = 'after' WHERE id = 3", "INSERT INTO title VALUES (4, 'after')")

		// Until b calls, its work looks like the office's.
		f.Names = []string{"a"}
		f.Settle(4)
		f.Names = []string{"a", "b"}
		f.Settle(4)
		needsPia := f.Rejects()[0]
		detail, err := f.Hub.Rejects.Detail(t.Context(), needsPia.ID, 0, 1)
		f.Must(err)
		expectRows(f, "delete title 2", "insert loan "+detail.Shown[0].Key, "insert loan 8", "insert reader 7",
			"update reader 1", "update title 1")
		f.Node("b").Expect("SELECT id FROM satchel_rejects")

		bringAllBack(f)
		f.Settle(2)
		f.Expect()
		f.HQ.Expect("SELECT name FROM title ORDER BY id", "renamed", "after", "after")
		f.HQ.Expect("SELECT name, town FROM reader ORDER BY id", "Ines|over a", "Omar|Hull", "Pia|York")
		f.HQ.Expect("SELECT note FROM loan ORDER BY note", "at the desk", "by b", "needs Pia")
		sameLending(f)
	})
}

func TestTheOfficesDeleteOfANodesRowComesBack(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		backup := takeBackup(f)
		f.Node("a").Write("INSERT INTO loan VALUES (3, 1, 'returned')")
		f.Settle(1)
		f.HQ.Write("DELETE FROM loan")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Settle(4)
		expectRows(f, "delete loan 3")
		bringAllBack(f)
		f.HQ.Expect("SELECT id FROM loan")
	})
}

func TestSurvivorsOutliveASecondRestore(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		backup := takeBackup(f)
		f.HQ.Write("INSERT INTO title VALUES (1, 'lost twice')")
		f.Settle(1)
		for range 2 {
			restoreFrom(f, backup)
			f.Settle(4)
			expectRows(f, "insert title 1")
		}
	})
}

func TestARefreshThatIsReplacedStillFollowsTheRestore(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules)
	restore := hubBackup(f)
	f.Migrate("ALTER TABLE reader ADD phone TEXT", lendingRules)
	f.HQ.Write("UPDATE reader SET phone = '555' WHERE id = 1")
	f.Settle(1)
	restore()
	loseWitnesses(f)
	f.Migrate("ALTER TABLE reader ADD email TEXT; ALTER TABLE reader ADD phone TEXT", lendingRules)
	f.Node("a").Write("CREATE INDEX own ON reader (phone)")
	f.Settle(1)
	f.Cycle()
	f.Setup(strings.Replace(lendingRules, "reader: {", "reader: {omit: [town], ", 1))
	f.Cycle()
	f.Settle(3)
	f.Node("a").Expect("SELECT name FROM pragma_index_info('own')", "phone")
	if found := f.Rejects(); len(found) == 0 || !found[0].Survivor {
		t.Errorf("the office's phone number is in none of %+v", found)
	}
}

func TestWorkDoesNotAttachToAStranger(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules)
	restore := hubBackup(f)
	f.HQ.Write("INSERT INTO reader (name) VALUES ('Pia')")
	f.Settle(1)
	lend(f.Node("a"), "Pia", "hers")
	f.Settle(1)
	restore()
	f.HQ.Write("INSERT INTO reader (name) VALUES ('stranger')")
	f.Settle(4)
	f.HQ.Expect("SELECT note FROM loan")
	survivor := f.Expect("a open conflict", "a open collision")[1]
	renumber := office.Order{Correction: rejects.Correction{Renumber: true}}
	outcomes, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{survivor.ID}}, renumber)
	f.Must(err)
	if outcomes[0].Failed() {
		t.Fatalf("%+v", outcomes[0])
	}
	f.HQ.Expect("SELECT name FROM reader ORDER BY id", "Ines", "Omar", "stranger", "Pia")
}

func TestASumThatWasBroughtBackIsNotAddedAgain(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums)
		backup := takeBackup(f)
		f.Node("b").Write("UPDATE reader SET fines = fines + 5 WHERE id = 1")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Names = []string{"a"}
		f.Settle(4)
		bringAllBack(f)
		f.Names = []string{"a", "b"}
		f.Settle(4)
		f.Expect("b open conflict")
		f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "5")
	})
}

var lendingWithSums = strings.Replace(lendingRules, "reader: {", "reader: {merge: {fines: add}, ", 1)

func TestResentWorkHidesNoLostSum(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums+`requests:
  fine: {allow: all, sql: "UPDATE reader SET fines = fines + 100 WHERE id = 1"}`)
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET fines = fines + 55", "UPDATE reader SET town = 'hub' WHERE id = 2")
		f.Node("a").Write("INSERT INTO satchel_requests (name) VALUES ('fine')")
		f.Node("b").Write("UPDATE reader SET fines = fines + 400, town = 'b' WHERE id = 2")
		f.Settle(1)
		corrected := rejects.Correction{
			Prefer: rejects.PreferNode, Typed: rejects.Typed{Set: []string{"reader.fines=40"}},
		}
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{}, office.Order{Correction: corrected})
		f.Must(err)
		f.Settle(1)
		before := f.HQ.Lines("SELECT town, fines FROM reader ORDER BY id")

		restoreFrom(f, backup)
		f.Settle(4)
		expectRows(f, "update reader 1", "update reader 2") // the operator's value had replaced the office's
		bringAllBack(f)
		f.HQ.Expect("SELECT town, fines FROM reader ORDER BY id", before...)
	})
}

func TestSurvivorsDoubleNothing(t *testing.T) {
	t.Parallel()
	for _, oneByOne := range []bool{false, true} {
		f := lending(t, fleettest.SQLite, lendingWithSums)
		f.HQ.Script(`CREATE TRIGGER fee AFTER INSERT ON loan BEGIN
			UPDATE reader SET fines = fines + 7 WHERE id = new.reader_id; END`)
		f.Cycle()
		backup := takeBackup(f)
		f.HQ.Write("INSERT INTO reader VALUES (9, 'Pia', 'York', 100)",
			"INSERT INTO loan VALUES (1, 1, ''), (2, 9, '')")
		f.Settle(1)
		f.Node("a").Write("UPDATE reader SET fines = fines + 10 WHERE id = 9")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Settle(4)
		for _, r := range slices.Backward(f.Rejects()) {
			if oneByOne {
				_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{r.ID}}, office.Order{})
				f.Must(err)
			}
		}
		bringAllBack(f)
		f.HQ.Expect("SELECT fines FROM reader ORDER BY id", "7", "0", "117")
	}
}

func TestALostSumGoesOnTopOfNewerWork(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	backup := takeBackup(f)
	f.HQ.Write("UPDATE reader SET fines = 55 WHERE id = 1", "UPDATE reader SET town = 'lost' WHERE id = 2")
	f.Settle(1)
	kept := restoreFrom(f, backup).Kept
	f.HQ.Write("UPDATE reader SET town = 'newer' WHERE id = 2")
	f.Names = []string{"a"}
	f.Settle(4)
	f.HQ.Write("UPDATE reader SET fines = fines + 200 WHERE id = 1")
	f.Names = []string{"a", "b"}
	f.Settle(4)
	bringAllBack(f)
	f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "255")

	_, err := f.Hub.Salvage(t.Context(), kept)
	f.Must(err)
	_, err = f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true}, office.Order{})
	f.Must(err)
	f.HQ.Expect("SELECT town, fines FROM reader ORDER BY id", "Leeds|255", "newer|0")
}

func TestRowsKeepTheKeysThatTheLostHubGaveThem(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, rules := range []string{
			lendingRules, strings.Replace(lendingRules, "loan: {", "loan: {ids: {renumber: true}, ", 1),
		} {
			f := lending(t, engine, rules)
			backup := takeBackup(f)
			for _, name := range f.Names {
				f.Node(name).Write("INSERT INTO loan VALUES (7, 1, '" + name + "')")
			}
			f.Settle(1)
			_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{},
				office.Order{Correction: rejects.Correction{Renumber: true}})
			f.Must(err)
			f.Settle(1)
			f.Node("b").Write("UPDATE loan SET note = 'b again' WHERE note = 'b'")
			f.Settle(1)
			before := f.HQ.Lines("SELECT * FROM loan ORDER BY id")

			restoreFrom(f, backup)
			f.Settle(4)
			bringAllBack(f)
			f.HQ.Expect("SELECT * FROM loan ORDER BY id", before...)
		}
	})
}

func TestALostRenameMovesNoValue(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		backup := takeBackup(f)
		const renames = "ALTER TABLE reader RENAME name TO called; ALTER TABLE reader RENAME town TO name"
		f.Migrate(renames, lendingRules)
		f.Settle(1)
		f.Node("a").Write("UPDATE reader SET name = 'York' WHERE id = 1")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Load(lendingRules)
		f.Settle(4)
		f.Expect()
		f.HQ.Expect("SELECT name, town FROM reader WHERE id = 1", "Ines|York")
		sameLending(f)
	})
}

func TestAPauseOutlivesARestore(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules)
	backup := takeBackup(f)
	f.Must(f.Hub.Nodes.Pause(t.Context(), "b"))
	restoreFrom(f, backup)
	if state := statusOf(f, "b").State; state != "paused" {
		t.Errorf("it is %s", state)
	}
}

func TestPendingWorkHidesNoLostSum(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums)
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET fines = fines + 100 WHERE id = 1")
		f.Settle(1)
		f.Node("a").Write("UPDATE reader SET fines = fines + 5")
		restoreFrom(f, backup)
		f.Settle(4)
		expectRows(f, "update reader 1")
		bringAllBack(f)
		f.HQ.Expect("SELECT fines FROM reader ORDER BY id", "105", "5")
	})
}

func TestDecisionsOutliveARestore(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingRules)
		settle := func(order office.Order) {
			_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{}, order)
			f.Must(err)
			f.Settle(1)
		}
		clash := func(note string) {
			f.HQ.Write("UPDATE reader SET town = 'hub " + note + "' WHERE id = 1")
			f.Node("a").Write("UPDATE reader SET town = '"+note+"' WHERE id = 1",
				"INSERT INTO loan SELECT id, 1, '"+note+"' FROM satchel_next_id WHERE name = 'loan'")
			f.Settle(1)
			f.Expect("a open conflict")
		}
		clash("open in the backup")
		restore := backUp(f)
		settle(office.Order{Discard: true})
		clash("discarded")
		settle(office.Order{Discard: true})
		clash("corrected")
		settle(office.Order{Correction: rejects.Correction{Prefer: rejects.PreferHub}})
		f.Node("a").Write("UPDATE reader SET name = 'later' WHERE id = 1")
		f.Settle(1)

		restore()
		f.Settle(4)
		if found := f.Expect("a open conflict", "a open conflict"); found[0].Survivor || !found[1].Survivor {
			t.Errorf("want the corrected work and the office's town, got %+v", found)
		}
		f.HQ.Expect("SELECT note FROM loan")
		f.HQ.Expect("SELECT name FROM reader WHERE id = 1", "later")
		f.Node("a").Expect("SELECT state FROM satchel_rejects ORDER BY id", "discarded", "discarded", "open")
		sameLending(f)
	})
}

func TestADiscardThatItsNodeNeverHeardOfStands(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET town = 'hub' WHERE id = 1")
		f.Node("a").Write("UPDATE reader SET town = 'discarded' WHERE id = 1")
		f.Sync("a")
		f.Cycle()
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{}, office.Order{Discard: true})
		f.Must(err)
		f.Must(os.RemoveAll(filepath.Join(f.Mailbox(), "down")))
		restoreFrom(f, backup)
		f.Settle(3)
		f.Expect("a open conflict")
		f.HQ.Expect("SELECT town FROM reader WHERE id = 1", "Leeds")
	})
}

func TestWorkUnderAForgottenSchemaGoesByItsNames(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingRules)
		table := func(name string) string { return "CREATE TABLE " + name + " (code TEXT PRIMARY KEY, pence INTEGER);" }
		column := func(name string) string { return "ALTER TABLE reader ADD " + name + " TEXT;" }
		sent := func(names ...string) string {
			return lendingRules + "  " + strings.Join(names, ": {send: all}\n  ") + ": {send: all}\n"
		}
		restore := backUp(f)
		f.Migrate(table("fee")+table("gift")+table("waiver")+column("phone")+column("email"),
			sent("fee", "gift", "waiver"))
		f.Settle(1)
		a := f.Node("a")
		a.Write("INSERT INTO fee VALUES ('late', 50)", "UPDATE reader SET phone = '555' WHERE id = 1",
			"ALTER TABLE fee ADD own TEXT")
		a.Write("UPDATE fee SET own = 'mine'")
		f.Settle(1)
		a.Write("INSERT INTO gift VALUES ('book', 900)")
		f.HQ.Write("INSERT INTO gift VALUES ('office', 1)")
		f.Settle(1)

		restore()
		f.Migrate(table("waiver")+table("fee")+column("email")+column("phone"), sent("waiver", "fee"))
		f.Settle(4)
		f.HQ.Expect("SELECT * FROM fee", "late|50")
		f.HQ.Expect("SELECT * FROM waiver")
		f.HQ.Expect("SELECT phone, email FROM reader WHERE id = 1", "555|NULL")
		a.Expect("SELECT code, pence, own FROM fee", "late|50|mine")
		a.Expect("SELECT phone, email FROM reader WHERE id = 1", "555|NULL")
		expectRows(f, "insert gift book", "insert gift office")

		f.Migrate(table("gift"), sent("waiver", "fee", "gift"))
		bringAllBack(f)
		a.Write("INSERT INTO waiver VALUES ('new', 2)")
		f.Settle(2)
		f.Expect()
		f.Node("b").Expect("SELECT code FROM gift UNION ALL SELECT code FROM waiver ORDER BY 1", "book",
			"new", "office")
	})
}

const lendingRequests = `requests:
  remind: {at: node, args: [note], sql: "INSERT INTO loan SELECT id, 1, :note FROM satchel_next_id WHERE name = 'loan'"}
  order: {args: [name], allow: all, sql: "INSERT INTO title (name) VALUES (:name)"}
`

func TestRequestsRunOnceThoughTheHubIsRestored(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingRules+lendingRequests)
		f.HQ.Write(`INSERT INTO satchel_requests (node, name, args) VALUES ('a', 'remind', '{"note": "queued"}')`)
		restore := backUp(f)
		f.Node("b").Write(`INSERT INTO satchel_requests (name, args) VALUES ('order', '{"name": "atlas"}')`)
		f.Settle(3)
		restore()
		f.Settle(4)
		f.Expect()
		f.HQ.Expect("SELECT note FROM loan UNION ALL SELECT name FROM title", "queued", "atlas")
		f.HQ.Expect("SELECT state FROM satchel_requests", "done")
	})
}

func TestRequestsRunOnceThoughTheNodeIsRestored(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, rounds := range []int{0, 2} {
			f := lending(t, engine, lendingRules+lendingRequests)
			cloneNode(f, "a", "spare")
			_, err := f.Hub.Nodes.Request(t.Context(), "a", "remind", map[string]any{"note": fmt.Sprint(rounds)})
			f.Must(err)
			f.Cycle()
			f.Settle(rounds)
			cloneNode(f, "spare", "a")
			f.Node("a").Write("INSERT INTO loan VALUES (1, 1, 'own')")
			f.Settle(5)
			f.Expect()
			f.HQ.Expect("SELECT note FROM loan ORDER BY note", fmt.Sprint(rounds), "own")
		}
	})
}

func TestSalvageFindsWhatOnlyTheOldHubHad(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		rules := strings.Replace(lendingRules, "reader: {", "reader: {omit: [town], ", 1)
		f := lending(t, engine, rules)
		f.HQ.Write("INSERT INTO title VALUES (1, 'stays'), (2, 'goes')")
		f.Settle(1)
		backup := takeBackup(f)
		f.HQ.Write("INSERT INTO reader VALUES (7, 'Pia', 'York', 0)")
		f.Node("a").Write("INSERT INTO loan VALUES (5, 1, 'comes again')")
		f.Settle(1)
		f.Node("b").Write("INSERT INTO loan VALUES (6, 1, 'of a lost node')",
			"INSERT INTO satchel_begin VALUES ('denied')", "INSERT INTO title VALUES (9, 'denied')")
		f.Sync("b")
		f.Cycle()
		f.HQ.Write("UPDATE reader SET town = 'never sent' WHERE id = 1", "DELETE FROM title WHERE id = 2")
		kept := restoreFrom(f, backup).Kept
		if engine == fleettest.Postgres { // the file is read in a database of its own
			f.HQ.Address = pgtest.As(f.HQ.Address, "postgres")
			f.Load(rules)
		}
		f.HQ.Write("UPDATE title SET name = 'after' WHERE id = 1", "INSERT INTO title VALUES (3, 'after')")
		f.Names = []string{"a"}
		f.Settle(4)

		for _, want := range []int{4, 0} {
			made, err := f.Hub.Salvage(t.Context(), kept)
			f.Must(err)
			if made != want {
				t.Errorf("it made %d rejects, want %d", made, want)
			}
		}
		expectRows(f, "delete title 2", "insert loan 6", "insert reader 7", "insert title 9", "update reader 1")
		if _, err := f.Hub.Salvage(t.Context(), takeBackup(f)); err == nil {
			t.Error("the hub's own backup passed for an old hub")
		}

		f.Names = []string{"a", "b"} // the node turns up after all
		f.Settle(4)
		expectRows(f, "delete title 2", "insert reader 7", "insert title 9", "update reader 1")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Node: "(old hub)"}, office.Order{})
		f.Must(err)
		f.HQ.Expect("SELECT town FROM reader ORDER BY id", "never sent", "Hull", "York")
		f.HQ.Expect("SELECT name FROM title ORDER BY id", "after", "after")
		f.HQ.Expect("SELECT note FROM loan ORDER BY id", "comes again", "of a lost node")
	})
}
