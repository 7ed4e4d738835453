package plan

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// This file binds the tables with `send: local`. They are in the nodes' schema, and nowhere else in a plan.

// splitLocal returns the rules without the local tables, and those tables.
func splitLocal(all *rules.File) (sent *rules.File, local []rules.Table) {
	file := *all
	file.Tables = nil
	for _, t := range all.Tables {
		if t.Local {
			local = append(local, t)
		} else {
			file.Tables = append(file.Tables, t)
		}
	}
	return &file, local
}

// findLocalTables binds their columns.
func (b *binder) findLocalTables() {
	for i := range b.localEntries {
		rule := &b.localEntries[i]
		t := b.userTable(rule)
		if t == nil {
			continue
		}
		if twin := lookup(slices.Concat(b.tables, b.local), t.Label, draftLabel); twin != nil {
			b.faults.Add(rule.Line, "table %s is listed twice, here and on line %d; keep one", t.Label, twin.entry.Line)
			continue
		}
		d := &draft{Table: t, entry: rule, generatedKey: -1}
		b.assignLocalIDs(d)
		b.bindFields(d)
		b.bindForms(d)
		b.local = append(b.local, d)
	}
}

func draftLabel(d *draft) string { return d.Label }

// assignLocalIDs gives a table and its columns their ids, by which nodes follow renames.
func (b *binder) assignLocalIDs(d *draft) {
	was := b.previousLocalTable(cmp.Or(d.entry.As.Value, d.Name))
	if was == nil {
		b.plan.LastTable++
		was = &schema.Table{ID: b.plan.LastTable}
	}
	d.ID = was.ID
	var next txfile.ColumnID
	for _, c := range was.Columns {
		next = max(next, c.ID+1)
	}
	for i := range d.Columns {
		if at := was.Column(d.Columns[i].Name); at >= 0 {
			d.Columns[i].ID = was.Columns[at].ID
		} else {
			d.Columns[i].ID = next
			next++
		}
	}
	d.LastColumn = next
}

// previousLocalTable returns a local table as the previous plan had it, but with the names of now, or nil.
func (b *binder) previousLocalTable(name string) *schema.Table {
	for _, local := range b.previous.Node.Local {
		t := *local.Table
		t.Columns = slices.Clone(t.Columns)
		for _, rename := range b.input.Renames {
			switch at := t.Column(rename.Column); {
			case !sameName(rename.Table, t.Name):
			case rename.Column == "":
				t.Name = rename.To
			case at >= 0:
				t.Columns[at].Name = rename.To
			}
		}
		if sameName(t.Name, name) {
			return &t
		}
	}
	return nil
}

// planLocalTables adds them to the nodes' schema. The model must be empty, and stays so.
func (b *binder) planLocalTables(model atnode.Model) {
	slices.SortFunc(b.local, func(x, y *draft) int { return cmp.Compare(x.ID, y.ID) })
	for _, d := range b.local {
		b.startNodeTable(d)
		b.planNodeTable(d, model)
		b.plan.Node.Local = append(b.plan.Node.Local, schema.Local{Table: d.node, Journal: b.readJournal(d)})
	}
}
