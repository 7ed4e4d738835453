package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// findTables finds each listed table and its key, and gives out the ids of tables and columns.
func (b *binder) findTables() {
	b.replayRenames()
	for i := range b.file.Tables {
		b.addTable(&b.file.Tables[i])
	}
	b.pairWithPrevious()
	for _, d := range b.tables {
		b.bindKey(d)
		b.assignIDs(d)
	}
	if b.faults.Err() == nil {
		b.defineQueries()
	}
}

// addTable adds the draft for an entry of `tables`, or records a fault.
func (b *binder) addTable(entry *rules.Table) {
	find := b.userTable
	if entry.Query.Line != 0 {
		find = b.queryTable
	}
	t := find(entry)
	if t == nil {
		return
	}
	duplicate := first(b.tables, func(d *draft) bool { return d.Label == t.Label || d.FullName() == t.FullName() })
	if duplicate != nil {
		b.faults.Add(entry.Line, "table %s is listed twice, here and on line %d; "+
			"keep one, with a list of rules in its `send`", t.Label, duplicate.entry.Line)
		return
	}
	b.tables = append(b.tables, newDraft(t, entry))
}

// userTable returns a copy of the hub's table that an entry names. It returns nil after a fault.
func (b *binder) userTable(entry *rules.Table) *Table {
	found := b.findHubTable(entry.Name, entry.Line)
	if found == nil {
		return nil
	}
	if found.Unusable != "" {
		b.faults.Add(entry.Line, "table %s cannot be sent: %s; until then, take it out of `tables`",
			found.FullName(), found.Unusable)
		return nil
	}
	t := *found
	t.Columns = slices.Clone(t.Columns)
	t.References = slices.Clone(t.References)
	t.Indexes = slices.Clone(t.Indexes)
	return &Table{Table: &t, Label: t.FullName()}
}

// bindKey gives the table the key that the rules state, if they state one, in place of its primary key.
func (b *binder) bindKey(d *draft) {
	if d.RowID || d.Generator {
		d.generatedKey = d.Key[d.SerialPlace()]
	}
	stated := d.entry.Key
	if len(stated) == 0 {
		if len(d.Key) == 0 {
			b.faults.Add(d.entry.Line, "table %s has no primary key; "+
				"add `key: [COLUMN, …]` with the columns that identify a row", d.Label)
		}
		return
	}
	line := stated[0].Line
	if len(d.Key) > 0 && d.entry.Inherited[line] {
		return // a `key` in `defaults` is only for the tables without a primary key
	}
	key := b.findStatedKey(d)
	if key == nil || sameSet(key, d.Key) {
		return
	}
	for _, c := range key {
		if d.Columns[c].Generated {
			b.faults.Add(line, "%s.%s is generated, so it cannot be in the key; name the columns that it comes from",
				d.Label, d.Columns[c].Name)
		}
	}
	if len(d.Key) > 0 { // the primary key stays unique
		d.Indexes = append(d.Indexes, schema.Index{Unique: true, Terms: indexTerms(d.atHub(), d.Key)})
	}
	d.Key = key
	d.KeyUndeclared = d.Query == nil
	d.RowID = false
	d.Generator = false
	d.Serial = 0
	d.FallsFrom = nil
	b.checkKeyIsUnique(d, line)
}

// findStatedKey returns the columns of the table's `key`, which it must have. It returns nil after a fault.
func (b *binder) findStatedKey(d *draft) []int {
	names := collect(d.entry.Key, func(c rules.Column) string { return c.Value })
	return b.findColumns(d, names, d.entry.Key[0].Line)
}

// indexTerms returns the terms of an index on the columns, each with the column's own collation.
func indexTerms(t *schema.Table, columns []int) []schema.Term {
	return collect(columns, func(c int) schema.Term {
		return schema.Term{Column: t.Columns[c].Name, Collation: t.Columns[c].Collation}
	})
}

// checkKeyIsUnique records a fault if two rows share a key that the database does not enforce.
func (b *binder) checkKeyIsUnique(d *draft, line int) {
	duplicate, err := b.findDuplicate(d, d.Key)
	if err != nil {
		b.faults.Add(line, "the key of %s cannot be checked: %v; correct its `key` or `query`", d.Label, err)
	} else if duplicate != nil {
		columns := b.syntax.Columns(d.atHub(), d.Key)
		b.faults.Add(line, "(%s) is no key of %s: several rows have %s; "+
			"add a column to `key`, or remove the duplicates", columns, d.Label, value.ShowKey(duplicate))
	}
}

// findDuplicate returns values that several rows of a table have in the given columns, or nil.
func (b *binder) findDuplicate(d *draft, columns []int) (duplicate []any, err error) {
	source := ""
	if d.Query != nil {
		source = d.Query.SQL
	}
	err = b.tryAndUndo(func() (err error) {
		duplicate, err = b.firstRow(b.syntax.SelectDuplicate(d.atHub(), columns, source))
		return err
	})
	return duplicate, err
}
