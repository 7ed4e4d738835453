package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// The hub's triggers run again when survivors are brought back. This file undoes what they thereby do twice.

// RejectDoubledEffects makes a reject for each row that has been brought back, and that the hub's triggers have
// changed while other survivors came back: the row had those effects already. It also makes a reject to
// remove each copy of a survivor that the triggers have inserted. outcomes are those of the order so far.
func (s *Session) RejectDoubledEffects(outcomes []Outcome) (made []*ledger.Reject, err error) {
	r, err := s.beginReview()
	if err != nil {
		return nil, err
	}
	tables, err := s.ledger.Survivors().Tables(false)
	if err != nil {
		return nil, err
	}
	blocked := blockedByAnotherRow(outcomes)
	for _, table := range tables {
		updates, err := r.rejectTriggerUpdates(table)
		if err != nil {
			return nil, err
		}
		deletes, err := r.rejectCopies(table, blocked)
		if err != nil {
			return nil, err
		}
		made = append(made, updates...)
		made = append(made, deletes...)
	}
	return made, r.requireApprovalOfRequests()
}

// rejectTriggerUpdates makes the rejects that give a table's survivors back the values that triggers have changed.
func (r *review) rejectTriggerUpdates(table string) (made []*ledger.Reject, err error) {
	err = r.eachRow(table, allSurvivors, func(copies rowCopies) error {
		if copies.shareReject() {
			return nil // No one copy says what the row should be.
		}
		s := copies.current()
		changed, err := r.isChangedByTrigger(s)
		if err != nil || !changed {
			return err
		}
		s.Certain = nil // What has been written since stands.
		change, lacks, err := r.missingChange(s)
		if err != nil || !lacks || change.Op != txfile.Update || hasPlaceholder(change) {
			return err
		}
		reject, err := r.rejectSurvivor(s, change)
		if err != nil {
			return err
		}
		made = append(made, reject)
		return nil
	})
	return made, err
}

// isChangedByTrigger reports whether a survivor was brought back as it was, and the return of survivors has
// updated its row since the last cycle.
func (r *review) isChangedByTrigger(s comparedSurvivor) (bool, error) {
	isTriggered := func(e history.Edit) bool { return e.Kind == history.Updated && e.Cycle == 0 && bySurvivor(e) }
	if s.row == nil || s.Change.Op != txfile.Insert || !slices.ContainsFunc(s.edits, isTriggered) {
		return false, nil
	}
	reject, err := r.ledger.Rejects().ByID(s.Reject)
	if err != nil || reject == nil || reject.State != rejects.Applied {
		return false, err
	}
	correction := reject.History[len(reject.History)-1].Correction
	operatorChoseValues := correction != nil && correction.Particular()
	return !operatorChoseValues, nil
}
