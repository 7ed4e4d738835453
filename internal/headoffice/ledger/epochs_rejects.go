package ledger

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
)

// outdate marks, as an epoch begins, the rejects that an earlier restore has left.
func (s RejectStore) outdate(e protocol.Epoch) error {
	all, err := s.Select(rejects.Filter{Closed: true})
	if err != nil {
		return err
	}
	for _, r := range all {
		if !r.WasApplied || r.OutdatedBy != (protocol.Epoch{}) {
			continue
		}
		r.OutdatedBy = e
		if err := s.Save(r); err != nil {
			return err
		}
	}
	return nil
}

// AppliedInPastOf reports whether the reject's work had been applied in the past that was lost as an epoch began.
func (r *Reject) AppliedInPastOf(e protocol.Epoch) bool {
	return r.WasApplied && (r.OutdatedBy == (protocol.Epoch{}) || r.OutdatedBy.After(e))
}

// MarkWasApplied records that the reject's work was applied in the past that the hub has last lost.
func (r *Reject) MarkWasApplied() {
	r.WasApplied = true
	r.OutdatedBy = protocol.Epoch{}
}
