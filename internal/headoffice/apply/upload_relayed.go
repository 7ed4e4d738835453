package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// When a branch is restored or rebuilt, its nodes send their work again, and it relays that under new numbers of its
// own. So a hub knows relayed work by its origin. The branch is sent that knowledge, and then skips the work itself.

// originRecord is what the hub has had from one origin.
type originRecord struct {
	// highest is the highest number of all, and purged the highest of those whose digests are gone.
	highest, purged txfile.TxNumber
	// digests has the transactions from the number loadedFrom on. It is nil until it is needed.
	digests    map[txfile.TxNumber][]uint32
	loadedFrom txfile.TxNumber
	unsaved    []protocol.TxName
}

func (r *originRecord) index(names ...protocol.TxName) {
	for _, name := range names {
		r.digests[name.Number] = append(r.digests[name.Number], name.Digest)
	}
}

// adoptRelayed stores, at a branch, the list that has come from the hub above.
func (in *intake) adoptRelayed() error {
	branch := in.work.branch()
	if branch == nil {
		return nil
	}
	list, err := branch.TakeRelayed()
	if err != nil {
		return err
	}
	return in.ledger.Relayed().Adopt(list, in.session.State.Cycle+1)
}

// nameByOrigin returns where a transaction was first committed, and its name there.
func (in *intake) nameByOrigin(tx *Transaction) (ledger.Origin, protocol.TxName) {
	from := txfile.Origin{Incarnation: in.incarnation.ID, Tx: tx.Number}
	if tx.Origin != nil {
		from = *tx.Origin
	}
	holder := uint64(from.Incarnation >> txfile.HolderShift)
	origin := ledger.Origin{Node: in.work.node.Name, Path: from.Path, Holder: holder}
	return origin, protocol.TxName{Number: from.Tx, Digest: tx.Digest}
}

// loadOrigins reads how far the hub has got with the origins of some transactions. Only a branch has records of its
// own nodes.
func (in *intake) loadOrigins(txs []*Transaction) error {
	atBranch := in.work.branch() != nil
	for _, tx := range txs {
		if tx.Origin == nil && !atBranch {
			continue
		}
		origin, _ := in.nameByOrigin(tx)
		if in.origins[origin] != nil {
			continue
		}
		stored, purged, err := in.ledger.Relayed().Highest(origin)
		if err != nil {
			return err
		}
		in.origins[origin] = &originRecord{highest: max(stored, purged), purged: purged}
	}
	return nil
}

// mayRepeatRelayed reports whether a transaction's origin has got this far before.
func (in *intake) mayRepeatRelayed(tx *Transaction) bool {
	if len(in.origins) == 0 {
		return false
	}
	origin, name := in.nameByOrigin(tx)
	record := in.origins[origin]
	return record != nil && name.Number != 0 && name.Number <= record.highest
}

// relayedDigests returns the digests that the hub has had from an origin under a number.
func (in *intake) relayedDigests(origin ledger.Origin, number txfile.TxNumber) ([]uint32, error) {
	record := in.origins[origin]
	if record.digests == nil || number < record.loadedFrom {
		// Halving bounds how often a file with falling numbers reads the record.
		first := number
		if record.digests != nil {
			first = min(number, record.loadedFrom/2)
		}
		names, err := in.ledger.Relayed().From(origin, first)
		if err != nil {
			return nil, err
		}
		record.digests = map[txfile.TxNumber][]uint32{}
		record.loadedFrom = first
		record.index(names...)
		record.index(record.unsaved...)
	}
	return record.digests[number], nil
}

// compareWithRelayed reports whether a transaction has come this way before, or at a branch, has reached the hub
// above. If that cannot be told, doubt is the reason to reject it.
func (in *intake) compareWithRelayed(tx *Transaction) (isDuplicate bool, doubt *failure, err error) {
	if !in.mayRepeatRelayed(tx) {
		return false, nil, nil
	}
	origin, name := in.nameByOrigin(tx)
	digests, err := in.relayedDigests(origin, name.Number)
	if err != nil {
		return false, nil, err
	}
	isPurged := name.Number <= in.origins[origin].purged
	isOfSameRun := func(digest uint32) bool { return runOf(digest) == runOf(name.Digest) }
	switch {
	case slices.Contains(digests, name.Digest):
		return true, nil, nil
	case tx.Origin != nil && (!isPurged || !in.work.wasRestoredOrRebuilt()):
		return false, nil, nil // It was a reject below, or comes from a copy of its node.
	case tx.Origin == nil && isPurged && tx.writer.Resent && !in.wasRejectedBefore(tx):
		return true, nil, nil // The branch had accepted it, and relays in order.
	case isPurged || slices.ContainsFunc(digests, isOfSameRun):
		const cause = "a branch was restored or rebuilt, and some of this may have been applied before"
		return false, forkFailure(cause), nil
	}
	return false, nil, nil
}

func (in *intake) wasRejectedBefore(tx *Transaction) bool {
	return protocol.FindRejected(in.incarnation.Recalled, tx.Number) != nil
}

// wasRestoredOrRebuilt reports whether more than one database is known to have synced as the node.
func (w *nodeWork) wasRestoredOrRebuilt() bool {
	return !w.node.Forked.IsZero() || len(w.node.RebuiltFrom) > 0
}

// recordRelayed records that the hub has had all of a transaction, if that was relayed. It must follow loadOrigins.
func (in *intake) recordRelayed(tx *Transaction) {
	if tx.Origin == nil || tx.Origin.Tx == 0 || tx.lacksValues {
		return
	}
	origin, name := in.nameByOrigin(tx)
	record := in.origins[origin]
	record.highest = max(record.highest, name.Number)
	record.unsaved = append(record.unsaved, name)
	if record.digests != nil {
		record.index(name)
	}
}

// wasRelayedBefore reports whether the hub has had a transaction that is outside its node's chain.
func (in *intake) wasRelayedBefore(tx *Transaction) (isDuplicate bool, err error) {
	tx.cleanOrigin()
	if err := in.loadOrigins([]*Transaction{tx}); err != nil {
		return false, err
	}
	isDuplicate, _, err = in.compareWithRelayed(tx)
	return isDuplicate, err
}

func (in *intake) saveRelayed() error {
	for origin, record := range in.origins {
		if err := in.ledger.Relayed().Save(origin, in.session.State.Cycle+1, record.unsaved); err != nil {
			return err
		}
		record.unsaved = nil
	}
	return nil
}
