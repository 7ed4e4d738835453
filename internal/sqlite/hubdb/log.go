package hubdb

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/txfile"
)

// A table's log has its entries from id 1, in the order written. Row 0 is a
// sentinel, which only someone who wipes the log takes away.
const logPrefix = "satchel_log_"

func logName(id txfile.TableID) string { return fmt.Sprint(logPrefix, id) }

func isLog(name string) bool {
	id, found := strings.CutPrefix(name, logPrefix)
	_, err := strconv.ParseUint(id, 10, 32)
	return found && err == nil
}

// logColumn names a column by its id, so that a rename leaves the log alone.
func logColumn(t *schema.Table, i int) string { return fmt.Sprint("c", t.Columns[i].ID) }

func countSentinel(log string) string { return "SELECT count(*) FROM " + log + " WHERE id = 0" }

// rowOfEntry ends a query for the row, called t, that a log's row called entry is about.
func rowOfEntry(t *schema.Table) string {
	return " FROM " + sqlite.Quote(t.Name) + " AS t WHERE " + sqlite.Balanced(mapped(t.Key, func(i int) string {
		return "t." + sqlite.Quote(t.Columns[i].Name) + " IS entry." + logColumn(t, i) + sqlite.Collate(t.Columns[i].Collation)
	}), "AND")
}

func (tx *transaction) logs() ([]string, error) {
	names, err := tx.texts("SELECT name FROM sqlite_master WHERE type = 'table'")
	return slices.DeleteFunc(names, func(name string) bool { return !isLog(name) }), err
}

func (tx *transaction) Attribute(node int64) error {
	if err := tx.writable(); err != nil || node == 0 && !tx.attributed {
		return err
	}
	tx.attributed = true
	_, err := tx.conn.Exec("INSERT OR REPLACE INTO satchel_writer VALUES (1, ?)", node)
	return err
}

func (tx *transaction) Logged(c engine.Capture) (ids []txfile.TableID, err error) {
	for _, captured := range c.Tables {
		if last, err := tx.lastEntry(captured); err != nil {
			return nil, err
		} else if last > 0 {
			ids = append(ids, captured.Table.ID)
		}
	}
	return ids, nil
}

func (tx *transaction) lastEntry(c engine.Captured) (int64, error) {
	if err := tx.usable(); err != nil {
		return 0, err
	}
	return tx.conn.Int("SELECT max(id) FROM " + logName(c.Table.ID))
}

func (tx *transaction) Consume(c engine.Captured) error {
	last, err := tx.lastEntry(c)
	if last > 0 {
		tx.atCommit["DELETE FROM "+logName(c.Table.ID)+" WHERE id BETWEEN 1 AND ?"] = last
	}
	return err
}

func (tx *transaction) Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	if err := tx.usable(); err != nil {
		return err
	}
	results := mapped(c.Columns, func(i int) string { return sqlite.Quote(c.Table.Columns[i].Name) })
	named := mapped(c.Columns, func(i int) string { return logColumn(c.Table, i) + " AS " + sqlite.Quote(c.Table.Columns[i].Name) })
	// The tests see the old values under the table's own names. An Insert has
	// none, and a test of its NULLs might fail.
	for _, test := range c.Tests {
		results = append(results, fmt.Sprintf("CASE satchel_op WHEN %d THEN 0 ELSE %s END", txfile.Insert, sqlite.Passes(test)))
	}
	sql := fmt.Sprintf(`SELECT satchel_id, satchel_op, satchel_writer, satchel_mask, %s
		FROM (SELECT id AS satchel_id, op AS satchel_op, writer AS satchel_writer, mask AS satchel_mask, %s FROM %s) AS %s
		WHERE satchel_id BETWEEN ? AND ? AND (satchel_op <> %d OR satchel_mask & ?) ORDER BY satchel_id`,
		strings.Join(results, ", "), strings.Join(named, ", "), logName(c.Table.ID), sqlite.Quote(c.Table.Name), txfile.Update)
	if only == 0 {
		only = engine.Every
	}

	late, err := tx.lateInserts(c.Table)
	if err != nil {
		return err
	}
	for _, id := range late {
		if err := tx.Query(sql, func(row []any) error { return each(entryOf(row)) }, id, id, only); err != nil {
			return err
		}
	}
	return tx.Query(sql, func(row []any) error {
		if len(late) > 0 && row[0] == late[0] {
			late = late[1:]
			return nil
		}
		return each(entryOf(row))
	}, 1, int64(math.MaxInt64), only)
}

func entryOf(row []any) engine.Entry {
	op, _ := row[1].(int64)
	e := engine.Entry{Op: txfile.Op(op), Changed: engine.Every, Row: row[4:]}
	e.Writer, _ = row[2].(int64)
	if mask, ok := row[3].(int64); ok && e.Op == txfile.Update {
		e.Changed = engine.Mask(mask)
	}
	return e
}

// lateInserts returns, in order, the ids of Inserts that belong first among the
// entries of their key. A cascade or a user's trigger that changes a new row is
// logged before the row's Insert is. That shows as updates of a row that is then
// inserted with no Delete between, or as an Insert of a row that is not there.
func (tx *transaction) lateInserts(t *schema.Table) (ids []int64, err error) {
	log := logName(t.ID)
	possible, err := tx.conn.Int(fmt.Sprintf(`SELECT 1 FROM %[1]s WHERE op = %[2]d
		AND id > (SELECT id FROM %[1]s WHERE op <> %[2]d ORDER BY id LIMIT 1) LIMIT 1`, log, txfile.Insert))
	if possible == 0 {
		return nil, err
	}
	key := mapped(t.Key, func(i int) string { return logColumn(t, i) })
	groups := mapped(t.Key, func(i int) string { return logColumn(t, i) + sqlite.Collate(t.Columns[i].Collation) })
	err = tx.conn.Query(fmt.Sprintf(`SELECT inserted FROM (
			SELECT %[1]s, min(id) AS first, max(id) AS last, min(id) FILTER (WHERE op = %[4]d) AS inserted,
				min(id) FILTER (WHERE op = %[5]d) AS deleted, count(*) FILTER (WHERE op = %[5]d) AS deletes
			FROM %[2]s WHERE id > 0 GROUP BY %[3]s HAVING inserted > first) AS entry
		WHERE deletes = 0 OR deleted > inserted OR deletes = 1 AND inserted = last AND NOT EXISTS (SELECT 1%[6]s)
		ORDER BY 1`, strings.Join(key, ", "), log, strings.Join(groups, ", "), txfile.Insert, txfile.Delete, rowOfEntry(t)),
		func(row []any) error {
			ids = append(ids, row[0].(int64))
			return nil
		})
	return ids, err
}

// Touched takes from each count only what it saw, so that a change committed
// after the snapshot is still there for the next call.
func (tx *transaction) Touched(peek bool) (names []string, err error) {
	err = tx.Query("SELECT id, name, changes FROM satchel_watched WHERE changes > 0", func(row []any) error {
		names = append(names, fmt.Sprint(row[1]))
		if seen, _ := row[2].(int64); !peek {
			tx.atCommit[fmt.Sprint("UPDATE satchel_watched SET changes = max(changes - ?, 0) WHERE id = ", row[0])] = seen
		}
		return nil
	})
	return names, err
}
