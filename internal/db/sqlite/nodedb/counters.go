package nodedb

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// Under AUTOINCREMENT, a plain INSERT takes one more than the higher of the table's counter,
// its row in sqlite_sequence, and its highest key. So a counter that stands just below a block
// has SQLite choose that block's keys.

// lastKeys is where a table that has no AUTOINCREMENT at the hub does better without: above
// the highest key, AUTOINCREMENT fails an insert, and otherwise SQLite picks a key at random.
const lastKeys = math.MaxInt64 - 1<<32

// counted returns the tables whose keys are leased, and can be left to SQLite.
func counted(s *schema.Node) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(s.Tables), func(t *schema.Table) bool {
		return !t.RowID && !t.Generator || !slices.Contains(s.Leased, t.ID)
	})
}

func (d *DB) highestKey(t *schema.Table) (int64, error) {
	return d.conn.Int("SELECT max(" + sqlite.Quote(t.SerialColumn().Name) + ") FROM " + sqlite.InMain(t.Name))
}

// DeclareCounters declares the leased keys AUTOINCREMENT where they are not, and puts triggers
// on the journals of migrations. It writes nothing when all is well.
func (d *DB) DeclareCounters(s *schema.Node) error {
	tables := counted(s)
	if len(tables) == 0 {
		return nil
	}
	objects, err := d.catalog()
	if err != nil {
		return err
	}
	var redefined []object
	for _, t := range tables {
		table, _ := objects.find("table", t.Name)
		highest, err := d.highestKey(t)
		if err != nil {
			return err
		}
		sql, err := d.definition(table, t.Generator || highest < lastKeys)
		if err != nil {
			return err
		}
		if sql != table.sql {
			redefined = append(redefined, object{"table", table.name, table.name, sql})
		}
	}
	return d.changeCatalog(s, objects, redefined, journalTriggers(s, objects))
}

// mostSkipped is how far a counter may run ahead of its block before that is worth a write.
// An INSERT that is ignored, or becomes an update, moves the counter too.
const mostSkipped = 100

// PointCounters has SQLite choose these keys next, in the tables that hold none so high.
// It writes nothing when all is well.
func (d *DB) PointCounters(s *schema.Node, next map[txfile.TableID]int64) error {
	names := map[string]string{}
	err := d.conn.Query("SELECT name FROM sqlite_master WHERE type = 'table'", func(row []any) error {
		names[value.Fold(text(row[0]))] = text(row[0])
		return nil
	})
	if err != nil {
		return err
	}
	counters := map[string]int64{}
	err = d.conn.Query("SELECT name, seq FROM sqlite_sequence", func(row []any) error {
		counters[text(row[0])] = integer(row[1])
		return nil
	})
	if err != nil {
		return err
	}
	for _, t := range counted(s) {
		name := names[value.Fold(t.Name)] // SQLite finds a counter only by the name as it was declared
		skipped := counters[name] + 1 - next[t.ID]
		if name == "" || next[t.ID] == 0 || 0 <= skipped && skipped < mostSkipped {
			continue
		}
		highest, err := d.highestKey(t)
		if err == nil && highest < next[t.ID] {
			err = d.setCounter(name, next[t.ID]-1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PassCounter keeps SQLite from choosing a table's keys below stop.
func (d *DB) PassCounter(t *schema.Table, stop int64) error {
	return d.exec("UPDATE sqlite_sequence SET seq = ?1 WHERE name = ?2 COLLATE NOCASE AND seq < ?1", stop-1, t.Name)
}

func (d *DB) setCounter(table string, value int64) error {
	changed, err := d.conn.Exec("UPDATE sqlite_sequence SET seq = ? WHERE name = ?", value, table)
	if err != nil || changed > 0 {
		return err
	}
	return d.exec("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", table, value)
}

// definition returns that of a table, with AUTOINCREMENT or without. Only a rowid can have it.
func (d *DB) definition(table object, with bool) (string, error) {
	tokens := sqltext.SQLite.Tokens(table.sql)
	at := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("AUTOINCREMENT") })
	switch {
	case with == (at >= 0):
		return table.sql, nil
	case !with:
		return sqltext.Join(slices.Delete(tokens, at, at+1)), nil
	}
	local, err := d.describe(table.name)
	if err != nil || !local.RowID {
		return table.sql, err
	}
	at = endOfPrimaryKey(tokens)
	return sqltext.Join(tokens[:at]) + " AUTOINCREMENT" + sqltext.Join(tokens[at:]), nil
}

// endOfPrimaryKey returns the place of AUTOINCREMENT among the tokens of a CREATE TABLE: after
// a column's PRIMARY KEY [ASC] [ON CONFLICT …], or before the bracket that ends the table's.
func endOfPrimaryKey(tokens []sqltext.Token) int {
	solidAfter := func(at int) int {
		return at + 1 + slices.IndexFunc(tokens[at+1:], func(t sqltext.Token) bool { return t.Kind != sqltext.Space })
	}
	last := solidAfter(slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("PRIMARY") }))
	if tokens[solidAfter(last)].Is("(") {
		for depth := 0; ; {
			last = solidAfter(last)
			if tokens[last].Is("(") {
				depth++
			} else if tokens[last].Is(")") {
				depth--
			}
			if depth == 0 {
				return last
			}
		}
	}
	if tokens[solidAfter(last)].Is("ASC") {
		last = solidAfter(last)
	}
	if tokens[solidAfter(last)].Is("ON") {
		last = solidAfter(solidAfter(solidAfter(last)))
	}
	return last + 1
}

// repoint moves each counter up to its table's highest block.
const repoint = `INSERT INTO sqlite_sequence (name, seq) SELECT DISTINCT name, 0 FROM satchel_blocks
  WHERE name NOT IN (SELECT name FROM sqlite_sequence);
UPDATE sqlite_sequence SET seq = max(seq,
  coalesce((SELECT max(next) - 1 FROM satchel_blocks b WHERE b.name = sqlite_sequence.name AND next < stop), 0))`

// journalTriggers returns the missing ones of the triggers that mend the counters after each of
// the application's migrations. A table that the hub sends is not the node's journal.
func journalTriggers(s *schema.Node, objects *catalog) (missing []object) {
	for _, o := range objects.all {
		if o.kind != "table" || !schema.IsJournal(o.name) || s.Named(o.name) != nil || isVirtual.MatchString(o.sql) {
			continue
		}
		for _, t := range sqlite.JournalTriggers(o.name, repoint) {
			if _, found := objects.find("trigger", t.Name); !found {
				missing = append(missing, object{"trigger", t.Name, t.Table, t.SQL})
			}
		}
	}
	return missing
}

var isVirtual = regexp.MustCompile(`(?i)^CREATE\s+VIRTUAL`)

// changeCatalog gives tables other definitions, and makes triggers. Neither concerns capture,
// so its fingerprint follows.
func (d *DB) changeCatalog(s *schema.Node, before *catalog, tables, triggers []object) error {
	if len(tables)+len(triggers) == 0 {
		return nil
	}
	if err := d.redefine(tables); err != nil {
		return fmt.Errorf("declare keys AUTOINCREMENT: %w", err)
	}
	for _, trigger := range triggers {
		if err := d.conn.Script(trigger.sql); err != nil {
			return err
		}
	}
	after, err := d.catalog()
	if err != nil {
		return err
	}
	const follow = "UPDATE satchel_capture SET fingerprint = ? WHERE fingerprint = ?"
	return d.exec(follow, fingerprint(s, after), fingerprint(s, before))
}

// redefine edits the text of tables in place, as SQLite's manual describes for a change that
// leaves their rows as they are stored.
func (d *DB) redefine(tables []object) error {
	if len(tables) == 0 {
		return nil
	}
	version, err := d.conn.Int("PRAGMA schema_version")
	if err != nil {
		return err
	}
	script := func(sql string) func() error { return func() error { return d.conn.Script(sql) } }
	edits := []func() error{script("PRAGMA writable_schema = ON")}
	for _, t := range tables {
		edits = append(edits, script(fmt.Sprintf("UPDATE sqlite_master SET sql = %s WHERE type = 'table' AND name = %s",
			sqlite.Literal(t.sql), sqlite.Literal(t.name))))
	}
	err = steps.Run(append(edits, script(fmt.Sprint("PRAGMA schema_version = ", version+1)))...)
	// Reading the schema anew proves the edits, while they can still be rolled back.
	return errors.Join(err, d.conn.Script("PRAGMA writable_schema = RESET; SELECT 1 FROM satchel_capture"))
}

// ChoosesKeys returns the tables whose last insert left its key to SQLite.
func (d *DB) ChoosesKeys() (map[txfile.TableID]bool, error) {
	tables := map[txfile.TableID]bool{}
	return tables, d.conn.Query("SELECT tbl FROM satchel_choosing", func(row []any) error {
		tables[txfile.TableID(integer(row[0]))] = true
		return nil
	})
}
