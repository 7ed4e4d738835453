package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Under AUTOINCREMENT, a plain INSERT takes one more than the higher of two numbers: the table's
// highest key, and its counter, which is its row in sqlite_sequence. So a counter that stands
// just below a block has SQLite choose that block's keys.

// countedTables returns the tables whose keys are leased, and can be left to SQLite.
func countedTables(s *schema.NodeSchema) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(s.Tables), func(t *schema.Table) bool {
		return !t.RowID && !t.Generator || !slices.Contains(s.Leased, t.ID)
	})
}

func (d *DB) highestKey(t *schema.Table) (int64, error) {
	return d.conn.Int("SELECT max(" + sqlite.Quote(t.SerialColumn().Name) + ") FROM " + sqlite.InMain(t.Name))
}

// maxSkippedKeys is how far a counter may run ahead of its block before that is worth a write.
// An INSERT that is ignored, or becomes an update, moves the counter too.
const maxSkippedKeys = 100

// PointCounters has SQLite choose these keys next, in the tables that hold none so high.
// It writes nothing when all is well.
func (d *DB) PointCounters(s *schema.NodeSchema, next map[txfile.TableID]int64) error {
	names, err := d.declaredTableNames()
	if err != nil {
		return err
	}
	counters, err := d.readCounters()
	if err != nil {
		return err
	}
	for _, t := range countedTables(s) {
		name := names[value.Fold(t.Name)] // SQLite finds a counter only by the name as it was declared
		skipped := counters[name] + 1 - next[t.ID]
		closeEnough := 0 <= skipped && skipped < maxSkippedKeys
		if name == "" || next[t.ID] == 0 || closeEnough {
			continue
		}
		highest, err := d.highestKey(t)
		if err != nil {
			return err
		}
		if highest >= next[t.ID] {
			continue
		}
		if err := d.setCounter(name, next[t.ID]-1); err != nil {
			return err
		}
	}
	return nil
}

// declaredTableNames returns the tables' names as they were declared, by their folded names.
func (d *DB) declaredTableNames() (map[string]string, error) {
	names := map[string]string{}
	err := d.conn.Query("SELECT name FROM sqlite_master WHERE type = 'table'", func(row []any) error {
		names[value.Fold(text(row[0]))] = text(row[0])
		return nil
	})
	return names, err
}

// readCounters returns the counters by the declared names of their tables.
func (d *DB) readCounters() (map[string]int64, error) {
	counters := map[string]int64{}
	err := d.conn.Query("SELECT name, seq FROM sqlite_sequence", func(row []any) error {
		counters[text(row[0])] = integer(row[1])
		return nil
	})
	return counters, err
}

func (d *DB) setCounter(table string, counter int64) error {
	changed, err := d.conn.Exec("UPDATE sqlite_sequence SET seq = ? WHERE name = ?", counter, table)
	if err != nil {
		return err
	}
	if changed > 0 {
		return nil
	}
	return d.exec("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", table, counter)
}

// PassCounter keeps SQLite from choosing a table's keys below stop.
func (d *DB) PassCounter(t *schema.Table, stop int64) error {
	return d.exec("UPDATE sqlite_sequence SET seq = ?1 WHERE name = ?2 COLLATE NOCASE AND seq < ?1", stop-1, t.Name)
}
