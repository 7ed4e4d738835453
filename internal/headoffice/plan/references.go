package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// bindReferences adds the foreign keys of the table's `references`, which the schema does not declare.
func (b *binder) bindReferences(d *draft) {
	for _, e := range d.entry.References {
		c := b.findColumn(d, e.Name, e.Line)
		if c < 0 {
			continue
		}
		var parent *schema.Table
		if listed := b.listedTable(e.Value); listed != nil {
			parent = listed.atHub()
		} else {
			parent = b.findHubTable(e.Value, e.Line)
		}
		if parent == nil {
			continue
		}
		if len(parent.Key) != 1 {
			b.faults.Add(e.Line, "%s.%s cannot refer to %s, whose key has %d columns; "+
				"use {follow: %[3]s, by: [COLUMN, …]}, or give that table a `key` of one",
				d.Label, e.Name, e.Value, len(parent.Key))
			continue
		}
		// `defaults` may name a column that is, in the parent itself, the key.
		itself := parent == d.atHub() && c == parent.Key[0]
		declared := referenceBy(referencesTo(d.References, parent), []int{c}) != nil
		if !itself && !declared {
			d.References = append(d.References, undeclaredReference([]int{c}, parent))
		}
	}
}

// findReference returns the columns by which child refers to parent under a rule, and the columns
// that they refer to. It returns nil after a fault.
func (b *binder) findReference(child, parent *draft, rule rules.Rule) (from, to []int) {
	if len(rule.By) == 0 {
		return b.findOnlyReference(child, parent, rule.Line)
	}
	from = b.findColumns(child, rule.By, rule.Line)
	if from == nil {
		return nil, nil
	}
	if declared := referenceBy(referencesTo(child.References, parent.atHub()), from); declared != nil {
		return declared.Columns, collect(declared.To, parent.Column)
	}
	if len(from) != len(parent.Key) {
		b.faults.Add(rule.Line, "the key of %s is (%s); name as many columns of %s in `by`, in that order",
			parent.Label, strings.Join(parent.Names(parent.Key), ", "), child.Label)
		return nil, nil
	}
	if referenceBy(referencesTo(child.impliedReferences, parent.atHub()), from) == nil {
		child.impliedReferences = append(child.impliedReferences, undeclaredReference(from, parent.atHub()))
	}
	return from, parent.Key
}

// findOnlyReference is findReference for a rule without `by`, which needs exactly one foreign key.
func (b *binder) findOnlyReference(child, parent *draft, line int) (from, to []int) {
	candidates := referencesTo(child.References, parent.atHub())
	if len(candidates) == 0 {
		remedy := "add `by: COLUMN`, with the column of " + child.Label + " that holds the key of " + parent.Label
		if len(referencesTo(parent.References, child.atHub())) > 0 {
			remedy = "the foreign key runs the other way, so swap follow and referenced_by"
		}
		b.faults.Add(line, "%s has no foreign key to %s; %s", child.Label, parent.Label, remedy)
		return nil, nil
	}
	columnsOf := func(r *schema.Reference) string { return strings.Join(child.Names(r.Columns), ", ") }
	choices := slices.Compact(collect(candidates, columnsOf))
	if len(choices) > 1 {
		b.faults.Add(line, "%s has several foreign keys to %s; choose with `by: [%s]`",
			child.Label, parent.Label, strings.Join(choices, "]` or `by: ["))
		return nil, nil
	}
	return candidates[0].Columns, collect(candidates[0].To, parent.Column)
}

// undeclaredReference returns a foreign key from the columns to the key of parent.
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

// referenceBy returns the reference that is made of exactly these columns, or nil.
func referenceBy(references []*schema.Reference, columns []int) *schema.Reference {
	return first(references, func(r *schema.Reference) bool { return sameSet(r.Columns, columns) })
}
