package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// findTables finds each listed table with its key, and gives out the ids.
func (b *binder) findTables() {
	b.replayRenames()
	for i := range b.file.Tables {
		rule := &b.file.Tables[i]
		find := b.userTable
		if rule.Query.Line != 0 {
			find = b.queryTable
		}
		t := find(rule)
		if t == nil {
			continue
		}
		twin := first(b.tables, func(d *draft) bool { return d.Label == t.Label || d.FullName() == t.FullName() })
		if twin != nil {
			b.faults.Add(rule.Line, "table %s is listed twice, here and on line %d; keep one, with a list of rules in its `send`", t.Label, twin.entry.Line)
			continue
		}
		b.tables = append(b.tables, &draft{Table: t, entry: rule, generatedKey: -1})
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

func (b *binder) userTable(rule *rules.Table) *Table {
	found := b.findHubTable(rule.Name, rule.Line)
	if found == nil {
		return nil
	}
	if found.Unusable != "" {
		b.faults.Add(rule.Line, "table %s cannot be sent: %s; until then, take it out of `tables`", found.FullName(), found.Unusable)
		return nil
	}
	t := *found
	t.Columns = slices.Clone(t.Columns)
	t.References = slices.Clone(t.References)
	t.Indexes = slices.Clone(t.Indexes)
	return &Table{Table: &t, Label: t.FullName()}
}

func (b *binder) bindKey(d *draft) {
	if d.RowID || d.Generator {
		d.generatedKey = d.Key[d.SerialPlace()]
	}
	stated := d.entry.Key
	if len(stated) == 0 || len(d.Key) > 0 && d.entry.Inherited[stated[0].Line] {
		if len(d.Key) == 0 {
			b.faults.Add(d.entry.Line, "table %s has no primary key; add `key: [COLUMN, …]` with the columns that identify a row", d.Label)
		}
		return
	}
	line := stated[0].Line
	key := b.findColumns(d, collect(stated, func(c rules.Column) string { return c.Value }), line)
	if key == nil || sameSet(key, d.Key) {
		return
	}
	for _, c := range key {
		if d.Columns[c].Generated {
			b.faults.Add(line, "%s.%s is generated, so it cannot be in the key; name the columns that it comes from", d.Label, d.Columns[c].Name)
		}
	}
	if len(d.Key) > 0 { // the primary key stays unique
		d.Indexes = append(d.Indexes, schema.Index{Unique: true, Terms: indexTerms(d.Table.Table, d.Key)})
	}
	d.Key = key
	d.KeyUndeclared = d.Query == nil
	d.RowID = false
	d.Generator = false
	d.Serial = 0
	d.FallsFrom = nil
	b.checkKeyIsUnique(d, line)
}

func indexTerms(t *schema.Table, columns []int) []schema.Term {
	return collect(columns, func(c int) schema.Term {
		return schema.Term{Column: t.Columns[c].Name, Collation: t.Columns[c].Collation}
	})
}

// checkKeyIsUnique checks that no two rows share a key that only the rules vouch for.
func (b *binder) checkKeyIsUnique(d *draft, line int) {
	duplicate, err := b.findDuplicate(d, d.Key)
	if err != nil {
		b.faults.Add(line, "the key of %s cannot be checked: %v; correct its `key` or `query`", d.Label, err)
	} else if duplicate != nil {
		b.faults.Add(line, "(%s) is no key of %s: several rows have %s; add a column to `key`, or remove the duplicates", b.syntax.Columns(d.Table.Table, d.Key), d.Label, value.ShowKey(duplicate))
	}
}

// findDuplicate returns values that several rows of a table have in the given columns, or nil.
func (b *binder) findDuplicate(d *draft, columns []int) (duplicate []any, err error) {
	source := ""
	if d.Query != nil {
		source = d.Query.SQL
	}
	err = b.tryAndUndo(func() (err error) {
		duplicate, err = b.firstRow(b.syntax.SelectDuplicate(d.Table.Table, columns, source))
		return err
	})
	return duplicate, err
}

// bindReferences adds the foreign keys that the schema does not declare.
func (b *binder) bindReferences(d *draft) {
	for _, e := range d.entry.References {
		c := b.findColumn(d, e.Name, e.Line)
		if c < 0 {
			continue
		}
		var parent *schema.Table
		if listed := b.listedTable(e.Value); listed != nil {
			parent = listed.Table.Table
		} else {
			parent = b.findHubTable(e.Value, e.Line)
		}
		if parent == nil {
			continue
		}
		if len(parent.Key) != 1 {
			b.faults.Add(e.Line, "%s.%s cannot refer to %s, whose key has %d columns; use {follow: %[3]s, by: [COLUMN, …]}, or give that table a `key` of one",
				d.Label, e.Name, e.Value, len(parent.Key))
			continue
		}
		// `defaults` may name a column that is, in the parent itself, the key.
		itself := parent == d.Table.Table && c == parent.Key[0]
		if !itself && referenceBy(referencesTo(d.References, parent), []int{c}) == nil {
			d.References = append(d.References, undeclaredReference([]int{c}, parent))
		}
	}
}

func undeclaredReference(columns []int, parent *schema.Table) schema.Reference {
	return schema.Reference{Columns: columns, Table: parent.FullName(), To: parent.Names(parent.Key), Undeclared: true}
}

// referencesTo returns those of the references that lead to columns of parent.
func referencesTo(references []schema.Reference, parent *schema.Table) (found []*schema.Reference) {
	for i, r := range references {
		if sameName(r.Table, parent.FullName()) && len(r.To) == len(r.Columns) && hasColumns(parent, r.To) {
			found = append(found, &references[i])
		}
	}
	return found
}

func referenceBy(references []*schema.Reference, columns []int) *schema.Reference {
	return first(references, func(r *schema.Reference) bool { return sameSet(r.Columns, columns) })
}
