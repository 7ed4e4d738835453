package schema

import (
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Row names one row of one table, as a map key.
type Row struct {
	Table txfile.TableID
	Key   value.Key
}

// Row returns the name of the row with that key.
func (t *Table) Row(key []any) Row { return Row{t.ID, t.Identify(t.Key, key)} }

// Before returns the values that the columns had before a change, and whether the change holds them all.
func (t *Table) Before(c txfile.Change, columns []int) ([]any, bool) {
	return t.pick(c, c.Old, columns)
}

// After returns the values that the columns have after a change, and whether the change holds them all.
func (t *Table) After(c txfile.Change, columns []int) ([]any, bool) {
	return t.pick(c, c.New, columns)
}

func (t *Table) pick(c txfile.Change, values []any, columns []int) ([]any, bool) {
	picked := make([]any, len(columns))
	complete := true
	for i, column := range columns {
		at := slices.Index(c.Columns, t.Columns[column].ID)
		if at >= 0 && values != nil {
			picked[i] = values[at]
			continue
		}
		at = slices.Index(t.Key, column)
		if at >= 0 && at < len(c.Key) {
			picked[i] = c.Key[at]
			continue
		}
		complete = false
	}
	return picked, complete
}

// Writes reports whether a change sets any of the columns.
func (t *Table) Writes(c txfile.Change, columns []int) bool {
	return c.Op == txfile.Insert || c.Op == txfile.Update &&
		slices.ContainsFunc(columns, func(column int) bool { return slices.Contains(c.Columns, t.Columns[column].ID) })
}

// Link is a Reference between two known tables.
type Link struct {
	Reference
	Child, Parent *Table
	// Targets holds the indexes of To in the parent.
	Targets []int
	// ToKey is set where Targets is the parent's key.
	ToKey bool
}

// Links resolves the references that lead from one of the tables to another.
func Links(tables []*Table) []Link {
	var links []Link
	database := Database{Tables: tables}
	for _, child := range tables {
		for _, reference := range child.References {
			link := Link{Reference: reference, Child: child, Parent: database.Table(reference.Table)}
			if link.Parent == nil {
				continue
			}
			for _, name := range reference.To {
				link.Targets = append(link.Targets, link.Parent.Column(name))
			}
			if len(link.Targets) == len(link.Columns) && !slices.Contains(link.Targets, -1) {
				link.ToKey = slices.Equal(link.Targets, link.Parent.Key)
				links = append(links, link)
			}
		}
	}
	return links
}

// Collations returns the collations under which the columns compare.
func (t *Table) Collations(columns []int) []string {
	collations := make([]string, len(columns))
	for i, column := range columns {
		collations[i] = t.Columns[column].Collation
	}
	return collations
}

// Cascades reports whether deleting a parent deletes or changes its children.
func (r Reference) Cascades() bool {
	return !r.Undeclared && r.OnDelete != "" && r.OnDelete != "RESTRICT"
}
