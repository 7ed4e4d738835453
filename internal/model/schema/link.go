package schema

import "slices"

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

// Identifies reports whether the child's key holds the parent's, as an order's lines hold
// its number. Such a row is the same row only for as long as its parent is.
func (l Link) Identifies() bool {
	outsideKey := func(column int) bool { return !slices.Contains(l.Child.Key, column) }
	return l.ToKey && l.Child != l.Parent && !slices.ContainsFunc(l.Columns, outsideKey)
}

// Cascades reports whether deleting a parent deletes or changes its children.
func (r Reference) Cascades() bool {
	return !r.Undeclared && r.OnDelete != "" && r.OnDelete != "RESTRICT"
}

// ReferencedTable returns the table that a column's foreign key refers to, or "".
func (t *Table) ReferencedTable(column int) string {
	for _, r := range t.References {
		if slices.Contains(r.Columns, column) {
			return r.Table
		}
	}
	return ""
}
