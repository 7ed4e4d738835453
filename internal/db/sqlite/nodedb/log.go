package nodedb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A row of satchel_log has:
//
//	id      its place in the log. Row 0 is a sentinel, without which the log has been wiped.
//	        During and after a staged cut it has values: see cutBasis and lastCutRow
//	what    the code of its logLayout plus its logKind
//	tag     its statement's time in milliseconds, above 32 random bits
//	total   the writer's total_changes(), or the mark of its commit: see MarkCommits and loggedTotal
//	v0, …   the slots, which hold values
//
// The table has no constraint, so no conflict clause can affect a write to it.
const (
	// logColumns counts the columns before the slots.
	logColumns = 4
	// maxSlots is half of what SQLite's limit of columns leaves, since an update
	// logs its slots twice: old, then new.
	maxSlots = (2000 - logColumns) / 2
)

// logKind says what a row of the log records.
type logKind int64

const (
	// began is an insert into satchel_begin, by which the application starts a transaction.
	began logKind = iota
	inserted
	updated
	deleted
	// A note is a copy of a row that stood in the way of an insert or an update. OR REPLACE would
	// delete that row without firing a trigger.
	notedByInsert
	notedByUpdate
	// An eviction is the note of a row that really was deleted. No trigger logs one: see resolveNotes.
	evictedByInsert
	evictedByUpdate
	kindCount

	// signalled is began with the code of a table. See capture_signals.go.
	signalled = began
)

// slotList names the first n slots, each after a comma.
func slotList(n int) string {
	var list strings.Builder
	for i := range n {
		fmt.Fprintf(&list, ", v%d", i)
	}
	return list.String()
}

// logWidth returns the log's number of slots, or less than 0 if the log has been dropped.
func (d *DB) logWidth() (int, error) {
	columns, err := d.conn.Int("SELECT count(*) FROM pragma_table_info('satchel_log', 'main')")
	return int(columns) - logColumns, err
}

// prepareLog creates or widens the log, so that it has at least that many slots.
func (d *DB) prepareLog(slots int) error {
	width, err := d.logWidth()
	if err != nil {
		return err
	}
	if width >= slots {
		return nil
	}
	create := "CREATE TABLE satchel_log (id INTEGER PRIMARY KEY, what, tag, total" + slotList(slots) + ");"
	if width < 0 {
		return d.conn.Script(create + restoreSentinel)
	}
	const moveAside = "CREATE TABLE satchel_aside AS SELECT * FROM satchel_log; DROP TABLE satchel_log;"
	moveBack := "INSERT INTO satchel_log (id, what, tag, total" + slotList(width) + ") SELECT * FROM satchel_aside; " +
		"DROP TABLE satchel_aside"
	return d.conn.Script(moveAside + create + moveBack)
}

const restoreSentinel = "INSERT OR IGNORE INTO satchel_log (id) VALUES (0)"

// isLogIntact reports whether the log has its sentinel, and no holes among the rows that are not cut yet.
func (d *DB) isLogIntact() (bool, error) {
	// Counting all rows is much faster than counting some.
	intact, err := d.conn.Int(`SELECT (SELECT min(id) FROM satchel_log) = 0 AND (SELECT max(id) FROM satchel_log) =
		CASE cut WHEN 0 THEN (SELECT count(*) FROM satchel_log) - 1
		ELSE cut + (SELECT count(*) FROM satchel_log WHERE id > cut) END
		FROM (SELECT ` + lastCutRow + " AS cut)")
	return intact == 1, err
}

// hasLogRows reports whether the log has any row but its sentinel.
func (d *DB) hasLogRows() (bool, error) {
	_, hasLog, err := d.lookup("table", "satchel_log")
	if err != nil {
		return false, err
	}
	if !hasLog {
		return false, nil
	}
	found, err := d.conn.Int("SELECT EXISTS (SELECT 1 FROM satchel_log WHERE id > 0)")
	return found == 1, err
}

// End returns the last row of the log.
func (d *DB) End() (store.LogEnd, error) {
	_, hasLog, err := d.lookup("table", "satchel_log")
	if err != nil {
		return store.LogEnd{}, err
	}
	if !hasLog {
		return store.LogEnd{}, nil
	}
	const sql = "SELECT " + lastTxSQL + ", id, tag, id <= " + lastCutRow + " FROM satchel_log ORDER BY id DESC LIMIT 1"
	row, err := d.conn.Row(sql)
	if err != nil {
		return store.LogEnd{}, err
	}
	if row == nil {
		return store.LogEnd{}, nil
	}
	tx := txfile.TxNumber(integer(row[0]))
	if allCut := integer(row[3]) == 1; allCut {
		return store.LogEnd{Tx: tx}, nil
	}
	return store.LogEnd{Tx: tx, Row: integer(row[1]), Tag: integer(row[2])}, nil
}
