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
)

// highestKeysStart is the key from which a table does better without AUTOINCREMENT, unless it has
// that at the hub. Past the largest integer, AUTOINCREMENT fails an insert, whereas without it
// SQLite picks a key at random.
const highestKeysStart = math.MaxInt64 - 1<<32

// DeclareCounters declares the leased keys AUTOINCREMENT where they are not, and puts triggers
// on the journals of migrations. It writes nothing when all is well.
func (d *DB) DeclareCounters(s *schema.NodeSchema) error {
	tables := countedTables(s)
	if len(tables) == 0 {
		return nil
	}
	objects, err := d.readCatalog()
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
		sql, err := d.withAutoincrement(table, t.Generator || highest < highestKeysStart)
		if err != nil {
			return err
		}
		if sql != table.sql {
			redefined = append(redefined, object{"table", table.name, table.name, sql})
		}
	}
	return d.changeCatalog(s, objects, redefined, missingJournalTriggers(s, objects))
}

// withAutoincrement returns the SQL of a table with AUTOINCREMENT if wanted is set, and otherwise
// without. Only a rowid can have it.
func (d *DB) withAutoincrement(table object, wanted bool) (string, error) {
	tokens := sqltext.SQLite.Tokens(table.sql)
	at := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("AUTOINCREMENT") })
	switch {
	case wanted == (at >= 0):
		return table.sql, nil
	case !wanted:
		return sqltext.Join(slices.Delete(tokens, at, at+1)), nil
	}
	local, err := d.describe(table.name)
	if err != nil {
		return "", err
	}
	if !local.RowID {
		return table.sql, nil
	}
	at = endOfPrimaryKey(tokens)
	return sqltext.Join(tokens[:at]) + " AUTOINCREMENT" + sqltext.Join(tokens[at:]), nil
}

// endOfPrimaryKey returns the place of AUTOINCREMENT among the tokens of a CREATE TABLE: after a
// column's PRIMARY KEY [ASC] [ON CONFLICT …], or before the bracket that ends the table's PRIMARY KEY (…).
func endOfPrimaryKey(tokens []sqltext.Token) int {
	// next skips white space.
	next := func(at int) int {
		return at + 1 + slices.IndexFunc(tokens[at+1:], func(t sqltext.Token) bool { return t.Kind != sqltext.Space })
	}
	last := next(slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("PRIMARY") }))
	if tokens[next(last)].Is("(") {
		for depth := 0; ; {
			last = next(last)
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
	if tokens[next(last)].Is("ASC") {
		last = next(last)
	}
	if tokens[next(last)].Is("ON") {
		last = next(next(next(last)))
	}
	return last + 1
}

// repointCounters moves each counter up to its table's highest block.
const repointCounters = `INSERT INTO sqlite_sequence (name, seq) SELECT DISTINCT name, 0 FROM satchel_blocks
  WHERE name NOT IN (SELECT name FROM sqlite_sequence);
UPDATE sqlite_sequence SET seq = max(seq,
  coalesce((SELECT max(next) - 1 FROM satchel_blocks b WHERE b.name = sqlite_sequence.name AND next < stop), 0))`

// missingJournalTriggers returns the triggers that repair the counters after each of the application's
// migrations, but for those that exist. A table that the hub sends is not the node's journal.
func missingJournalTriggers(s *schema.NodeSchema, objects *catalog) (missing []object) {
	for _, o := range objects.all {
		isOwnJournal := o.kind == "table" && schema.IsJournal(o.name) && s.Named(o.name) == nil
		if !isOwnJournal || createVirtual.MatchString(o.sql) {
			continue
		}
		for _, t := range sqlite.JournalTriggers(o.name, repointCounters) {
			if _, found := objects.find("trigger", t.Name); !found {
				missing = append(missing, object{"trigger", t.Name, t.Table, t.SQL})
			}
		}
	}
	return missing
}

var createVirtual = regexp.MustCompile(`(?i)^CREATE\s+VIRTUAL`)

// changeCatalog gives tables other definitions, and creates triggers. Neither concerns capture,
// so a fingerprint that was up to date is kept so.
func (d *DB) changeCatalog(s *schema.NodeSchema, before *catalog, tables, triggers []object) error {
	if len(tables)+len(triggers) == 0 {
		return nil
	}
	if err := d.redefine(tables); err != nil {
		return fmt.Errorf("declare keys AUTOINCREMENT: %w", err)
	}
	if err := d.createAll(triggers); err != nil {
		return err
	}
	after, err := d.readCatalog()
	if err != nil {
		return err
	}
	const follow = "UPDATE satchel_capture SET fingerprint = ? WHERE fingerprint = ?"
	return d.exec(follow, fingerprint(s, after), fingerprint(s, before))
}

// redefine edits the text of tables in place, as SQLite's manual describes for a change that
// leaves their rows as they are stored.
func (d *DB) redefine(tables []object) (err error) {
	if len(tables) == 0 {
		return nil
	}
	version, err := d.SchemaVersion()
	if err != nil {
		return err
	}
	defer func() {
		// Reading the schema anew proves the edits, while they can still be rolled back.
		err = errors.Join(err, d.conn.Script("PRAGMA writable_schema = RESET; SELECT 1 FROM satchel_capture"))
	}()
	if err := d.conn.Script("PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	for _, t := range tables {
		const edit = "UPDATE sqlite_master SET sql = %s WHERE type = 'table' AND name = %s"
		if err := d.conn.Script(fmt.Sprintf(edit, sqlite.Literal(t.sql), sqlite.Literal(t.name))); err != nil {
			return err
		}
	}
	return d.conn.Script(fmt.Sprint("PRAGMA schema_version = ", version+1))
}
