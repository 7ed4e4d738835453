package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// The hub's triggers run again when survivors are brought back. This file takes back what they so do twice.

// Reassert makes a reject for each row that has been brought back, and that the hub's triggers have
// changed as they followed other such rows. The row had their effects already. It also makes one to
// remove each copy of a survivor that they have inserted. outcomes are those of the order so far.
func (s *Session) Reassert(outcomes []Outcome) (made []*ledger.Reject, err error) {
	r, err := s.beginReview()
	if err != nil {
		return nil, err
	}
	reassert := func(f comparison) error {
		triggered := func(e history.Edit) bool { return e.Kind == history.Updated && e.Cycle == 0 && bySurvivor(e) }
		if f.row == nil || f.Change.Op != txfile.Insert || !slices.ContainsFunc(f.edits, triggered) {
			return nil
		}
		before, err := r.ledger.Rejects().ByID(f.Reject)
		if err != nil || before == nil || before.State != rejects.Applied {
			return err
		}
		if c := before.History[len(before.History)-1].Correction; c != nil && c.Particular() {
			return nil // an operator wanted it otherwise
		}
		f.Certain = nil // what has been written since stands
		change, lacks, err := r.missingChange(f)
		if err != nil || !lacks || change.Op != txfile.Update || hasPlaceholder(change) {
			return err
		}
		reject, err := r.addReject(f, change, r.rejectReason(f, change))
		if err != nil {
			return err
		}
		made, f.Reject = append(made, reject), reject.ID
		return r.ledger.Survivors().SaveReview(f.Survivor, true)
	}
	tables, err := s.ledger.Survivors().Tables(false)
	if err != nil {
		return nil, err
	}
	blocked := blockedByAnotherRow(outcomes)
	for _, name := range tables {
		if err := r.eachSurvivor(name, false, reassert); err != nil {
			return nil, err
		}
		drops, err := r.dropCopies(name, blocked)
		if err != nil {
			return nil, err
		}
		made = append(made, drops...)
	}
	return made, r.requireApprovalOfRequests()
}
