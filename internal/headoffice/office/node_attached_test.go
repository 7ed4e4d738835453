package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const (
	hivePhotos = "SELECT id, photo FROM hive ORDER BY id"
	hiveMemos  = "SELECT queen, text FROM memo JOIN hive ON hive.id = hive_id ORDER BY 1, 2"
)

// rejectWith has node a write a transaction that the hub rejects, for a clash in hive 1.
func rejectWith(f *fleettest.Fleet, statements ...string) rejects.Reject {
	f.T.Helper()
	f.HQ.Write("UPDATE hive SET site = 'theirs' WHERE id = 1")
	f.Node("a").Write(append(statements, "UPDATE hive SET site = 'clash' WHERE id = 1")...)
	f.Settle(1)
	return f.Expect("a open conflict")[0]
}

// expectWarning fails unless one has that text, or with none, unless there is no warning.
func expectWarning(f *fleettest.Fleet, text string) {
	f.T.Helper()
	warnings := f.Warnings()
	if text == "" && len(warnings) > 0 || !strings.Contains(fmt.Sprint(warnings), text) {
		f.T.Fatalf("the warnings are %q, want %q", warnings, text)
	}
}

func TestTriggersDoNotTakeReturningWorkForNew(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	a.Script(`ALTER TABLE hive ADD state TEXT; ALTER TABLE hive ADD loud TEXT;
		ALTER TABLE hive ADD visits INTEGER DEFAULT 0;
		CREATE TABLE chore (hive_id INTEGER REFERENCES hive (id) DEFERRABLE INITIALLY DEFERRED, state TEXT);
		CREATE TABLE tag (hive_id INTEGER PRIMARY KEY REFERENCES hive (id), state TEXT);
		CREATE TRIGGER made AFTER INSERT ON hive BEGIN
			UPDATE hive SET state = 'new', loud = upper(new.queen) WHERE id = new.id;
			INSERT INTO chore VALUES (new.id, 'new'); REPLACE INTO tag VALUES (new.id, 'new'); END;
		CREATE TRIGGER moved AFTER UPDATE OF site ON hive BEGIN UPDATE hive SET state = 'moved' WHERE id = new.id; END;
		CREATE TRIGGER named AFTER UPDATE OF queen ON hive BEGIN UPDATE hive SET loud = upper(new.queen)
			WHERE id = new.id; END;
		CREATE TRIGGER seen AFTER INSERT ON visit BEGIN UPDATE hive SET visits = visits + 1 WHERE id = new.hive_id;
		END`)
	a.Write("INSERT INTO hive (id, keeper, queen) VALUES (7, 'a', 'mine')",
		"UPDATE hive SET site = 'lane' WHERE id IN (2, 7)")
	a.Write("UPDATE hive SET state = 'done'", "UPDATE chore SET state = 'done'", "UPDATE tag SET state = 'done'")
	expect := func(want ...string) {
		t.Helper()
		a.Expect("SELECT state, loud, visits FROM hive WHERE id IN (2, 7)", want...)
		a.Expect("SELECT * FROM chore UNION ALL SELECT * FROM tag", "7|done", "7|done")
	}
	for range 2 {
		redoAtNode(f)
		expect("done|NULL|0", "done|MINE|0")
	}
	f.Cycle() // what the hub then changes is news to the triggers
	f.HQ.Write("UPDATE hive SET queen = 'gold' WHERE id IN (2, 7)", "INSERT INTO visit VALUES (2, 2, '')")
	f.Settle(1)
	expect("done|GOLD|1", "done|GOLD|0")

	r := rejectWith(f, "INSERT INTO hive (id, keeper, queen) VALUES (8, 'a', 'late')", "UPDATE hive SET state = 'done'")
	a.Expect("SELECT state FROM hive WHERE id = 1", "moved")
	mustRetry(f, r, rejects.Correction{Prefer: rejects.PreferHub})
	f.Settle(1)
	a.Expect("SELECT state, loud FROM hive WHERE id = 8", "done|LATE")
	expectWarning(f, "")
}

func TestWhatIsAttachedFollowsAKeyThatTheHubChanges(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newOwnHives(t, engine)
		a.Write("INSERT INTO memo VALUES (2, 'two'), (3, 'three')")
		f.HQ.Write("UPDATE hive SET id = 9 WHERE id = 2", "UPDATE hive SET id = 2 WHERE id = 3")
		f.Settle(1)
		a.Expect(hivePhotos, "1|photo 1", "2|photo 3", "9|photo 2")
		a.Expect(hiveMemos, "blue|two", "green|three")
		expectWarning(f, "")

		f.HQ.Write("UPDATE hive SET id = 10, queen = 'unlike' WHERE id = 9")
		f.Settle(1)
		a.Expect("SELECT name, key, value FROM satchel_overwritten WHERE col = 'photo'", "hive|9|photo 2")
		expectWarning(f, "satchel_overwritten")
	})
}

func TestOwnForeignKeysActWhenTheHubDeletesARow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Script(`CREATE TABLE frame (id INTEGER PRIMARY KEY, hive_id REFERENCES hive ON DELETE CASCADE);
			CREATE TABLE comb (frame_id REFERENCES frame ON DELETE CASCADE, weight);
			CREATE TABLE tool (hive_id REFERENCES hive ON DELETE SET NULL);
			CREATE TABLE memo (hive_id REFERENCES hive);
			INSERT INTO frame VALUES (20, 2), (30, 3); INSERT INTO comb VALUES (20, 'light'), (30, 'heavy');
			INSERT INTO tool VALUES (2), (3); INSERT INTO memo VALUES (3)`)
		f.HQ.Write("DELETE FROM hive WHERE id = 3", "UPDATE hive SET keeper = 'b' WHERE id = 2")
		f.Settle(1)
		a.Expect("SELECT id FROM frame UNION ALL SELECT weight FROM comb UNION ALL SELECT * FROM tool", "20",
			"light", "2", "NULL")
		a.Expect("SELECT value FROM satchel_overwritten WHERE col = 'weight'", "heavy")
		expectWarning(f, "(rows: 1)")
	})
}

func TestOwnRowsStayWithTheRowThatTheyMean(t *testing.T) {
	collide := func(f *fleettest.Fleet, statements ...string) rejects.Reject {
		f.Node("a").Write(append([]string{"INSERT INTO hive VALUES (7, 'a', 'lane', 'mine', 1, NULL)"},
			statements...)...)
		f.HQ.Write("INSERT INTO hive VALUES (7, 'a', 'yard', 'theirs', 0)")
		f.Settle(1)
		return f.Expect("a open collision")[0]
	}
	for name, story := range map[string]func(*fleettest.Fleet, *fleettest.DB){
		"through a second table": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Script(`CREATE TABLE lid (hive_id INTEGER PRIMARY KEY REFERENCES hive);
				CREATE TABLE nail (lid_id REFERENCES lid)`)
			mustRetry(f, collide(f, "INSERT INTO lid VALUES (7)", "INSERT INTO nail VALUES (7)"), withNewKeys)
			f.Settle(1)
			a.Expect("SELECT queen FROM nail JOIN hive ON id = lid_id", "mine")
		},
		"when rowids change": func(f *fleettest.Fleet, a *fleettest.DB) {
			r := collide(f, "INSERT INTO memo VALUES (1, 'junk'), (7, 'for mine')")
			a.Script("DELETE FROM memo; INSERT INTO memo VALUES (7, 'for mine'), (7, 'for theirs')")
			mustRetry(f, r, withNewKeys)
			f.Settle(1)
			a.Expect(hiveMemos, "mine|for mine", "theirs|for theirs")
		},
		"when the other row is deleted": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Script("DROP TABLE memo; CREATE TABLE memo (hive_id REFERENCES hive ON DELETE CASCADE, text)")
			r := collide(f, "INSERT INTO memo VALUES (7, 'for mine')")
			f.HQ.Write("DELETE FROM hive WHERE id = 7")
			f.Settle(1)
			mustRetry(f, r, asItIs)
			f.Settle(1)
			a.Expect(hiveMemos, "mine|for mine")
		},
		"when a new row takes a key that was changed": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Write("INSERT INTO memo VALUES (3, 'old')", "UPDATE hive SET id = 4 WHERE id = 3")
			a.Write("INSERT INTO hive VALUES (3, 'a', 'lane', 'mine', 1, NULL)", "INSERT INTO memo VALUES (3, 'new')")
			redoAtNode(f)
			a.Expect(hiveMemos, "green|old", "mine|new")
			f.Settle(1)
			a.Expect(hiveMemos, "green|old", "mine|new")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(newOwnHives(t, fleettest.SQLite))
		})
	}
}

func TestOwnColumnsOutlastWhatHappensDuringAReject(t *testing.T) {
	t.Parallel()
	f, a := newOwnHives(t, fleettest.SQLite)
	r := rejectWith(f, "INSERT INTO hive VALUES (7, 'a', 'lane', 'mine', 1, 'my photo')",
		"UPDATE hive SET id = 8 WHERE id = 3")
	wantError(t, client.Uninstall(t.Context(), a.Address, false, client.Options{}), "values of its own", "--force")
	a.Script("UPDATE hive SET photo = 'newer' WHERE id = 3; ALTER TABLE hive RENAME photo TO picture")
	mustRetry(f, r, preferHub)
	f.Settle(1)
	a.Expect("SELECT id, picture FROM hive WHERE id > 2", "7|my photo", "8|newer")
	expectWarning(f, "")
}

func TestOwnColumnsFollowAKeyOfSeveralColumns(t *testing.T) {
	const rules = "tables: {frame: {send: all}}"
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE frame (box TEXT, slot INTEGER, wax TEXT, PRIMARY KEY (box, slot))",
			rules)
		a := f.Add("a")
		a.Script(`ALTER TABLE frame ADD photo TEXT; CREATE INDEX by_photo ON frame (photo);
			CREATE TABLE total AS SELECT 0 AS n;
			CREATE TRIGGER plus AFTER INSERT ON frame BEGIN UPDATE total SET n = n + 1; END;
			CREATE TRIGGER minus AFTER DELETE ON frame BEGIN UPDATE total SET n = n - 1; END;
			INSERT INTO frame VALUES ('top', 1, 'mine', 'my photo')`)
		f.HQ.Write("INSERT INTO frame VALUES ('top', 1, 'theirs')")
		f.Sync()
		f.Cycle()
		slot := rejects.Edit{Target: rejects.Target{Change: 1}, Column: "slot", Value: rejects.Literal{Value: int64(2)}}
		mustRetry(f, f.Expect("a open collision")[0], rejects.Correction{Set: []rejects.Edit{slot}})
		f.Settle(1)
		const frames = "SELECT slot, photo, n FROM frame, total ORDER BY slot"
		a.Expect(frames, "1|NULL|2", "2|my photo|2")

		f.Migrate(`CREATE TABLE next (wax TEXT PRIMARY KEY, box TEXT, slot INTEGER);
			INSERT INTO next SELECT wax, box, slot FROM frame; DROP TABLE frame; ALTER TABLE next RENAME TO frame`,
			rules)
		f.Settle(1)
		a.Expect(frames, "1|NULL|2", "2|my photo|2")
		a.Expect("SELECT tbl_name FROM sqlite_master WHERE name = 'by_photo'", "frame")
	})
}

func TestARebuildWithAnotherTypeAltersNoValue(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	a.Script(rebuildHives("site INTEGER, queen TEXT, jars INTEGER NOT NULL DEFAULT 0, photo",
		"site, queen, jars, 'kept'"))
	f.HQ.Write("UPDATE hive SET site = '007' WHERE id = 1")
	f.Settle(1)
	f.Expect()
	a.Expect("SELECT site, photo FROM hive WHERE id = 1", "007|kept")
	expectWarning(f, "the hub's types")
}

func TestAnUnloggedEditOfARowWhoseNewKeyIsRejected(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	f.HQ.Write("INSERT INTO hive VALUES (8, 'b', 'yard', 'theirs', 0)")
	a.Write("UPDATE hive SET id = 8 WHERE id = 3")
	f.Sync()
	a.Script(sameHives + "; UPDATE hive SET queen = 'unlogged' WHERE id = 8")
	f.Settle(1)
	hivesConverged(f)
}
