package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A trigger cannot tell whether another set it off. So where the user's triggers insert
// into captured tables, the Inserts that nobody asked for are marked afterwards.

// logEnds has the id of the last entry of some logs.
type logEnds map[txfile.TableID]int64

// insertTargetEnds returns the ends of the logs in which a node's work may cause a triggered Insert.
func (tx *transaction) insertTargetEnds() (logEnds, error) {
	if !tx.attributed {
		return nil, nil
	}
	u, err := tx.readUserTriggers()
	if err != nil {
		return nil, err
	}
	if len(u.insertTargets) == 0 {
		return nil, nil
	}
	ends := logEnds{}
	for _, id := range u.insertTargets {
		ends[id], err = tx.lastEntry(id)
		if err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// writeAndMark makes the changes, and marks the Inserts that they trigger.
func (tx *transaction) writeAndMark(writes []engine.Write) error {
	for len(writes) > 0 {
		ends, err := tx.insertTargetEnds()
		if err != nil {
			return err
		}
		if ends == nil {
			return tx.write(writes)
		}
		run := writes[:runLength(writes, ends)]
		if err := tx.write(run); err != nil {
			return err
		}
		if err := tx.markTriggered(ends, run); err != nil {
			return err
		}
		writes = writes[len(run):]
	}
	return nil
}

// runLength counts the writes before the first insert that follows a delete and goes to a table which
// triggers insert into. Within such a run, the first Insert logged for a written key is the write's own.
func runLength(writes []engine.Write, fed logEnds) int {
	deleted := false
	for i, w := range writes {
		_, isFed := fed[w.Table.ID]
		if deleted && isFed && w.Op == txfile.Insert {
			return i
		}
		deleted = deleted || w.Op == txfile.Delete
	}
	return len(writes)
}

// runAndMark runs the user's SQL. Rows that the SQL inserts itself count as triggered
// in a table into which some trigger inserts too, and in no other.
func (tx *transaction) runAndMark(sql string, args map[string]any, each engine.Each) ([]string, error) {
	ends, err := tx.insertTargetEnds()
	if err != nil {
		return nil, err
	}
	columns, err := tx.conn.Run(sql, args, each)
	if err != nil {
		return nil, err
	}
	return columns, tx.markTriggered(ends, nil)
}

// isNewRow holds for a node's Inserts, but for those that a change of key makes.
var isNewRow = fmt.Sprintf("op = %d AND writer <> 0 AND (mask IS NULL OR mask = %d)", txfile.Insert, markKeyChosen)

// markTriggered marks the Inserts past the ends that none of the writes asked for.
func (tx *transaction) markTriggered(ends logEnds, writes []engine.Write) error {
	for id, end := range ends {
		asked, err := tx.directInserts(id, end, writes)
		if err != nil {
			return err
		}
		_, err = tx.conn.Exec(fmt.Sprintf(`UPDATE %s SET mask = coalesce(mask, 0) | %d
			WHERE id > ? AND %s AND id NOT IN (SELECT value FROM json_each(?))`, logName(id), markTriggered, isNewRow),
			end, jsonList(asked))
		if err != nil {
			return err
		}
	}
	return nil
}

// directInserts returns the ids of the entries, past the end, of the inserts among the writes.
func (tx *transaction) directInserts(log txfile.TableID, end int64, writes []engine.Write) (ids []int64, err error) {
	inserts := func(w engine.Write) bool { return w.Op == txfile.Insert && w.Table.ID == log }
	first := slices.IndexFunc(writes, inserts)
	if first < 0 {
		return nil, nil
	}
	t := writes[first].Table
	asked := map[value.Key]int{}
	key := make([]any, len(t.Key))
	for _, w := range writes[first:] {
		if !inserts(w) {
			continue
		}
		for i, column := range t.Key {
			key[i] = w.Values[slices.Index(w.Columns, column)]
		}
		asked[t.Identify(t.Key, key)]++
	}
	columns := strings.Join(mapped(t.Key, func(i int) string { return logColumn(t, i) }), ", ")
	sql := "SELECT id, " + columns + " FROM " + logName(log) + " WHERE id > ? AND " + isNewRow + " ORDER BY id"
	err = tx.conn.Query(sql, func(row []any) error {
		if key := t.Identify(t.Key, row[1:]); asked[key] > 0 {
			asked[key]--
			ids = append(ids, row[0].(int64))
		}
		return nil
	}, end)
	return ids, err
}
