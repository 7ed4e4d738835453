package plan

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// migrationNameColumns are the columns by which tools name a migration, the likeliest first. Django's journal
// and Prisma's have a key too, but its values differ from site to site.
var migrationNameColumns = [][]string{{"app", "name"}, {"migration_name"}, {"version"}, {"name"}, {"migration"}}

// readJournal returns the rows of a local table that is a journal of migrations. For any other table it
// returns nil.
func (b *binder) readJournal(d *draft) *schema.Journal {
	if !schema.IsJournal(d.Name) {
		return nil
	}
	identity := b.journalIdentity(d)
	columns := union(slices.Clone(identity), d.journalColumns())
	if len(identity) == 0 {
		identity = columns
	}
	names := collect(columns, func(c int) string { return d.nodeNames[c] })
	if slices.Contains(names, "") {
		b.faults.Add(d.entry.Line, "%s is a journal of migrations, so send the columns that name one", d.Label)
		return nil
	}
	return &schema.Journal{Columns: names, Identity: len(identity), Rows: b.readJournalRows(d, columns)}
}

// journalColumns returns the sent columns of a journal, without those that each site's database fills in.
func (d *draft) journalColumns() (columns []int) {
	for i, c := range d.Columns {
		generatedKey := (d.RowID || d.Generator) && slices.Equal(d.Key, []int{i})
		if d.nodeNames[i] != "" && !c.Generated && !generatedKey {
			columns = append(columns, i)
		}
	}
	return columns
}

// readJournalRows returns the applied migrations, sorted, with their values in the forms of nodes.
func (b *binder) readJournalRows(d *draft, columns []int) (encoded [][]json.RawMessage) {
	var rows [][]any
	err := b.tx.Select(engine.Selection{Table: d.atHub(), Columns: columns}, func(row []any) error {
		if tookEffect(d.Names(columns), row) {
			rows = append(rows, row)
		}
		return nil
	})
	b.fail(err)
	slices.SortFunc(rows, func(x, y []any) int { return slices.CompareFunc(x, y, value.Kind{}.Compare) })
	for _, row := range rows {
		for i, column := range columns {
			atNode := d.node.ColumnByID(d.Columns[column].ID)
			row[i] = d.node.Columns[atNode].InForm(row[i])
		}
		encoded = append(encoded, collect(row, asJSON))
	}
	return encoded
}

// journalIdentity returns the columns that name a migration in a journal.
func (b *binder) journalIdentity(d *draft) []int {
	if stated := d.entry.Key; len(stated) > 0 && !d.entry.Inherited[stated[0].Line] {
		return b.findStatedKey(d)
	}
	for _, names := range migrationNameColumns {
		if columns := collect(names, d.Column); !slices.Contains(columns, -1) {
			return columns
		}
	}
	return d.Key
}

// tookEffect reports whether a journal's row is of a migration that was applied. Prisma also keeps a row for
// one that failed.
func tookEffect(columns []string, row []any) bool {
	finished, rolledBack := slices.Index(columns, "finished_at"), slices.Index(columns, "rolled_back_at")
	return (finished < 0 || row[finished] != nil) && (rolledBack < 0 || row[rolledBack] == nil)
}

func asJSON(v any) json.RawMessage {
	text, _ := json.Marshal(value.JSON(v)) // value.JSON gives nothing that JSON refuses
	return text
}
