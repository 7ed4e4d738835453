package schema

import "slices"

// Identifies reports whether the child's key holds the parent's, as an order's lines hold
// its number. Such a row is the same row only for as long as its parent is.
func (l Link) Identifies() bool {
	return l.ToKey && l.Child != l.Parent &&
		!slices.ContainsFunc(l.Columns, func(column int) bool { return !slices.Contains(l.Child.Key, column) })
}
