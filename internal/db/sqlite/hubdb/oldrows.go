package hubdb

import (
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A Delete keeps its old row, so that a row which is put back can be compared with it.
const (
	// notKept stands for an old value that is not known. A value that really is this
	// text therefore counts as changed.
	notKept = "satchel: not kept"
	// longestKept is the length of the longest text or blob that is worth a copy.
	longestKept = 64 << 10
	// logRoom is how many columns SQLite lets a log have besides id, op, writer and mask.
	logRoom = 2000 - 4
	// maxJoined keeps a join's condition well within SQLite's limit of depth.
	maxJoined = 500
)

// oldColumn names the log's column that has a deleted row's value. It has no affinity.
func oldColumn(t *schema.Table, i int) string { return fmt.Sprint("o", t.Columns[i].ID) }

// keepable lists the columns that a new log keeps of a deleted row.
func (s capturedTable) keepable() (columns []int) {
	for i := range s.Table.Columns {
		if !s.column(i).Generated && len(s.Columns)+len(columns) < logRoom {
			columns = append(columns, i)
		}
	}
	return columns
}

// keptColumns lists the columns that the log of t keeps of a deleted row.
func (tx *transaction) keptColumns(t *schema.Table) (columns []int, err error) {
	inLog, err := tx.logColumns(t.ID)
	if err != nil {
		return nil, err
	}
	for i := range t.Columns {
		if inLog[oldColumn(t, i)] {
			columns = append(columns, i)
		}
	}
	return columns, nil
}

// logDelete returns the statement that logs a Delete of the row that meets the condition.
//
// SQLite refuses to drop a column while a trigger's name for it would no longer resolve.
// So each name has a NULL to fall back on: that of an empty NATURAL JOIN, which costs next
// to nothing, or where no such join can be made, that of an outer query.
func (s capturedTable) logDelete(condition, marks string) string {
	table := sqlite.Quote(s.actual.Name)
	names, values := s.entryParts(s.Columns, table, txfile.Delete, marks)
	var joined []string
	for _, i := range s.kept {
		c := s.column(i)
		name := sqlite.Quote(c.Name)
		old := keptValue(c, name)
		switch {
		case slices.Contains(s.Columns, i): // the statement names it anyway
		case isBuiltInCollation(c.Collation) && len(joined) < maxJoined:
			joined = append(joined, "NULL AS "+name)
		default:
			old = fmt.Sprintf("(SELECT (SELECT %s FROM %s WHERE %s) FROM (SELECT NULL AS %s))",
				old, table, condition, name)
		}
		names, values = append(names, oldColumn(s.Table, i)), append(values, old)
	}
	from := table
	if joined != nil {
		from += " NATURAL LEFT JOIN (SELECT " + strings.Join(joined, ", ") + " FROM satchel_writer WHERE id = 0)"
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s",
		logName(s.Table.ID), strings.Join(names, ", "), strings.Join(values, ", "), from, condition)
}

// keptValue returns the expression for what the log keeps of a column. Numbers are not
// measured, since SQLite would spell each one out.
func keptValue(c *schema.Column, name string) string {
	if c.Affinity != value.Text && c.Affinity != value.None {
		return name
	}
	return fmt.Sprintf("CASE WHEN length(%[1]s) > %d THEN %s ELSE %[1]s END",
		name, longestKept, sqlite.Literal(notKept))
}

// oldRow is what the Deletes of one key took away: a digest of each kept value, so that
// memory does not grow with the values' sizes.
type oldRow []digest

// digest stands for a value's bits and storage class.
type digest uint64

// unknownDigest is the digest of a value that was not kept, or on which two Deletes differ.
const unknownDigest digest = 0

var digestSeed = maphash.MakeSeed()

func digestOf(v any) digest {
	switch v := v.(type) {
	case []byte:
		return digest(maphash.Comparable(digestSeed, [2]uint64{maphash.Bytes(digestSeed, v), 'b'}))
	case float64:
		return digest(maphash.Comparable(digestSeed, [2]uint64{math.Float64bits(v), 'f'}))
	case int64:
		return digest(maphash.Comparable(digestSeed, [2]uint64{uint64(v), 'i'}))
	case string:
		if v == notKept {
			return unknownDigest
		}
		return digest(maphash.Comparable(digestSeed, [2]uint64{maphash.String(digestSeed, v), 't'}))
	}
	return 1 // NULL
}

func (tx *transaction) PutBack(c engine.Captured, each func(key []any, differ engine.Columns) error) error {
	t := c.Table
	if err := tx.usable(); err != nil {
		return err
	}
	if len(c.Keys) == 0 {
		return nil
	}
	p, found, err := tx.search(t, c.Keys)
	if err != nil {
		return err
	}
	if !found {
		return nil
	}
	kept, err := tx.keptColumns(t)
	if err != nil {
		return err
	}
	olds, keys, err := tx.oldRows(c, p, kept)
	if err != nil {
		return err
	}
	return tx.selectByKey(t, slices.Concat(t.Key, kept), keys, func(row []any) error {
		key, now := row[:len(t.Key):len(t.Key)], row[len(t.Key):]
		old, deleted := olds[t.Identify(t.Key, key)]
		if !deleted {
			return nil
		}
		return each(key, old.differences(t, kept, now))
	})
}

// oldRows reads from a part of the log the Deletes of c.Keys, and also returns the keys that have any.
func (tx *transaction) oldRows(c engine.Captured, p logPart, kept []int) (map[value.Key]oldRow, [][]any, error) {
	t := c.Table
	sought := make(map[value.Key][]any, len(c.Keys))
	for _, key := range c.Keys {
		sought[t.Identify(t.Key, key)] = key
	}
	columns := mapped(t.Key, func(i int) string { return logColumn(t, i) })
	columns = append(columns, mapped(kept, func(i int) string { return oldColumn(t, i) })...)
	// The plus keeps SQLite from walking all the log's Deletes for the sake of a few.
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM " + p.from + " WHERE +" + isDelete
	olds := map[value.Key]oldRow{}
	var keys [][]any
	err := tx.Query(sql, func(row []any) error {
		id := t.Identify(t.Key, row[:len(t.Key)])
		if sought[id] == nil {
			return nil
		}
		old, seen := olds[id]
		if !seen {
			old = make(oldRow, len(kept))
			olds[id] = old
			keys = append(keys, sought[id])
		}
		for i, v := range row[len(t.Key):] {
			d := digestOf(v)
			if seen && old[i] != d {
				d = unknownDigest
			}
			old[i] = d
		}
		return nil
	}, p.args...)
	return olds, keys, err
}

// differences returns the columns of t that are not known to be as they were. now has the
// values of the kept columns.
func (old oldRow) differences(t *schema.Table, kept []int, now []any) engine.Columns {
	var differ []txfile.ColumnID
	for i := range t.Columns {
		at, isKept := slices.BinarySearch(kept, i)
		same := isKept && old[at] != unknownDigest && old[at] == digestOf(now[at])
		if !same && !t.Columns[i].Generated {
			differ = append(differ, t.Columns[i].ID)
		}
	}
	return engine.ColumnsOf(differ...)
}
