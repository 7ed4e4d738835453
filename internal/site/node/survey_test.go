package node_test

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/txfile"
)

// stockSchema has 1,500 rows with integer keys, and as many with keys of two columns, and no rowid.
const stockSchema = `
CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE bin (aisle TEXT COLLATE NOCASE, shelf INTEGER, held INTEGER, PRIMARY KEY (aisle, shelf)) WITHOUT ROWID;
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500)
  INSERT INTO item SELECT i, 'old' FROM n;
INSERT INTO bin SELECT iif(id % 2, 'B', 'a'), id, 0 FROM item`

const stockRules = "tables:\n  item: {send: all}\n  bin: {send: all}\n"

// countingDB counts the application's rows that a node reads or writes within a transaction.
type countingDB struct {
	store.DB
	rows int
}

func (d *countingDB) count() {
	if d.InTransaction() {
		d.rows++
	}
}

func (d *countingDB) Select(s engine.Selection, each engine.Each) error {
	return d.DB.Select(s, func(row []any) error {
		d.count()
		return each(row)
	})
}

func (d *countingDB) Write(w engine.Write) error {
	d.count()
	return d.DB.Write(w)
}

func (d *countingDB) ScratchChecksums() store.Checksums {
	return countingChecksums{d.DB.ScratchChecksums(), d}
}

type countingChecksums struct {
	store.Checksums
	db *countingDB
}

func (c countingChecksums) counting(each func(txfile.Change) error) func(txfile.Change) error {
	return func(row txfile.Change) error {
		c.db.count()
		return each(row)
	}
}

func (c countingChecksums) Scan(t *schema.Table, each func(txfile.Change) error) error {
	return c.Checksums.Scan(t, c.counting(each))
}

func (c countingChecksums) ScanSome(t *schema.Table, keys [][]any, each func(txfile.Change) error) error {
	return c.Checksums.ScanSome(t, keys, c.counting(each))
}

// newStock returns a fleet with the node a, which has synced.
func newStock(t *testing.T) *fleettest.Fleet {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, stockSchema, stockRules)
	f.Add("a")
	f.Sync()
	return f
}

// fetchRefresh has the hub refresh the node a, and leaves the hub's files in the node's inbox.
func fetchRefresh(f *fleettest.Fleet) {
	f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a"))
	f.Cycle()
	fetch(f)
}

func fetch(f *fleettest.Fleet) {
	box, err := mailbox.Folder(f.Mailbox())
	f.Must(err)
	n := f.Open("a")
	defer n.Close()
	_, err = n.Comms(f.T.Context(), comms.ViaMailbox(box), nil)
	f.Must(err)
}

// postComms runs post-comms at the node a, and returns how many rows that dealt with under the lock.
// It calls meanwhile after each read of the survey, with the number of that read.
func postComms(f *fleettest.Fleet, meanwhile func(read int)) (rowsUnderLock int) {
	n := f.Open("a")
	defer n.Close()
	counter := &countingDB{}
	n.WrapDB(func(db store.DB) store.DB {
		counter.DB = db
		return counter
	})
	reads := 0
	_, err := n.PostComms(fault.With(f.T.Context(), func(point string) error {
		if point == "node survey:after" {
			reads++
			meanwhile(reads)
		}
		return nil
	}))
	f.Must(err)
	if reads == 0 {
		f.T.Fatal("there was no survey")
	}
	return counter.rows
}

func expectSameStock(f *fleettest.Fleet) {
	f.T.Helper()
	f.Same("a", "item", "SELECT * FROM item")
	f.Same("a", "bin", "SELECT * FROM bin")
}

// writeUnlogged runs a statement on a table past capture, and leaves no sign of that.
func writeUnlogged(db *fleettest.DB, table, statement string) {
	triggers := " FROM sqlite_master WHERE type = 'trigger' AND tbl_name = '" + table + "'"
	db.Write(
		db.Text("SELECT group_concat('DROP TRIGGER ' || name, ';')"+triggers),
		statement,
		db.Text("SELECT group_concat(sql, ';')"+triggers),
		"PRAGMA schema_version = "+db.Text("PRAGMA schema_version"),
	)
}

func TestRefreshOfEqualRowsTouchesNoneUnderTheLock(t *testing.T) {
	f := newStock(t)
	fetchRefresh(f)
	if rows := postComms(f, func(int) {}); rows != 0 {
		t.Errorf("%d rows under the lock, want none", rows)
	}
	expectSameStock(f)
}

func TestApplicationWritesDuringASurvey(t *testing.T) {
	for _, journal := range []string{"WAL", "DELETE"} {
		t.Run(journal, func(t *testing.T) {
			f := newStock(t)
			a := f.Node("a")
			f.HQ.Write("UPDATE item SET name = 'hub' WHERE id IN (1, 1400)", "DELETE FROM bin WHERE shelf = 1499")
			fetchRefresh(f)
			a.Script("PRAGMA journal_mode = " + journal)
			rows := postComms(f, func(read int) {
				// Some of these rows have been read already, and some have not.
				a.Write(fmt.Sprintf("UPDATE item SET name = 'node' WHERE id IN (10 + %d, 1300 + %[1]d)", read),
					fmt.Sprintf("DELETE FROM bin WHERE shelf IN (10 + %d, 1300 + %[1]d)", read),
					fmt.Sprintf("INSERT INTO bin VALUES ('c', %d, 1)", read))
			})
			if rows > 300 {
				t.Errorf("%d rows under the lock, for 30 changes at the node and 3 at the hub", rows)
			}
			f.Settle(3)
			expectSameStock(f)
			f.HQ.Expect("SELECT name, count(*) FROM item GROUP BY 1", "hub|2", "node|12", "old|1486")
			f.HQ.Expect("SELECT held, count(*) FROM bin GROUP BY 1", "0|1487", "1|6")
		})
	}
}

// The hub's values must come to lie beneath pending work, even if that has the same values.
func TestSurveyLooksBeneathPendingWork(t *testing.T) {
	f := newStock(t)
	alike := []string{
		"UPDATE item SET name = 'both' WHERE id = 1",
		"DELETE FROM bin WHERE shelf = 1",
		"INSERT INTO bin VALUES ('c', 1, 1)",
	}
	f.HQ.Write(alike...)
	fetchRefresh(f)
	f.Node("a").Write(alike...)
	postComms(f, func(int) {})
	f.Settle(3)
	expectSameStock(f)
}

func TestSurveyFollowsEarlierCycles(t *testing.T) {
	f := newStock(t)
	f.HQ.Write("UPDATE item SET name = 'between' WHERE id = 1", "DELETE FROM item WHERE id = 2",
		"INSERT INTO bin VALUES ('c', 1, 1)")
	f.Cycle()
	fetch(f)
	f.HQ.Write("UPDATE item SET name = 'old' WHERE id = 1", "INSERT INTO item VALUES (2, 'old')",
		"DELETE FROM bin WHERE aisle = 'c'")
	fetchRefresh(f)
	if rows := postComms(f, func(int) {}); rows > 30 {
		t.Errorf("%d rows under the lock, for 6 changes", rows)
	}
	expectSameStock(f)
}

func TestRefreshKeepsUnloggedWritesAroundASurvey(t *testing.T) {
	tests := []struct {
		name, table, statement string
		// after is the read of the survey that the write follows, or 0 if it comes before the survey.
		after int
	}{
		{"an update before", "item", "UPDATE item SET name = 'unlogged' WHERE id = 2", 0},
		{"an insert before", "bin", "INSERT INTO bin VALUES ('B', 1401.5, 1)", 0},
		{"a delete before", "bin", "DELETE FROM bin WHERE shelf = 1401", 0},
		{"an update of a row that the hub has changed", "item", "UPDATE item SET name = 'unlogged' WHERE id = 1", 6},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := newStock(t)
			f.HQ.Write("UPDATE item SET name = 'hub' WHERE id = 1")
			fetchRefresh(f)
			write := func(read int) {
				if read == test.after {
					writeUnlogged(f.Node("a"), test.table, test.statement)
				}
			}
			write(0)
			postComms(f, write)
			f.Settle(3)
			expectSameStock(f)
			if open := f.Rejects(); len(open) != 1 {
				t.Errorf("the hub has the rejects %v, want one for the unlogged write", open)
			}
		})
	}
}
