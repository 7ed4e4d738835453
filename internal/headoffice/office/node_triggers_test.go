package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestNoTriggerStopsTheNodesOwnWork(t *testing.T) {
	// Each lets the application's work pass, and would stop its taking back, its redoing or its return.
	guards := func(raise string) string {
		return strings.ReplaceAll(`
			CREATE TRIGGER kept BEFORE DELETE ON hive BEGIN INSERT INTO audit VALUES (old.id); SELECT $raise; END;
			CREATE TRIGGER stepwise BEFORE UPDATE OF jars ON hive WHEN new.jars <> old.jars + 1 -- one at a time
			BEGIN INSERT INTO audit VALUES (old.id); SELECT $raise; END;
			CREATE TRIGGER starts_empty BEFORE INSERT ON hive
			BEGIN SELECT CASE WHEN new.jars > 0 THEN $raise END; END`, "$raise", raise)
	}
	for name, triggers := range map[string]string{
		"abort": guards("RAISE(ABORT, 'no')"), "fail": guards("RAISE(FAIL, 'no')"),
		"ignore": guards("RAISE(IGNORE)"), "rollback": guards("RAISE(ROLLBACK, 'no')"),
		"unique audit": `CREATE UNIQUE INDEX once ON audit (id);
			CREATE TRIGGER first AFTER INSERT ON hive BEGIN INSERT INTO audit VALUES (new.id); END`,
		"guarded audit": `CREATE TRIGGER sealed BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'no'); END;
			CREATE TRIGGER first AFTER INSERT ON hive BEGIN INSERT INTO audit VALUES (new.id); END;
			CREATE TRIGGER last AFTER DELETE ON hive BEGIN DELETE FROM audit WHERE id = old.id; END`,
		"writes a sent table": `CREATE TRIGGER visited AFTER INSERT ON hive
			BEGIN INSERT INTO visit VALUES (new.id, new.id, 'auto'); END;
			CREATE TRIGGER wipes AFTER DELETE ON hive BEGIN DELETE FROM visit; END`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, a := newHives(t, fleettest.SQLite)
			a.Script(`CREATE TABLE audit (id); CREATE TABLE total AS SELECT sum(jars) AS jars FROM hive;
				CREATE TRIGGER plus AFTER INSERT ON hive BEGIN UPDATE total SET jars = jars + new.jars; END;
				CREATE TRIGGER minus AFTER DELETE ON hive BEGIN UPDATE total SET jars = jars - old.jars; END;
				CREATE TRIGGER both AFTER UPDATE ON hive BEGIN UPDATE total SET jars = jars + new.jars - old.jars;
				END;` + triggers)
			const definitions = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND name NOT LIKE 'satchel%' " +
				"ORDER BY name"
			before := a.Lines(definitions)
			const step = "UPDATE hive SET jars = jars + 1 WHERE id IN (1, 7)"
			a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'mine', 0)", step, step)
			for range 2 {
				redoAtNode(f)
				a.Expect("SELECT jars FROM hive WHERE id IN (1, 7) UNION ALL SELECT jars FROM total", "12", "2", "64")
			}
			f.Settle(1)
			f.Expect()
			hivesConverged(f)
			a.Expect("SELECT jars FROM total", "64")
			a.Expect(definitions, before...)
		})
	}
}

func TestATriggerThatRollsBackFromAnotherTableStopsNoSync(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	a.Script(`CREATE TABLE audit (id UNIQUE ON CONFLICT ROLLBACK);
		CREATE TRIGGER first AFTER INSERT ON hive BEGIN INSERT INTO audit VALUES (new.id); END`)
	a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'mine', 0)")
	redoAtNode(f)
	f.Settle(1)
	f.Expect()
	hivesConverged(f)

	// A row of the hub's is refused as by any guard, and the rest of its cycle with it.
	a.Write("INSERT INTO audit VALUES (8)")
	f.HQ.Write("INSERT INTO hive VALUES (8, 'a', 'yard', 'theirs', 0), (9, 'a', 'yard', 'theirs', 0)")
	f.Settle(2)
	f.Expect("a open constraint")
	a.Expect("SELECT count(*) FROM hive WHERE queen = 'theirs'", "0")
}

func TestATriggerThatCannotRunIsSkippedAndNamed(t *testing.T) {
	for lack, statement := range map[string]string{
		"slugify": "SELECT slugify(new.site)", "gone": "INSERT INTO gone VALUES (1)",
	} {
		t.Run(lack, func(t *testing.T) {
			t.Parallel()
			f, a := newHives(t, fleettest.SQLite)
			a.Write("UPDATE hive SET site = 'mine' WHERE id = 1")
			a.Script(`CREATE TABLE audit (id); CREATE TRIGGER broken AFTER UPDATE ON hive BEGIN ` + statement + `; END;
				CREATE TRIGGER sound AFTER UPDATE ON hive WHEN new.id = 2 BEGIN INSERT INTO audit VALUES (new.id); END`)
			f.HQ.Write("UPDATE hive SET site = 'theirs' WHERE id = 2")
			f.Settle(1)
			f.Expect()
			hivesConverged(f)
			a.Expect("SELECT id FROM audit UNION ALL SELECT name FROM sqlite_master WHERE name = 'broken'",
				"2", "broken")
			warnings := fmt.Sprint(f.Warnings())
			if !strings.Contains(warnings, "trigger broken") || !strings.Contains(warnings, lack) {
				t.Errorf("the warnings are %s", warnings)
			}
		})
	}
}

func TestNoTriggerOnSatchelsTablesStopsASync(t *testing.T) {
	for _, statement := range []string{
		"SELECT RAISE(ABORT, 'no')", "SELECT RAISE(ROLLBACK, 'no')", "SELECT ring_bell()", "DELETE FROM visit",
		"INSERT OR ROLLBACK INTO hive (id, jars) VALUES (9, NULL); INSERT OR ROLLBACK INTO seen VALUES (NULL)",
	} {
		t.Run(statement, func(t *testing.T) {
			t.Parallel()
			f, a := newHives(t, fleettest.SQLite)
			a.Script("CREATE TABLE seen (id NOT NULL);" +
				"CREATE TRIGGER told BEFORE INSERT ON satchel_rejects BEGIN " + statement + "; END")
			a.Write("UPDATE hive SET site = 'mine' WHERE id = 1")
			f.HQ.Write("UPDATE hive SET site = 'theirs' WHERE id = 1")
			f.Settle(1)
			a.Expect("SELECT state FROM satchel_rejects", "open")
			hivesConverged(f)
		})
	}
}

func TestAGuardOnAnOwnRowThatMustMoveStopsNoSync(t *testing.T) {
	t.Parallel()
	f, a := newOwnHives(t, fleettest.SQLite)
	a.Write("INSERT INTO memo VALUES (2, 'sealed')", "UPDATE hive SET id = 8 WHERE id = 2")
	a.Script("CREATE TRIGGER sealed BEFORE UPDATE ON memo BEGIN SELECT RAISE(ROLLBACK, 'no'); END")
	f.Settle(1)
	f.Expect()
	hivesConverged(f)
	a.Expect("SELECT photo, text FROM hive JOIN memo ON hive_id = id", "photo 2|sealed")
}
