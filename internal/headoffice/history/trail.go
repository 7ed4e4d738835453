package history

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Trail turns the log's entries for one key, oldest first, into edits. The zero
// value has none.
type Trail struct {
	edits []Edit
	// first is room for the one edit that most rows have. So a Trail must not be copied.
	first [1]Edit
	// deletion is the last Delete that no Insert has followed. The row may have survived it.
	deletion *deletion
}

// deletion is a logged Delete, with the old values of the row's sums.
type deletion struct {
	writer engine.Writer
	moved  bool
	sums   []Sum
}

func (d *deletion) edit() Edit {
	if d.moved {
		return Edit{Kind: Moved, Writer: d.writer}
	}
	return Edit{Kind: Deleted, Writer: d.writer}
}

// Add takes the next entry of a table's log, with the old values of the sums that it changes or deletes.
func (t *Trail) Add(table *schema.Table, e engine.Entry, sums ...Sum) {
	switch {
	case e.Op == txfile.Delete:
		t.deletion = &deletion{writer: e.Writer, moved: e.Moved, sums: sums}
	case e.Op == txfile.Insert:
		t.insert(table, e)
	case e.Moved:
		t.edits = append(t.edits, Edit{Kind: Moved, Writer: e.Writer}, Edit{Kind: Inserted, Writer: e.Writer})
	default:
		t.append(Edit{Kind: Updated, Writer: e.Writer, Changed: e.Changed, Sums: sums})
	}
}

// insert takes an Insert, which after a Delete either puts the row back or makes another.
func (t *Trail) insert(table *schema.Table, e engine.Entry) {
	deleted := t.deletion
	t.deletion = nil
	switch {
	case deleted == nil && len(t.edits) > 0: // an insert may be logged twice
	case deleted == nil:
		t.append(Edit{Kind: Inserted, Writer: e.Writer})
	case !deleted.moved && namesKey(table, e):
		t.append(Edit{Kind: Reloaded, Writer: e.Writer, Sums: deleted.sums})
	default:
		t.edits = append(t.edits, deleted.edit(), Edit{Kind: Inserted, Writer: e.Writer})
	}
}

// namesKey reports whether an application chose the key of an Insert. Satchel
// always writes a node's key out, so where keys are generated, it takes the
// writer's word that the row is the one that had the key.
func namesKey(table *schema.Table, e engine.Entry) bool {
	if e.Moved || e.KeyChosen {
		return false
	}
	byHubSQL := e.Writer.Node == 0 || e.Triggered || HasFlag(e.Writer.Stamp, BySQL)
	return byHubSQL || HasFlag(e.Writer.Stamp, Saved) || !GeneratesKeys(table)
}

// append adds an edit, or joins it to the last if that is of its kind and writer.
func (t *Trail) append(e Edit) {
	if t.edits == nil {
		t.edits = t.first[:0]
	} else {
		last := &t.edits[len(t.edits)-1]
		if last.Kind == e.Kind && last.Writer == e.Writer {
			last.join(e)
			return
		}
	}
	t.edits = append(t.edits, e)
}

// join merges a later edit into e. Of each sum, the oldest value stays.
func (e *Edit) join(next Edit) {
	e.Changed = e.Changed.Union(next.Changed)
	for _, sum := range next.Sums {
		if !slices.ContainsFunc(e.Sums, func(s Sum) bool { return s.Column == sum.Column }) {
			e.Sums = append(e.Sums, sum)
		}
	}
}

// MayBeGone reports whether only the table can say if the row is still there.
func (t *Trail) MayBeGone() bool { return t.deletion != nil }

// WasPutBack reports whether the row was reloaded, and so needs SetDifferences.
func (t *Trail) WasPutBack() bool {
	return slices.ContainsFunc(t.edits, func(e Edit) bool { return e.Kind == Reloaded })
}

// WasReplaced reports whether another row has taken the key of one that was deleted.
func (t *Trail) WasReplaced() bool { return slices.ContainsFunc(t.edits, Edit.Ends) }

// MarkReplaced says that what was put back is another row after all.
func (t *Trail) MarkReplaced() {
	var edits []Edit
	for _, e := range t.edits {
		if e.Kind == Reloaded {
			edits = append(edits, Edit{Kind: Deleted, Writer: e.Writer})
			e = Edit{Kind: Inserted, Writer: e.Writer}
		}
		edits = append(edits, e)
	}
	t.edits = edits
}

// MarkUnclear says that what was put back may be another row.
func (t *Trail) MarkUnclear() {
	for i := range t.edits {
		if t.edits[i].Kind == Reloaded {
			t.edits[i].Kind = Unclear
		}
	}
}

// SetDifferences takes the columns in which the row now differs from what was deleted. A column that an update changed
// stays with that update's writer.
func (t *Trail) SetDifferences(columns engine.Columns) {
	for _, e := range t.edits {
		if e.Kind == Updated {
			columns = columns.Without(e.Changed)
		}
	}
	for i := range t.edits {
		if t.edits[i].Kind == Reloaded {
			t.edits[i].Changed = columns
		}
	}
}

// Edits returns the edits, oldest first. exists says whether a row has the key now.
func (t *Trail) Edits(exists bool) []Edit {
	if exists || t.deletion == nil {
		return t.edits
	}
	return append(t.edits, t.deletion.edit())
}

// GeneratesKeys reports whether a table's key is a number that says nothing of its
// row, so that two rows with one key need have nothing in common. A key that is
// also a foreign key names its parent.
func GeneratesKeys(t *schema.Table) bool {
	if len(t.Key) != 1 || t.Columns[t.Key[0]].Affinity != value.Integer {
		return false
	}
	hasKey := func(r schema.Reference) bool { return slices.Contains(r.Columns, t.Key[0]) }
	return !slices.ContainsFunc(t.References, hasKey)
}
