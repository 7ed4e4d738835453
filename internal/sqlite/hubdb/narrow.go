package hubdb

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// A log starts with no index, which every write would pay for. So that reading parts of it
// again and again does not cost all of it each time, a reader goes on from a cursor,
// and a log that is often searched by key gets an index until it is consumed.
const (
	keysAtOnce = 512
	// For more than maxKeys, reading all the log is quicker than searching it.
	maxKeys = 32 * keysAtOnce
	// An index pays after indexAfter searches of a log with longLog entries.
	indexAfter = 16
	longLog    = 2000
	keysSuffix = "_keys"
)

// reading is a cursor that a transaction has moved. SQLite uses the ids of entries
// that were rolled back again, so the cursor must go back with them.
type reading struct {
	log txfile.TableID
	// began is where the cursor stood before the transaction.
	began engine.Cursor
}

// part is what to select entries from, and its arguments, which are the first
// parameters of the statement.
type part struct {
	from string
	args []any
}

// partsOf returns the parts of a log that have the entries which c asks for.
func (tx *transaction) partsOf(c engine.Captured) (parts []part, err error) {
	log := logName(c.Table.ID)
	if c.Since != nil {
		after, err := tx.advance(c.Since, c.Table.ID)
		return []part{{"(SELECT * FROM " + log + " WHERE id > ?1)", []any{int64(after)}}}, err
	}
	kind, firsts := c.Table.Columns[c.Table.Key[0]].Kind(), map[value.Key]any{}
	for _, key := range c.Keys {
		if key[0] == nil {
			return []part{{from: log}}, nil
		}
		firsts[kind.Key(key[0])] = key[0]
	}
	if len(firsts) == 0 || len(firsts) > maxKeys {
		return []part{{from: log}}, nil
	}
	for keys := range slices.Chunk(slices.Collect(maps.Values(firsts)), keysAtOnce) {
		if tx.conn.searches[log]++; tx.conn.searches[log] >= indexAfter && tx.writing {
			tx.searched = c.Table
		}
		args := make([]any, 1<<bits.Len(uint(len(keys)-1))) // few sizes, so that statements are reused
		marks := make([]string, len(args))
		for i := range args {
			args[i], marks[i] = keys[min(i, len(keys)-1)], fmt.Sprint("?", i+1)
		}
		parts = append(parts, part{fmt.Sprintf("(SELECT * FROM %[1]s WHERE id IN (SELECT id FROM %[1]s WHERE %[2]s IN (%[3]s)))",
			log, firstKey(c.Table), strings.Join(marks, ",")), args})
	}
	return parts, nil
}

// advance moves a cursor to the end of a log, and returns where it stood.
func (tx *transaction) advance(cursor *engine.Cursor, log txfile.TableID) (engine.Cursor, error) {
	before := *cursor
	last, err := tx.lastEntry(log)
	if err != nil {
		return before, err
	}
	if _, moved := tx.readings[cursor]; !moved {
		tx.readings[cursor] = reading{log, before}
	}
	*cursor = engine.Cursor(last)
	return before, nil
}

// rewind follows the undoing of a savepoint.
func (tx *transaction) rewind() error {
	for cursor, r := range tx.readings {
		last, err := tx.lastEntry(r.log)
		if err != nil {
			return err
		}
		*cursor = min(*cursor, engine.Cursor(last))
	}
	return nil
}

// indexLog indexes the log that has been searched too often, unless a savepoint
// could take the work back.
func (tx *transaction) indexLog() error {
	t := tx.searched
	if t == nil || tx.savepoints.open > 0 {
		return nil
	}
	log := logName(t.ID)
	tx.searched, tx.conn.searches[log] = nil, 0
	last, err := tx.lastEntry(t.ID)
	if last >= longLog {
		_, err = tx.conn.Exec(fmt.Sprintf("CREATE INDEX IF NOT EXISTS %[1]s%[2]s ON %[1]s (%[3]s)", log, keysSuffix, firstKey(t)))
	}
	return err
}

// firstKey is the log's column for the first of a table's key, as it compares.
func firstKey(t *schema.Table) string {
	return logColumn(t, t.Key[0]) + sqlite.Collate(t.Columns[t.Key[0]].Collation)
}
