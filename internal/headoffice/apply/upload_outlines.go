package apply

import (
	"math"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// recordRefreshNeeds records what a node's latest note says of its refresh: which rows the node has, or that it
// has declined a refresh that left rows out.
func (in *intake) recordRefreshNeeds() error {
	i, declined := in.incarnation, in.upload.Up.Declined
	if !in.isNote() || in.upload.Ack != i.Acked {
		return nil
	}
	i.RecordOutlines(in.knownOutlines())
	if declined.Number == 0 {
		return nil
	}
	waits, _, err := in.ledger.Files().Sent(i, declined)
	if err != nil || !waits {
		return err
	}
	i.RecordDeclined(declined)
	return in.ledger.Files().DropThrough(i, math.MaxInt64)
}

// knownOutlines returns the upload's valid outlines of the tables that exist.
func (in *intake) knownOutlines() map[txfile.TableID]protocol.Outline {
	known := map[txfile.TableID]protocol.Outline{}
	for table, outline := range in.upload.Up.Outlines {
		if in.catalog.tables[table] != nil && outline.Valid() {
			known[table] = outline
		}
	}
	return known
}
