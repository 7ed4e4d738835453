package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// addedSinceLoss returns the rows whose sums have changed since a recipient's past left the
// hub's, if it is to get the refresh that follows a restore.
func (cy *cycle) addedSinceLoss(r *recipient) (map[schema.Row]bool, error) {
	if !r.NeedsRefresh || r.Acked.Number >= r.LostBefore || !r.Recovery.Accounted {
		return nil, nil
	}
	shared := r.Recovery.Branch.Shared
	if cy.added[shared] != nil {
		return cy.added[shared], nil
	}
	added := map[schema.Row]bool{}
	for _, t := range cy.Plan.Tables {
		if len(t.Sums) == 0 {
			continue
		}
		note := func(key value.Key, e history.Edit) {
			if len(e.Sums) > 0 {
				added[schema.Row{Table: t.ID, Key: key}] = true
			}
		}
		if err := cy.ledger.History().Edits(t.ID, false, shared, cy.state.Cycle, note); err != nil {
			return nil, err
		}
		if recent := cy.outbox.edits[t.ID]; recent != nil {
			for _, part := range recent.All.Parts {
				history.Unpack(part, cy.record.Number, note)
			}
		}
	}
	if cy.added == nil {
		cy.added = map[uint64]map[schema.Row]bool{}
	}
	cy.added[shared] = added
	return added, nil
}
