package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// migration is what Alter remembers from one statement to the next.
type migration struct {
	followed []*followed
	// original has, by OID, the tables whose renames are news: those that were
	// there before the script, and have not been replaced.
	original map[int64]bool
	// names is the result of namesSQL after the last statement.
	names [][]any
}

// followed is a captured or watched table in the course of a migration.
type followed struct {
	// post has a copy of the table, whose columns have the names of now.
	post
	perRow bool
	survey survey
	// vacated has the names that it has left, and gone those of its dropped columns.
	vacated, gone []string
	unlogged      bool
}

// namesSQL lists each column, and then as column 0 its table: the table's OID,
// the column's number, the table's name and the column's.
const namesSQL = `SELECT c.oid, num, ` + fullName + `, name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
	LATERAL (SELECT attnum, attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped UNION ALL SELECT 0, '') a (num, name)
	WHERE ` + usersRelation + ` AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY c.oid, num DESC`

// Alter needs to lift nothing, and keeps capture working through renames. It
// takes c as it was before the script. A script that moves a table aside and
// builds another under its name gets a second Rename, which undoes the first.
func (tx *transaction) Alter(statement string, c engine.Capture) (renames []engine.Rename, unlogged []string, err error) {
	solid := sqltext.WithoutSpace(sqltext.Postgres.Tokens(statement))
	if len(solid) == 0 || solid[0].Is("BEGIN", "START", "COMMIT", "END") { // the script is in a transaction already
		return nil, nil, nil
	}
	if err := refuseControl(solid); err != nil {
		return nil, nil, err
	}
	tx.spoiled = true // a script may change the session's settings
	m, err := tx.migrating(c)
	if err != nil {
		return nil, nil, err
	}
	// The script's search path holds for its statements, and not for Satchel's.
	tx.queue("SELECT set_config('search_path', current_setting('satchel.path'), true) "+
		"WHERE current_setting('satchel.path', true) <> ''", statement)
	if solid[0].Is("SET", "RESET") {
		tx.queue(tx.restoreSettings())
	}
	err = tx.exec("SELECT set_config('satchel.path', current_setting('search_path') || ' ', true)", tx.db.ownSearchPath())
	tx.waits.setting = "" // the script may have set lock_timeout
	if err != nil || solid[0].Is("INSERT", "UPDATE", "DELETE", "MERGE") {
		return nil, nil, err
	}
	tx.forget()
	tx.db.types.Clear()
	before := m.names
	m.names, err = tx.rows(namesSQL)
	if err != nil {
		return nil, nil, err
	}
	renames = m.renamedSince(before)
	for _, f := range m.followed {
		name, wasLogged := f.survey.Name, !f.unlogged
		if err := tx.follow(f); err != nil {
			return nil, nil, err
		}
		if rebuilt := m.successor(f); rebuilt != "" {
			if back := (engine.Rename{Table: f.survey.Name, To: rebuilt}); back.Table != back.To && !slices.Contains(renames, back) {
				renames = append(renames, back)
			}
			m.original[f.survey.OID], f.survey, f.vacated = false, survey{Name: rebuilt}, nil
			f.unlogged, wasLogged = true, wasLogged || name != rebuilt
		}
		if wasLogged && f.unlogged && !slices.Contains(unlogged, f.survey.Name) {
			unlogged = append(unlogged, f.survey.Name)
		}
	}
	return renames, unlogged, nil
}

func (tx *transaction) migrating(c engine.Capture) (m *migration, err error) {
	if tx.migration != nil {
		return tx.migration, nil
	}
	m = &migration{original: map[int64]bool{}}
	m.names, err = tx.rows(namesSQL)
	if err != nil {
		return nil, err
	}
	for _, row := range m.names {
		m.original[integer(row[0])] = true
	}
	tx.migration = m
	return m, tx.review(c, func(p post, installed state, found *survey) {
		recorded, ok := installed.surveys[p.function]
		if !ok || found.OID == 0 {
			return
		}
		table := *p.table
		table.Columns = slices.Clone(table.Columns)
		p.table = &table
		if p.captured != nil {
			p.captured = &engine.Captured{Table: &table, Columns: p.captured.Columns}
		}
		m.followed = append(m.followed, &followed{post: p, perRow: p.perRow(&recorded), survey: *found})
	})
}

// follow brings a table's capture up to date with the last statement.
func (tx *transaction) follow(f *followed) error {
	earlier := f.survey
	if earlier.OID == 0 {
		return nil
	}
	found, err := tx.survey(earlier.OID, f.function)
	if err != nil {
		return err
	}
	if found.Name != earlier.Name {
		f.vacated = append(f.vacated, earlier.Name)
	}
	f.survey, f.unlogged = found, f.unlogged || found.missed(&earlier)
	if found.OID == 0 {
		f.survey.Name = earlier.Name
	}
	if f.unlogged || f.captured == nil {
		return nil
	}
	t, changed := f.table, false
	for _, was := range earlier.Columns {
		i := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.Name == was.Name })
		switch is := found.column(&earlier, was); {
		case i < 0 || is != nil && is.Name == was.Name:
		case is == nil:
			t.Columns[i].Name, changed, f.unlogged = "", true, f.unlogged || slices.Contains(t.Key, i)
			f.gone = append(f.gone, was.Name)
		default:
			t.Columns[i].Name, changed = is.Name, true
		}
	}
	// A new column under a dropped one's name has values that were never logged.
	f.unlogged = f.unlogged || slices.ContainsFunc(found.Columns, func(c surveyed) bool { return slices.Contains(f.gone, c.Name) })
	if !changed || f.unlogged {
		return nil
	}
	definition, err := tx.captureFunction(*f.captured, f.perRow, &found)
	if err != nil {
		return err
	}
	tx.createLog(t.ID) // an earlier release may have installed capture
	return tx.exec(tx.db.defineTextFunction(), definition)
}

// successor returns the name that f has left, if a table that the script made now has it.
func (m *migration) successor(f *followed) string {
	for _, row := range m.names {
		if len(f.vacated) > 0 && !m.original[integer(row[0])] && slices.Contains(f.vacated, text(row[2])) {
			return text(row[2])
		}
	}
	return ""
}

func (m *migration) renamedSince(before [][]any) (renames []engine.Rename) {
	now := map[[2]any][]any{}
	for _, row := range m.names {
		now[[2]any(row)] = row
	}
	for _, was := range before {
		switch is := now[[2]any(was)]; {
		case is == nil || !m.original[integer(was[0])]:
		case is[3] != was[3]:
			renames = append(renames, engine.Rename{Table: text(was[2]), Column: text(was[3]), To: text(is[3])})
		case !flag(was[1]) && is[2] != was[2]:
			renames = append(renames, engine.Rename{Table: text(was[2]), To: text(is[2])})
		}
	}
	return renames
}
