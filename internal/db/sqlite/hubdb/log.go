package hubdb

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A table's log has its entries from id 1, in the order written. Row 0 is a
// sentinel, which only someone who wipes the log takes away. Its columns are:
//
//	op      the txfile.Op
//	writer  what satchel_writer held: see encodeWriter
//	mask    for an Update, the changed columns: see encodeChanged;
//	        for an Insert or a Delete, its marks; for the sentinel, see noteKey
//	c1, …   the old values of Captured.Columns
//	o1, …   for a Delete, the old row
const logPrefix = sqlite.HubLogPrefix

// deletesSuffix ends the name of the index of a log's Deletes.
const deletesSuffix = "_deletes"

func logName(id txfile.TableID) string { return sqlite.HubLogName(id) }

func isLog(name string) bool {
	id, found := strings.CutPrefix(name, logPrefix)
	_, err := strconv.ParseUint(id, 10, 32)
	return found && err == nil
}

func logColumn(t *schema.Table, i int) string { return sqlite.HubLogColumn(t.Columns[i].ID) }

// logKey lists the log's columns for a table's key, each as it compares.
func logKey(t *schema.Table) string {
	return strings.Join(mapped(t.Key, func(i int) string {
		return logColumn(t, i) + sqlite.Collate(t.Columns[i].Collation)
	}), ", ")
}

func countSentinel(log string) string { return "SELECT count(*) FROM " + log + " WHERE id = 0" }

// rowOfEntry ends a query for the row, called t, that a log's row called entry is about.
func rowOfEntry(t *schema.Table) string {
	return " FROM " + sqlite.Quote(t.Name) + " AS t WHERE " + sqlite.JoinBalanced(mapped(t.Key, func(i int) string {
		c := &t.Columns[i]
		return "t." + sqlite.Quote(c.Name) + " IS entry." + logColumn(t, i) + sqlite.Collate(c.Collation)
	}), "AND")
}

func (tx *transaction) logs() ([]string, error) {
	names, err := tx.texts("SELECT name FROM sqlite_master WHERE type = 'table'")
	return slices.DeleteFunc(names, func(name string) bool { return !isLog(name) }), err
}

// logColumns returns the set of the names of a log's columns.
func (tx *transaction) logColumns(id txfile.TableID) (map[string]bool, error) {
	names, err := tx.texts("SELECT name FROM pragma_table_info(?, 'main')", logName(id))
	if err != nil {
		return nil, err
	}
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set, nil
}

func (tx *transaction) Attribute(w engine.Writer) error {
	if err := tx.writable(); err != nil {
		return err
	}
	if w.Node == 0 && !tx.attributed {
		return nil
	}
	tx.attributed = true
	_, err := tx.conn.Exec("INSERT OR REPLACE INTO satchel_writer VALUES (1, ?)", encodeWriter(w))
	return err
}

func (tx *transaction) Logged(c engine.Capture) (ids []txfile.TableID, err error) {
	for _, captured := range c.Tables {
		last, err := tx.lastEntry(captured.Table.ID)
		if err != nil {
			return nil, err
		}
		if last > 0 {
			ids = append(ids, captured.Table.ID)
		}
	}
	return ids, nil
}

func (tx *transaction) WithDeletes(tables []txfile.TableID) (ids []txfile.TableID, err error) {
	if err := tx.usable(); err != nil {
		return nil, err
	}
	for _, id := range tables {
		found, err := tx.conn.Int("SELECT 1 FROM " + logName(id) + " WHERE " + isDelete + " LIMIT 1")
		if err != nil {
			return nil, err
		}
		if found != 0 {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// isDelete is the condition of the index of a log's Deletes. A query must spell it so to use that.
var isDelete = "op = " + opCode(txfile.Delete)

func (tx *transaction) lastEntry(id txfile.TableID) (int64, error) {
	if err := tx.usable(); err != nil {
		return 0, err
	}
	return tx.lastRow(logName(id))
}

func (tx *transaction) lastRow(log string) (int64, error) {
	return tx.conn.Int("SELECT max(id) FROM " + log)
}

func (tx *transaction) Consume(c engine.Captured) error {
	last, err := tx.lastEntry(c.Table.ID)
	if err != nil {
		return err
	}
	if last > 0 {
		log := logName(c.Table.ID)
		tx.atCommit[dropKeyIndex(log)] = nil
		tx.atCommit["DELETE FROM "+log+" WHERE id BETWEEN 1 AND ?"] = []any{last}
		tx.atCommit[forgetKey(log)] = nil
	}
	return nil
}

// Touched takes from each count only what it saw, so that a change committed
// after the snapshot is still there for the next call.
func (tx *transaction) Touched(peek bool) (names []string, err error) {
	err = tx.Query("SELECT id, name, changes FROM satchel_watched WHERE changes > 0", func(row []any) error {
		names = append(names, fmt.Sprint(row[1]))
		if seen, _ := row[2].(int64); !peek {
			subtract := fmt.Sprint("UPDATE satchel_watched SET changes = max(changes - ?, 0) WHERE id = ", row[0])
			tx.atCommit[subtract] = []any{seen}
		}
		return nil
	})
	return names, err
}
