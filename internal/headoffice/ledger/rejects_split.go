package ledger

import (
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Splitting is how far a reject has been taken apart. That may take several commits.
type Splitting struct {
	// Done counts the changes whose parts are applied, or are rejects.
	Done int `json:"Done"`
	// Left counts the parts that are rejects.
	Left int `json:"Left"`
	// WasApplied is what Reject.WasApplied would be, if the rules did not ask for the split.
	WasApplied bool `json:"WasApplied,omitempty"`
	// Order is the operator's order, or nil if the rules ask for the split.
	Order *rejects.Event `json:"Order,omitempty"`
}

// pauses counts the pauses between the changes of a transaction, by their length.
type pauses map[txfile.Pause]int

// countFrom counts the pauses of at least a length.
func (p pauses) countFrom(shortest txfile.Pause) (count int) {
	for length, n := range p {
		if length >= shortest {
			count += n
		}
	}
	return count
}

// splitAt returns the shortest pause that is taken for a commit. A transaction has pauses of its own, as when it
// waits for the processor, and they are short beside the pauses between commits. So the measure is the length that
// a quarter of the pauses reach, and pauses far below that do not count.
func (p pauses) splitAt() txfile.Pause {
	usual := txfile.Pause(1)
	for length := range p {
		if 4*p.countFrom(length) >= p.countFrom(1) {
			usual = max(usual, length)
		}
	}
	return max(usual-1, 1)
}

// countPause takes the next change of a reject that is being stored.
func (r *Reject) countPause(found pauses, c txfile.Change) {
	if c.Pause > 0 && r.Changes > 0 {
		found[c.Pause]++
	}
}

// findParts works out how the reject would be split. A reject that holds anything but a node's own commits, each
// whole, cannot be split.
func (r *Reject) findParts(found pauses) {
	if len(found) == 0 || r.Apart || r.Adopted || r.Oversized || r.Survivor {
		return
	}
	r.SplitAt = found.splitAt()
	r.Parts = found.countFrom(r.SplitAt) + 1
}
