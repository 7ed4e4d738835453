package nodedb

import (
	"errors"
	"testing"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

func TestLapses(t *testing.T) {
	for _, c := range []struct {
		sql    string
		lapsed bool
	}{
		{"DROP TRIGGER satchel_log_1_update", true},
		{"DROP TRIGGER satchel_log_request", true},
		{
			"DROP TRIGGER satchel_log_1_delete; " +
				"CREATE TRIGGER satchel_log_1_delete AFTER DELETE ON p BEGIN SELECT 1; END",
			true,
		},
		{"CREATE UNIQUE INDEX own ON p (x)", true},
		{"CREATE TRIGGER own AFTER UPDATE ON p BEGIN SELECT RAISE(IGNORE); END", true},
		{"CREATE TRIGGER own AFTER DELETE ON p BEGIN UPDATE OR FAIL p SET name = 'a'; END", true},
		{"CREATE TABLE n (id INTEGER PRIMARY KEY, name, x); DROP TABLE p; ALTER TABLE n RENAME TO p", true},
		{"DELETE FROM satchel_log", true},
		{"DROP TABLE satchel_log", true},
		{"DELETE FROM satchel_changes WHERE id = (SELECT max(id) FROM satchel_changes)", true},
		{"CREATE TRIGGER own AFTER UPDATE ON p BEGIN SELECT RAISE(ABORT, 'no') WHERE 0; END", false},
		{"CREATE TRIGGER own BEFORE DELETE ON p BEGIN SELECT RAISE(IGNORE); END", false},
		{"ALTER TABLE p ADD COLUMN own; CREATE INDEX own ON p (own); CREATE TABLE mine (a)", false},
		{"DROP VIEW satchel_next_id; DROP VIEW satchel_begin", false},
		{"VACUUM", false},
	} {
		t.Run(c.sql, func(t *testing.T) {
			n := newTestNode(t, people)
			n.seed(twoPeople)
			n.write(c.sql)
			equal(t, n.lapsed(), c.lapsed)
			n.cut()
			n.installCapture()
			equal(t, n.lapsed(), false)
			n.seed("SELECT * FROM satchel_next_id; REPLACE INTO p (id, name, x) VALUES (1, 'ann', 1)")
			n.write("INSERT INTO satchel_begin VALUES (NULL); UPDATE p SET x = 5 WHERE id = 1")
			equal(t, n.cutAndFormat(), []string{"~p 1 x=1>5"})
		})
	}
}

func TestOwnUniqueIndex(t *testing.T) {
	n := newTestNode(t, people)
	n.seed(twoPeople + "; ALTER TABLE p ADD COLUMN own; UPDATE p SET own = id; CREATE UNIQUE INDEX own ON p (own)")
	n.installCapture()
	n.write("UPDATE OR REPLACE p SET own = 1 WHERE id = 2; DROP INDEX own")
	equal(t, n.lapsed(), false)
	equal(t, n.cutAndFormat(), []string{"-p 1 name=ann x=1"})
}

func TestCaptureBecomesNewest(t *testing.T) {
	n := newTestNode(t, people)
	n.write("CREATE TRIGGER own AFTER INSERT ON p BEGIN SELECT RAISE(IGNORE); END")
	n.installCapture()
	n.write("INSERT INTO p (id) VALUES (1)")
	equal(t, n.lapsed(), false)
	equal(t, n.cutAndFormat(), []string{"+p 1 name=NULL x=NULL"})
}

func TestNothingIsWrittenWhenAllIsWell(t *testing.T) {
	n := newTestNode(t, people)
	n.seed(twoPeople + "; CREATE TABLE mine (a)")
	before := rows(t, n.app, "PRAGMA data_version")
	n.lapsed()
	n.cut()
	n.installCapture()
	n.expect("PRAGMA data_version", before...)
}

func TestSchemaErrorsNameWhatHasChanged(t *testing.T) {
	for sql, names := range map[string]string{
		"DROP TABLE c":                                              "table c",
		"ALTER TABLE c RENAME TO d":                                 "table c",
		"ALTER TABLE p RENAME COLUMN x TO y":                        "p.x",
		"DROP TABLE c; CREATE TABLE c (id, p, PRIMARY KEY (id, p))": "PRIMARY KEY (id)",
	} {
		n := newTestNode(t, people)
		n.write(sql)
		_, err := n.CheckCapture(n.s)
		wantSchemaError(t, err, names)
	}
}

func TestDamagedTransactionsGiveNothing(t *testing.T) {
	const work = `INSERT INTO satchel_begin VALUES ('a'); INSERT INTO t VALUES (1), (2);
		INSERT INTO satchel_begin VALUES ('b'); INSERT INTO t VALUES (3), (4);
		INSERT INTO satchel_begin VALUES ('c'); INSERT INTO t VALUES (5), (6);`
	for _, c := range []struct{ beforeCut, afterCut, whole string }{
		{beforeCut: "DELETE FROM satchel_log WHERE v0 = 3", whole: "ac"},
		{beforeCut: "DELETE FROM satchel_log WHERE v0 = 4", whole: "ac"},
		{beforeCut: "DELETE FROM satchel_log WHERE id <= 2", whole: "bc"},
		{beforeCut: "UPDATE satchel_log SET what = 'junk' WHERE v0 = 6", whole: "ab"},
		{beforeCut: "UPDATE satchel_log SET what = -3 WHERE v0 = 6", whole: "ab"},
		{
			beforeCut: "DELETE FROM satchel_log; INSERT INTO satchel_begin VALUES ('d'); INSERT INTO t VALUES (7)",
			whole:     "d",
		},
		{afterCut: "DELETE FROM satchel_changes WHERE id = (2 << 32) + 2", whole: "ac"},
	} {
		n := newTestNode(t, "CREATE TABLE t (k INTEGER PRIMARY KEY)")
		n.write(work + c.beforeCut)
		n.cut()
		n.write(c.afterCut + ";SELECT 1")
		for _, lapsed := range []bool{true, false} {
			equal(t, n.lapsed(), lapsed)
			txs, err := n.Txs(0)
			check(t, err)
			whole := ""
			for _, tx := range txs {
				given := 0
				err := n.Changes(tx, false, func(txfile.Change) error {
					given++
					return nil
				})
				if err == nil {
					whole += tx.Label
				} else if !errors.Is(err, store.ErrLogDamaged) || given > 0 {
					t.Fatal(c, err, given)
				}
			}
			equal(t, whole, c.whole)
			n.installCapture()
		}
		n.write("INSERT INTO t VALUES (9)")
		equal(t, n.cutAndFormat(), []string{"+t 9"})
	}
}
