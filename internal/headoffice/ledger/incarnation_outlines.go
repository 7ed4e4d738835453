package ledger

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file has the transitions of an Incarnation whose refresh leaves out the rows that its node has.

// RecordOutlines keeps the outlines in the node's latest note, if the node needs a refresh.
func (i *Incarnation) RecordOutlines(outlines map[txfile.TableID]protocol.Outline) {
	if i.NeedsRefresh {
		i.Outlines = outlines
	}
}

// OutlinesFor returns the outlines for this cycle's refresh to compare with, given the version of the hub's schema
// for nodes. There are none if the node has another schema, or if the refresh must bring all rows for a repair.
func (i *Incarnation) OutlinesFor(schema uint32) map[txfile.TableID]protocol.Outline {
	isPresentSchema := func(names protocol.Names) bool { return names.Before == 0 }
	schemaIsLost := slices.ContainsFunc(i.Recovery.Names, isPresentSchema)
	if !i.Refreshing() || i.RefreshRepairs() || i.Format < 2 || i.Schema != schema || schemaIsLost {
		return nil
	}
	return i.Outlines
}

// RecordDeclined replaces a refresh that the node has declined, and all files after it, by a refresh of all rows.
// The caller drops the files that wait.
func (i *Incarnation) RecordDeclined(refresh txfile.Position) {
	const hadLeases = true
	i.Withdraw([]txfile.Position{refresh}, hadLeases)
	i.Outlines = nil
}
