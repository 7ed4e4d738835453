package history

import "github.com/satchel/satchel/internal/db/engine"

// Forgotten is what stays known of a table's history once that is purged: the last
// cycle in which each kind of thing happened to any row. It proves, of work that
// comes very late, that there was nothing for it to miss.
type Forgotten struct {
	// Edited is the last cycle with any edit, and Ended the last in which a row may have ended.
	Edited uint64 `json:"Edited"`
	Ended  uint64 `json:"Ended,omitempty"`
	// Changed has the last cycle in which a column changed, by the number of its bit in a Mask.
	Changed map[int]uint64 `json:"Changed,omitempty"`
}

// Add takes in a cycle that is purged.
func (f *Forgotten) Add(cycle uint64, changed engine.Mask, ended bool) {
	f.Edited = max(f.Edited, cycle)
	if ended {
		f.Ended = max(f.Ended, cycle)
	}
	for bit := 0; changed>>bit != 0; bit++ {
		if changed>>bit&1 == 0 {
			continue
		}
		if f.Changed == nil {
			f.Changed = map[int]uint64{}
		}
		f.Changed[bit] = max(f.Changed[bit], cycle)
	}
}

// ChangedAfter returns the columns that changed in some row after a cycle.
func (f *Forgotten) ChangedAfter(cycle uint64) (changed engine.Mask) {
	for bit, last := range f.Changed {
		if last > cycle {
			changed |= 1 << bit
		}
	}
	return changed
}
