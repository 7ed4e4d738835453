package nodedb

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// A journal is the table in which a migration tool lists the migrations that it has run.

// migrationName spells the columns that identify a row of a journal.
func migrationName(identity []any) string {
	parts := make([]string, len(identity))
	for i, v := range identity {
		parts[i], _ = value.Text.Convert(v).(string)
	}
	return strings.Join(parts, ".")
}

func decodeRow(raw []json.RawMessage) (row []any, err error) {
	row = make([]any, len(raw))
	for i := range raw {
		row[i], err = value.FromJSON(raw[i])
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

// journalRows returns the rows of a journal, which may be nil, and the names of their migrations.
func journalRows(j *schema.Journal) (rows [][]any, names []string, err error) {
	if j == nil {
		return nil, nil, nil
	}
	for _, raw := range j.Rows {
		row, err := decodeRow(raw)
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, row)
		names = append(names, migrationName(row[:j.Identity]))
	}
	return rows, names, nil
}

// migrationsRun returns the names of the migrations in the node's own copy of a journal.
func (d *DB) migrationsRun(table string, j *schema.Journal) (run map[string]bool, err error) {
	identity := make([]string, j.Identity)
	for i, name := range j.Columns[:j.Identity] {
		identity[i] = "+t." + sqlite.Quote(name)
	}
	sql := "SELECT " + strings.Join(identity, ", ") + " FROM " + sqlite.InMain(table) + " AS t"
	if slices.Contains(j.Columns, "rolled_back_at") {
		sql += " WHERE rolled_back_at IS NULL"
	}
	run = map[string]bool{}
	err = d.conn.Query(sql, func(row []any) error {
		run[migrationName(row)] = true
		return nil
	})
	if isRefusal(err) { // the table has gone, so it lists none
		return run, nil
	}
	return run, err
}

// followJournal lists the hub's migrations as run, since the node now has their effects, and
// removes those that the hub has taken back. was is the journal in the old schema, or nil.
func (r *schemaChange) followJournal(table string, was, j *schema.Journal) error {
	rows, names, err := journalRows(j)
	if err != nil {
		return err
	}
	oldRows, oldNames, err := journalRows(was)
	if err != nil {
		return err
	}
	for i, row := range oldRows {
		if slices.Contains(names, oldNames[i]) || !slices.Equal(was.Columns[:was.Identity], j.Columns[:j.Identity]) {
			continue
		}
		sql := "DELETE FROM " + sqlite.InMain(table) + " WHERE " + quoteList(j.Columns[:j.Identity], " = ?", " AND ")
		if err := r.d.exec(sql, row[:j.Identity]...); err != nil {
			return err
		}
	}
	run, err := r.d.migrationsRun(table, j)
	if err != nil {
		return err
	}
	insert := "INSERT INTO " + sqlite.InMain(table) + " (" + quoteList(j.Columns, "", ", ") + ") VALUES " +
		placeholders(len(j.Columns))
	for i, row := range rows {
		if run[names[i]] {
			continue
		}
		if err := r.d.exec(insert, row...); err != nil {
			return err
		}
	}
	return nil
}

// UnreleasedMigrations returns, in order, the migrations in the node's journals that neither s nor any
// of the later schemas has. It only reads.
func (d *DB) UnreleasedMigrations(s *schema.NodeSchema, later ...*schema.NodeSchema) (unreleased []string, err error) {
	for _, local := range s.Local {
		if local.Journal == nil {
			continue
		}
		run, err := d.migrationsRun(local.Table.Name, local.Journal)
		if err != nil {
			return nil, err
		}
		for _, version := range append([]*schema.NodeSchema{s}, later...) {
			if err := removeReleased(run, version.LocalByID(local.Table.ID)); err != nil {
				return nil, err
			}
		}
		for name := range run {
			unreleased = append(unreleased, name)
		}
	}
	slices.Sort(unreleased)
	return unreleased, nil
}

// removeReleased removes from run the migrations that a schema's journal has.
func removeReleased(run map[string]bool, local *schema.Local) error {
	if local == nil { // the rules no longer list it, so no migration in it is awaited
		clear(run)
		return nil
	}
	_, names, err := journalRows(local.Journal)
	if err != nil {
		return err
	}
	for _, name := range names {
		delete(run, name)
	}
	return nil
}
