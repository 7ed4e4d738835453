package ledger

import (
	"slices"

	"github.com/satchel/satchel/txfile"
)

// Where no generator gives out a table's keys, the hub's applications may delete a row and give its key to a second
// row. A backup may have the first row, and work that nodes send again may mean the second. So the hub records such
// keys in its witness, from which a new epoch learns those of the past that it has lost.

// KeyRun is a range of a table's keys, among which the hub's applications may have used some a second time.
type KeyRun struct {
	Table txfile.TableID `json:"Table"`
	First int64          `json:"First"`
	Last  int64          `json:"Last"`
	// From and To are the first and the last cycle with such a use.
	From txfile.Cycle `json:"From"`
	To   txfile.Cycle `json:"To"`
	// LostBefore is 0 while this history has those cycles. Otherwise work with a lower base may have seen them.
	LostBefore txfile.Cycle `json:"LostBefore,omitempty"`
}

// maxKeyRuns bounds the runs of one table that are lost, and those that are not.
const maxKeyRuns = 64

// ReusedKeys has runs of keys, oldest first.
type ReusedKeys []KeyRun

// Add adds a run. To make room it joins the table's oldest two, which then cover more keys than were used again.
func (runs ReusedKeys) Add(run KeyRun) ReusedKeys {
	var alike []int
	for at, other := range runs {
		if other.Table == run.Table && (other.LostBefore == 0) == (run.LostBefore == 0) {
			alike = append(alike, at)
		}
	}
	if len(alike) >= maxKeyRuns {
		runs[alike[0]].join(runs[alike[1]])
		runs = slices.Delete(runs, alike[1], alike[1]+1)
	}
	return append(runs, run)
}

func (r *KeyRun) join(other KeyRun) {
	r.First, r.Last = min(r.First, other.First), max(r.Last, other.Last)
	r.From, r.To = min(r.From, other.From), max(r.To, other.To)
	r.LostBefore = max(r.LostBefore, other.LostBefore)
}

// LostSince returns the first lost cycle that may have given a key to a second row, or 0. base is the last cycle of
// this history that some work has seen.
func (runs ReusedKeys) LostSince(table txfile.TableID, key int64, base txfile.Cycle) (since txfile.Cycle) {
	for _, r := range runs {
		covers := r.Table == table && r.First <= key && key <= r.Last && base < r.LostBefore
		if covers && (since == 0 || r.From < since) {
			since = r.From
		}
	}
	return since
}

// RecordEndedKey records that the row with a key has ended, in a table whose keys may be used again.
func (s *State) RecordEndedKey(table txfile.TableID, key int64) {
	if s.HighestEnded == nil {
		s.HighestEnded = map[txfile.TableID]int64{}
	}
	if highest, known := s.HighestEnded[table]; !known || key > highest {
		s.HighestEnded[table] = key
	}
}

// RecordInsertedKeys keeps the part of a run of new rows' keys that earlier rows may have had.
func (s *State) RecordInsertedKeys(run KeyRun) {
	if highest, known := s.HighestEnded[run.Table]; known && run.First <= highest {
		run.Last = min(run.Last, highest)
		s.Reused = s.Reused.Add(run)
	}
}

// addLostReuse takes in the runs of replaced histories that this history lacks. It comes before the new epoch's branch.
func (s *State) addLostReuse(used Used) {
	own := slices.Clone(s.Reused)
	for _, run := range used.Reused {
		isShared := run.LostBefore == 0 && used.Epoch == s.Epoch() && run.To <= s.Cycle
		if !isShared && !slices.Contains(own, run) {
			run.LostBefore = s.Cycle + 2 // What the copy has in its log may get a cycle that both histories share.
			s.Reused = s.Reused.Add(run)
		}
	}
}
