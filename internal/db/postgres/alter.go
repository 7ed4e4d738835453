package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// migration is what Alter remembers from one statement to the next. It learns what a statement
// did by comparing the catalog before and after.
type migration struct {
	followed []*followedTable
	// original has, by OID, the tables whose renames are reported: those that were
	// there before the script, and have not been replaced.
	original map[int64]bool
	// names are those of the user's tables and columns after the last statement.
	names []catalogName
}

// followedTable is a captured or watched table in the course of a migration.
type followedTable struct {
	// function names the table's trigger function.
	function string
	// captured has the columns' current names. It is nil for a watched table.
	captured *engine.Captured
	// perRow is set if the table's triggers were made to fire for each row.
	perRow bool
	// state is the table's after the last statement.
	state tableState
	// formerNames has the names that the table has left.
	formerNames []string
	// droppedColumns has the names of the columns that the script has dropped.
	droppedColumns []string
	// unlogged is set once changes to the table may go unlogged.
	unlogged bool
}

// catalogID identifies a column or, with column 0, a table. A rename leaves it the same.
type catalogID struct{ table, column int64 }

// catalogName is the name of a table, or of a column and its table.
type catalogName struct {
	id catalogID
	// table is the FullName, and column is "" for the table itself.
	table, column string
}

// namesSQL lists each column, and then as column 0 its table: the table's OID,
// the column's number, the table's name and the column's.
const namesSQL = `
SELECT c.oid, num, ` + fullNameSQL + `, name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
	LATERAL (SELECT attnum, attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT 0, '') a (num, name)
WHERE ` + isUserRelation + ` AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY c.oid, num DESC`

func (tx *transaction) readNames() ([]catalogName, error) {
	rows, err := tx.session.rows(namesSQL)
	if err != nil {
		return nil, err
	}
	return mapped(rows, func(row []any) catalogName {
		id := catalogID{table: asInt(row[0]), column: asInt(row[1])}
		return catalogName{id: id, table: asText(row[2]), column: asText(row[3])}
	}), nil
}

// Alter needs to remove no capture, and keeps it working through renames. It
// takes c as it was before the script. A script that moves a table aside and
// builds another under its name gets a second Rename, which undoes the first.
func (tx *transaction) Alter(statement string, c engine.Capture) ([]engine.Rename, []string, error) {
	words := sqltext.WithoutSpace(sqltext.Postgres.Tokens(statement))
	if len(words) == 0 || words[0].Is("BEGIN", "START", "COMMIT", "END") { // the script is in a transaction already
		return nil, nil, nil
	}
	if err := refuseTransactionControl(words); err != nil {
		return nil, nil, err
	}
	tx.session.discard = true // a script may change the session's settings
	if err := tx.ensureMigration(c); err != nil {
		return nil, nil, err
	}
	if err := tx.runScriptStatement(statement, words[0]); err != nil {
		return nil, nil, err
	}
	if words[0].Is("INSERT", "UPDATE", "DELETE", "MERGE") {
		return nil, nil, nil
	}
	tx.forgetSchema()
	tx.db.types.Clear()
	return tx.followSchemaChange()
}

// ensureMigration notes the catalog as it is before the script, unless that has been done.
func (tx *transaction) ensureMigration(c engine.Capture) error {
	if tx.migration != nil {
		return nil
	}
	names, err := tx.readNames()
	if err != nil {
		return err
	}
	m := &migration{original: map[int64]bool{}, names: names}
	for _, name := range names {
		m.original[name.id.table] = true
	}
	tx.migration = m
	return tx.eachTracked(c, func(tracked trackedTable, installed captureState, actual *tableState) {
		recorded, ok := installed.recorded[tracked.function]
		if !ok || actual.OID == 0 {
			return
		}
		f := &followedTable{function: tracked.function, perRow: tracked.capturesPerRow(&recorded), state: *actual}
		if tracked.captured != nil {
			clone := tracked.captured.Clone()
			f.captured = &clone
		}
		m.followed = append(m.followed, f)
	})
}

// runScriptStatement runs a statement under the script's search path, which is kept in the
// setting satchel.path while Satchel's own statements run.
func (tx *transaction) runScriptStatement(statement string, verb sqltext.Token) error {
	const (
		useScriptPath = "SELECT set_config('search_path', current_setting('satchel.path'), true) " +
			"WHERE current_setting('satchel.path', true) <> ''"
		saveScriptPath = "SELECT set_config('satchel.path', current_setting('search_path') || ' ', true)"
	)
	tx.session.queue(useScriptPath, statement)
	if verb.Is("SET", "RESET") {
		tx.session.queue(tx.restoreSettingsSQL())
	}
	err := tx.session.exec(saveScriptPath, tx.db.ownSearchPathSQL())
	tx.session.waits.setting = "" // the script may have set lock_timeout
	return err
}

// followSchemaChange returns the results of Alter for the statement that has just run.
func (tx *transaction) followSchemaChange() (renames []engine.Rename, unlogged []string, err error) {
	m := tx.migration
	before := m.names
	m.names, err = tx.readNames()
	if err != nil {
		return nil, nil, err
	}
	renames = m.renamedSince(before)
	for _, f := range m.followed {
		nameBefore, reported := f.state.Name, f.unlogged
		if err := tx.follow(f); err != nil {
			return nil, nil, err
		}
		if name := m.replacedName(f); name != "" {
			back := engine.Rename{Table: f.state.Name, To: name}
			if back.Table != back.To && !slices.Contains(renames, back) {
				renames = append(renames, back)
			}
			m.noteReplaced(f, name)
			reported = reported && nameBefore == name
		}
		if f.unlogged && !reported && !slices.Contains(unlogged, f.state.Name) {
			unlogged = append(unlogged, f.state.Name)
		}
	}
	return renames, unlogged, nil
}

// follow brings a table's capture up to date with the last statement.
func (tx *transaction) follow(f *followedTable) error {
	earlier := f.state
	if earlier.OID == 0 {
		return nil
	}
	actual, err := tx.readTableState(earlier.OID, f.function)
	if err != nil {
		return err
	}
	if actual.Name != earlier.Name {
		f.formerNames = append(f.formerNames, earlier.Name)
	}
	f.state = actual
	if actual.OID == 0 { // the table has been dropped
		f.state.Name = earlier.Name
	}
	f.unlogged = f.unlogged || actual.mayHaveLapsedSince(&earlier)
	if f.unlogged || f.captured == nil {
		return nil
	}
	changed := f.followColumns(&earlier)
	if !changed || f.unlogged {
		return nil
	}
	definition, err := tx.captureFunction(*f.captured, f.perRow, &actual)
	if err != nil {
		return err
	}
	tx.createLog(f.captured.Table.ID) // an earlier release may have installed capture
	return tx.session.exec(tx.db.textFunctionSQL(), definition)
}

// followColumns gives the captured columns their current names, or "" if they have been
// dropped, and reports whether any has changed.
func (f *followedTable) followColumns(earlier *tableState) (changed bool) {
	t := f.captured.Table
	for _, was := range earlier.Columns {
		i := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.Name == was.Name })
		is := f.state.currentColumn(earlier, was)
		if i < 0 || is != nil && is.Name == was.Name {
			continue
		}
		changed = true
		if is != nil {
			t.Columns[i].Name = is.Name
			continue
		}
		t.Columns[i].Name = ""
		f.droppedColumns = append(f.droppedColumns, was.Name)
		f.unlogged = f.unlogged || slices.Contains(t.Key, i)
	}
	// A new column under a dropped one's name has values that were never logged.
	f.unlogged = f.unlogged || slices.ContainsFunc(f.droppedColumns, f.state.hasColumn)
	return changed
}

// replacedName returns a name that f has left and that a table which the script made now has, or "".
func (m *migration) replacedName(f *followedTable) string {
	if len(f.formerNames) == 0 {
		return ""
	}
	for _, name := range m.names {
		if !m.original[name.id.table] && slices.Contains(f.formerNames, name.table) {
			return name.table
		}
	}
	return ""
}

// noteReplaced has f stand for the new table with that name. The old table is only a copy from now on.
func (m *migration) noteReplaced(f *followedTable, name string) {
	m.original[f.state.OID] = false
	f.state = tableState{Name: name}
	f.formerNames = nil
	f.unlogged = true
}

// renamedSince returns the renames of original tables and of their columns.
func (m *migration) renamedSince(before []catalogName) (renames []engine.Rename) {
	now := map[catalogID]catalogName{}
	for _, name := range m.names {
		now[name.id] = name
	}
	for _, was := range before {
		is, exists := now[was.id]
		switch {
		case !exists || !m.original[was.id.table]:
		case is.column != was.column:
			renames = append(renames, engine.Rename{Table: was.table, Column: was.column, To: is.column})
		case was.id.column == 0 && is.table != was.table:
			renames = append(renames, engine.Rename{Table: was.table, To: is.table})
		}
	}
	return renames
}
