package history

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// PurgeSummary is what stays known of a table's history once that is purged: the last
// cycle in which each kind of thing happened to any row. It proves, of work that
// comes very late, that there was nothing for it to miss.
type PurgeSummary struct {
	// Edited is the last cycle with any edit.
	Edited txfile.Cycle `json:"Edited"`
	// Ended is the last cycle in which a row may have ended.
	Ended txfile.Cycle `json:"Ended,omitempty"`
	// Changed has the last cycle in which a column changed, by the number of its bit in a Mask.
	Changed map[int]txfile.Cycle `json:"Changed,omitempty"`
}

// Add takes in a cycle that is purged.
func (f *PurgeSummary) Add(cycle txfile.Cycle, changed engine.Mask, ended bool) {
	f.Edited = max(f.Edited, cycle)
	if ended {
		f.Ended = max(f.Ended, cycle)
	}
	for bit := 0; changed>>bit != 0; bit++ {
		if changed>>bit&1 == 0 {
			continue
		}
		if f.Changed == nil {
			f.Changed = map[int]txfile.Cycle{}
		}
		f.Changed[bit] = max(f.Changed[bit], cycle)
	}
}

// ChangedAfter returns the columns that changed in some row after a cycle.
func (f *PurgeSummary) ChangedAfter(cycle txfile.Cycle) (changed engine.Mask) {
	for bit, last := range f.Changed {
		if last > cycle {
			changed |= 1 << bit
		}
	}
	return changed
}
