package rejects

import (
	"slices"

	"github.com/satchel/satchel/txfile"
)

// Missed covers the cycles that a node has set aside. They count towards the base of what it writes
// meanwhile, and yet it has not seen them. The zero value covers none.
type Missed struct {
	// The cycles are among those after After, up to Last.
	After uint64 `json:"After"`
	Last  uint64 `json:"Last"`
	// Tables are those that they changed.
	Tables []txfile.TableID `json:"Tables"`
}

// With returns m and further cycles. tables has all that are set aside by now.
func (m Missed) With(after, last uint64, tables []txfile.TableID) Missed {
	if m.Last != 0 {
		after = min(after, m.After)
	}
	return Missed{after, max(last, m.Last), tables}
}

// HadAll returns the cycle up to which the writer's node had all changes to a table.
func (w Writer) HadAll(table txfile.TableID) uint64 {
	if slices.Contains(w.Missed.Tables, table) {
		return min(w.Base, w.Missed.After)
	}
	return w.Base
}

// Had reports whether the writer's node had a cycle's changes to a table.
func (w Writer) Had(table txfile.TableID, cycle uint64) bool {
	return cycle <= w.HadAll(table) || w.Missed.Last < cycle && cycle <= w.Base
}
