package plan

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// migrationNameColumns are the columns by which tools name a migration. Django's journal and Prisma's
// have a key too, but that differs from site to site.
var migrationNameColumns = [][]string{{"app", "name"}, {"migration_name"}, {"version"}, {"name"}, {"migration"}}

// readJournal returns the rows of a local table that is a journal of migrations, and else nil.
func (b *binder) readJournal(d *draft) *schema.Journal {
	if !schema.IsJournal(d.Name) {
		return nil
	}
	identity := b.journalIdentity(d)
	columns := slices.Clone(identity)
	for i, c := range d.Columns {
		assigned := (d.RowID || d.Generator) && slices.Equal(d.Key, []int{i})
		if d.nodeNames[i] != "" && !c.Generated && !assigned {
			columns = union(columns, []int{i})
		}
	}
	if len(identity) == 0 {
		identity = columns
	}
	names := collect(columns, func(c int) string { return d.nodeNames[c] })
	journal := &schema.Journal{Columns: names, Identity: len(identity)}
	if slices.Contains(journal.Columns, "") {
		b.faults.Add(d.entry.Line, "%s is a journal of migrations, so send the columns that name one", d.Label)
		return nil
	}
	var rows [][]any
	err := b.tx.Select(engine.Selection{Table: d.Table.Table, Columns: columns}, func(row []any) error {
		if tookEffect(d.Names(columns), row) {
			rows = append(rows, row)
		}
		return nil
	})
	b.fail(err)
	slices.SortFunc(rows, func(x, y []any) int { return slices.CompareFunc(x, y, value.Kind{}.Compare) })
	for _, row := range rows {
		for i, column := range columns {
			row[i] = d.node.Columns[d.node.ColumnByID(d.Columns[column].ID)].InForm(row[i])
		}
		journal.Rows = append(journal.Rows, collect(row, asJSON))
	}
	return journal
}

func (b *binder) journalIdentity(d *draft) []int {
	if stated := d.entry.Key; len(stated) > 0 && !d.entry.Inherited[stated[0].Line] {
		return b.findColumns(d, collect(stated, func(c rules.Column) string { return c.Value }), stated[0].Line)
	}
	for _, names := range migrationNameColumns {
		if columns := collect(names, d.Column); !slices.Contains(columns, -1) {
			return columns
		}
	}
	return d.Key
}

// tookEffect is false for the row that Prisma keeps of a migration that failed.
func tookEffect(columns []string, row []any) bool {
	finished, rolledBack := slices.Index(columns, "finished_at"), slices.Index(columns, "rolled_back_at")
	return (finished < 0 || row[finished] != nil) && (rolledBack < 0 || row[rolledBack] == nil)
}

func asJSON(v any) json.RawMessage {
	text, _ := json.Marshal(value.JSON(v)) // value.JSON gives nothing that JSON refuses
	return text
}
