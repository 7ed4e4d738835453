package rejects

import (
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
