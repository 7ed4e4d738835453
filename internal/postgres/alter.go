package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqltext"
)

// altered is a captured table in the course of a migration.
type altered struct {
	// captured is a copy, whose columns have the names that they now have.
	captured engine.Captured
	perRow   bool
	survey   survey
	unlogged bool
}

// namesSQL lists each table (as column 0) and each column, with its table's name.
const namesSQL = `SELECT c.oid, num, ` + fullName + `, name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
	LATERAL (SELECT attnum, attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped UNION ALL SELECT 0, '') a (num, name)
	WHERE ` + usersRelation + ` AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY c.oid, num DESC`

// Alter needs to lift nothing, and keeps capture working through renames.
func (tx *transaction) Alter(statement string, c engine.Capture) (renames []engine.Rename, unlogged []string, err error) {
	solid := sqltext.Solid(sqltext.Postgres.Tokens(statement))
	if len(solid) == 0 {
		return nil, nil, nil
	}
	if err := refuseControl(solid); err != nil {
		return nil, nil, err
	}
	tx.spoiled = true // a script may change the session's settings
	if solid[0].Is("INSERT", "UPDATE", "DELETE", "MERGE") {
		return nil, nil, tx.exec(statement)
	}
	if err := tx.beginAltering(c); err != nil {
		return nil, nil, err
	}
	before, err := tx.rows(namesSQL)
	if err != nil {
		return nil, nil, err
	}
	tx.forget()
	tx.db.types.Clear()
	if err := tx.exec(statement); err != nil {
		return nil, nil, err
	}
	after, err := tx.rows(namesSQL)
	if err != nil {
		return nil, nil, err
	}
	for _, a := range tx.altering {
		if a.unlogged {
			continue
		}
		if err := tx.follow(a); err != nil {
			return nil, nil, err
		}
		if a.unlogged {
			unlogged = append(unlogged, a.survey.Name)
		}
	}
	return renamed(before, after), unlogged, nil
}

func (tx *transaction) beginAltering(c engine.Capture) error {
	if tx.altering != nil {
		return nil
	}
	return tx.review(engine.Capture{Tables: c.Tables}, func(p post, installed state, found *survey) {
		recorded, ok := installed.surveys[p.function]
		if !ok || found.OID == 0 {
			return
		}
		a := &altered{captured: *p.captured, perRow: p.perRow(&recorded), survey: *found}
		table := *p.table
		table.Columns = slices.Clone(table.Columns)
		a.captured.Table = &table
		tx.altering = append(tx.altering, a)
	})
}

// follow brings a table's capture up to date with the last statement.
func (tx *transaction) follow(a *altered) error {
	t, earlier := a.captured.Table, a.survey
	found, err := tx.survey(earlier.OID, captureName(t.ID))
	if err != nil {
		return err
	}
	if a.unlogged = found.missed(&earlier); found.OID == 0 {
		return nil
	}
	a.survey = found
	changed := false
	for _, was := range earlier.Columns {
		i := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.Name == was.Name })
		is := found.column(&earlier, was)
		switch {
		case i < 0 || is != nil && is.Name == was.Name:
		case is == nil:
			t.Columns[i].Name, changed, a.unlogged = "", true, a.unlogged || slices.Contains(t.Key, i)
		default:
			t.Columns[i].Name, changed = is.Name, true
		}
	}
	if !changed || a.unlogged {
		return nil
	}
	definition, err := tx.captureFunction(a.captured, a.perRow)
	if err != nil {
		return err
	}
	return tx.exec(definition)
}

// renamed compares two results of namesSQL. A table's columns come before it.
func renamed(before, after [][]any) (renames []engine.Rename) {
	now := map[[2]any][]any{}
	for _, row := range after {
		now[[2]any(row)] = row
	}
	for _, was := range before {
		switch is := now[[2]any(was)]; {
		case is == nil:
		case is[3] != was[3]:
			renames = append(renames, engine.Rename{Table: text(was[2]), Column: text(was[3]), To: text(is[3])})
		case !flag(was[1]) && is[2] != was[2]:
			renames = append(renames, engine.Rename{Table: text(was[2]), To: text(is[2])})
		}
	}
	return renames
}
