// Package history says who did what to which row of the hub. It turns the log's
// entries into edits, stores them compactly, and sums up what is too old to keep.
// Start at Edit. Trail makes edits, Record packs them, and stamp.go says which transactions made them.
package history

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Kind is what an Edit did. The numbers are stored.
type Kind uint8

// The kinds of edit.
const (
	// Updated changed some columns.
	Updated Kind = 0
	// Inserted made a row, or moved one to the key.
	Inserted Kind = 1
	// Deleted ended a row. A row that has the key later is another.
	Deleted Kind = 2
	// Reloaded deleted a row and put it back. It is the same row, and some columns may differ.
	Reloaded Kind = 3
	// Arrived changed nothing: the row reached the Writer's node, which did not hold it, or with none, any nodes.
	Arrived Kind = 4
	// Unclear is any of the first four, from the history or the log of format 1.
	Unclear Kind = 5
	// Moved gave the row another key. A row that has this key later is another.
	Moved Kind = 6
)

// Edit is one writer's change to the row with some key.
type Edit struct {
	Kind   Kind
	Writer engine.Writer
	// Changed has the columns that were Updated, or that differ once Reloaded.
	Changed engine.Columns
	// Cycle distributed the edit. It is 0 while the edit is in the log.
	Cycle txfile.Cycle
	// Sums has what the `add` columns were before they were Updated or Reloaded. The value
	// that comes next for a column shows how much the edit added.
	Sums []Sum
}

// Sum is the old value of an `add` column.
type Sum struct {
	Column txfile.ColumnID
	Old    value.Key
}

// OldValue returns the value of an `add` column before the edit, if the edit has it.
func (e Edit) OldValue(column txfile.ColumnID) (old any, known bool) {
	for _, sum := range e.Sums {
		if sum.Column == column {
			return sum.Old.Value(), true
		}
	}
	return nil, false
}

// Ends reports whether the key stopped naming its row with the edit.
func (e Edit) Ends() bool { return e.Kind == Deleted || e.Kind == Moved }

// MayEnd reports whether the edit ended its row, or is too unclear to tell.
func (e Edit) MayEnd() bool { return e.Ends() || e.Kind == Unclear }
