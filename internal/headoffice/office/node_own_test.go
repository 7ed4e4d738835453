package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// newOwnHives gives the node a column of its own, a table whose rows stay when their
// hive goes, and one that its triggers fill and empty.
func newOwnHives(t *testing.T, engine fleettest.Engine) (*fleettest.Fleet, *fleettest.DB) {
	f, a := newHives(t, engine)
	a.Script(`ALTER TABLE hive ADD COLUMN photo TEXT; UPDATE hive SET photo = 'photo ' || id;
		CREATE TABLE memo (hive_id INTEGER REFERENCES hive (id)
			ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED, text TEXT);
		CREATE TABLE card (id INTEGER PRIMARY KEY, hive_id INTEGER REFERENCES hive (id) ON UPDATE CASCADE, text TEXT);
		CREATE TRIGGER new_card AFTER INSERT ON hive BEGIN INSERT INTO card (hive_id, text) VALUES (new.id, 'blank');
		END;
		CREATE TRIGGER old_card BEFORE DELETE ON hive BEGIN DELETE FROM card WHERE hive_id = old.id; END`)
	f.Sync()
	return f, a
}

func addOwnHive(a *fleettest.DB, id string, more ...string) {
	a.Write(append(more, "INSERT INTO hive VALUES ("+id+", 'a', 'lane', 'mine', 1, 'my photo')",
		"INSERT INTO memo VALUES ("+id+", 'my memo')", "UPDATE card SET text = 'my card' WHERE hive_id = "+id)...)
}

// expectOwnHive fails unless all that addOwnHive attached is with its row, and no other.
func expectOwnHive(a *fleettest.DB) {
	a.Expect(`SELECT queen, photo, memo.text, card.text FROM hive LEFT JOIN memo ON memo.hive_id = hive.id
		LEFT JOIN card ON card.hive_id = hive.id
		WHERE queen = 'mine' OR photo = 'my photo' OR memo.text NOT NULL OR card.text <> 'blank'`,
		"mine|my photo|my memo|my card")
	a.Expect("SELECT count(*) FROM satchel_own", "0")
}

// redoAtNode has node a take back and redo its pending work.
func redoAtNode(f *fleettest.Fleet) {
	f.HQ.Write("UPDATE visit SET note = note || '.'")
	_, err := f.Hub.Cycle(f.T.Context(), office.CycleOptions{Only: office.Distribute})
	f.Must(err)
	f.Sync()
}

func TestWhatANodeAttachesStaysWithItsRow(t *testing.T) {
	for name, story := range map[string]func(*fleettest.Fleet, *fleettest.DB){
		"redone, accepted and refreshed": func(f *fleettest.Fleet, a *fleettest.DB) {
			addOwnHive(a, "7")
			redoAtNode(f)
			expectOwnHive(a)
			redoAtNode(f)
			f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a"))
		},
		"rejected and applied": func(f *fleettest.Fleet, a *fleettest.DB) {
			f.HQ.Write("UPDATE hive SET site = 'theirs' WHERE id = 1")
			addOwnHive(a, "7", "UPDATE hive SET site = 'clash' WHERE id = 1")
			f.Settle(2)
			mustRetry(f, f.Expect("a open conflict")[0], preferHub)
		},
		"renumbered": func(f *fleettest.Fleet, a *fleettest.DB) {
			addOwnHive(a, "7")
			f.HQ.Write("INSERT INTO hive VALUES (7, 'a', 'yard', 'a stranger', 0)")
			redoAtNode(f)
			f.Settle(1)
			a.Expect("SELECT queen, photo FROM hive WHERE id = 7", "a stranger|NULL")
			mustRetry(f, f.Expect("a open collision")[0], withNewKeys)
		},
		"renumbered after it followed an earlier row with its key": func(f *fleettest.Fleet, a *fleettest.DB) {
			f.HQ.Write("INSERT INTO hive VALUES (7, 'a', 'yard', 'a stranger', 0)")
			a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'first', 1, NULL)")
			f.Sync()
			a.Write("DELETE FROM hive WHERE id = 7")
			addOwnHive(a, "7", "UPDATE hive SET site = 'clash' WHERE id = 1")
			f.HQ.Write("UPDATE hive SET site = 'theirs' WHERE id = 1")
			f.Cycle()
			mustRetry(f, f.Expect("a open collision")[0], withNewKeys)
			f.HQ.Write("INSERT INTO visit SELECT 30, 1, CAST(id AS TEXT) FROM hive WHERE queen = 'first'")
			f.Settle(2)
			f.HQ.Write(`INSERT INTO hive SELECT CAST(note AS BIGINT), 'a', 'yard', 'another stranger', 0
				FROM visit WHERE id = 30`)
			mustRetry(f, f.Expect("a open conflict")[0], rejects.Correction{Prefer: rejects.PreferHub, Renumber: true})
		},
		"given another key": func(f *fleettest.Fleet, a *fleettest.DB) {
			addOwnHive(a, "7")
			f.Settle(1)
			a.Write("UPDATE hive SET id = 8 WHERE id = 7")
			redoAtNode(f)
			expectOwnHive(a)
		},
		"given another key at the hub before it returns": func(f *fleettest.Fleet, a *fleettest.DB) {
			addOwnHive(a, "7")
			f.Sync()
			_, err := f.Hub.Cycle(f.T.Context(), office.CycleOptions{Only: office.Apply})
			f.Must(err)
			f.HQ.Write("UPDATE hive SET id = 8 WHERE id = 7")
			f.Cycle()
		},
		"its new key rejected": func(f *fleettest.Fleet, a *fleettest.DB) {
			addOwnHive(a, "7")
			f.Settle(1)
			a.Write("UPDATE hive SET id = 8 WHERE id = 7")
			f.HQ.Write("INSERT INTO hive VALUES (8, 'a', 'yard', 'a stranger', 0)")
			f.Settle(1)
			discarded(f, f.Expect("a open collision")[0].ID, "1 discarded")
		},
		"deleted and saved again": func(f *fleettest.Fleet, a *fleettest.DB) {
			addOwnHive(a, "2", "DELETE FROM hive WHERE id = 2")
			redoAtNode(f)
			expectOwnHive(a)
		},
		"saved again before its insert is accepted": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'first', 1, NULL)")
			f.Sync()
			f.Cycle()
			addOwnHive(a, "7", "DELETE FROM hive WHERE id = 7")
			n := f.Open("a")
			defer n.Close()
			sendOnly(f, n)
			f.Cycle()
		},
		"its key computed again": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Write("DELETE FROM hive WHERE id = 3",
				"INSERT INTO hive SELECT max(id) + 1, 'a', 'lane', 'mine', 1, 'my photo' FROM hive",
				"INSERT INTO memo VALUES (3, 'my memo')", "UPDATE card SET text = 'my card' WHERE hive_id = 3")
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f, a := newOwnHives(t, engine)
				story(f, a)
				f.Settle(1)
				f.Expect()
				expectOwnHive(a)
				hivesConverged(f)
			})
		})
	}
}

func TestARejectedDeleteBringsBackTheNodesOwnColumns(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newOwnHives(t, engine)
		a.Write("DELETE FROM hive WHERE id = 2")
		redoAtNode(f)
		f.HQ.Write("UPDATE hive SET queen = 'unseen' WHERE id = 2")
		f.Settle(1)
		f.Expect("a open conflict")
		a.Expect("SELECT queen, photo FROM hive WHERE id = 2", "unseen|photo 2")
		a.Script("ALTER TABLE hive DROP COLUMN photo; DELETE FROM hive WHERE id = 3")
		f.Settle(1)
		hivesConverged(f)
	})
}

func TestADiscardedRowLeavesACopyOfItsOwnColumns(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newOwnHives(t, engine)
		addOwnHive(a, "7")
		f.HQ.Write("INSERT INTO hive VALUES (7, 'a', 'yard', 'a stranger', 0)")
		f.Settle(1)
		discarded(f, f.Expect("a open collision")[0].ID, "1 discarded")
		f.Settle(1)
		a.Expect("SELECT photo FROM hive WHERE id = 7", "NULL")
		a.Expect("SELECT name, col, value FROM satchel_overwritten WHERE value LIKE 'my %'",
			"hive|photo|my photo", "card|text|my card")
	})
}

func TestNothingOfTheNodesLandsOnARowThatTookTheKey(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newOwnHives(t, engine)
		a.Write("UPDATE hive SET site = 'late' WHERE id = 3")
		a.Write("INSERT INTO visit VALUES (30, 3, 'late')")
		f.HQ.Write("DELETE FROM hive WHERE id = 3", "UPDATE hive SET keeper = 'b' WHERE id = 2")
		f.Cycle()
		f.HQ.Write("INSERT INTO hive VALUES (3, 'a', 'yard', 'a stranger', 0)",
			"UPDATE hive SET keeper = 'a' WHERE id = 2")
		for range 2 {
			redoAtNode(f)
			a.Expect("SELECT id, site, photo FROM hive WHERE id > 1", "2|meadow|photo 2", "3|yard|NULL")
			a.Expect("SELECT id FROM visit", "1")
		}
		f.Settle(1)
		f.Expect("a open conflict", "a open conflict")
		hivesConverged(f)
	})
}
