package distribute

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
)

// refreshReloads returns those that go with a recipient's refresh, given the cycle's own.
// The node overwrites the tables that they leave out.
func (cy *cycle) refreshReloads(r *recipient, own []protocol.Reload) []protocol.Reload {
	if !r.RefreshRepairs() {
		return nil
	}
	reloads := slices.Clone(own)
	for _, t := range cy.Plan.Tables {
		reloads = append(reloads, protocol.Reload{Table: t.ID, Compare: protocol.Repair})
	}
	return reloads
}
