package plan

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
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

// findLocalTables finds each local table, and binds its columns.
func (b *binder) findLocalTables() {
	for i := range b.localEntries {
		entry := &b.localEntries[i]
		t := b.userTable(entry)
		if t == nil {
			continue
		}
		if duplicate := lookup(slices.Concat(b.tables, b.local), t.Label, draftLabel); duplicate != nil {
			b.faults.Add(entry.Line, "table %s is listed twice, here and on line %d; keep one",
				t.Label, duplicate.entry.Line)
			continue
		}
		d := newDraft(t, entry)
		b.assignLocalIDs(d)
		b.bindFields(d)
		b.bindForms(d)
		b.local = append(b.local, d)
	}
}

// previousLocalTable returns a local table as the previous plan had it, but with today's names; or nil.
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

// planLocalTables adds the local tables to the nodes' schema. The model must be empty, and stays so.
func (b *binder) planLocalTables(model atnode.Model) {
	slices.SortFunc(b.local, func(x, y *draft) int { return cmp.Compare(x.ID, y.ID) })
	for _, d := range b.local {
		b.startNodeTable(d)
		b.planNodeTable(d, model)
		journal := b.readJournal(d)
		b.plan.Node.Local = append(b.plan.Node.Local, schema.Local{Table: d.node, Journal: journal})
	}
}
