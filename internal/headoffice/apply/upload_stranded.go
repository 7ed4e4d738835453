package apply

import (
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A file is stranded if it has waited for an earlier file, and its turn will not come: a restored node has continued
// the chain in another way, or has left the chain silent for `retain`. The file may be all that is left of its work,
// so that work becomes rejects. If the work comes again in its turn, the hub discards those rejects.

// keepStranded stores, as rejects, the transactions of a stranded upload that the hub has not had.
func (in *intake) keepStranded() error {
	if err := in.checkNotBlocked(); err != nil {
		return err
	}
	last, err := in.eachTransaction(in.keepStrandedTransaction)
	if err != nil {
		return err
	}
	in.incarnation.RecordStranded(in.upload.Position, last)
	return nil
}

func (in *intake) keepStrandedTransaction(tx *Transaction) error {
	const cause = "it was sent after a file that the hub could not use, and the node was restored or copied; " +
		"it may build on work that is lost"
	known, err := in.hasHad(tx)
	if known || err != nil {
		return err
	}
	e, err := in.expand(tx)
	if err != nil {
		return err
	}
	defer e.close()
	reject, work, err := in.untriedReject(e.tx)
	if reject == nil || err != nil {
		return err
	}
	why := forkFailure(cause)
	if e.tx.lacksValues {
		why.message += "; NULL stands for large values that only the node had"
	}
	setFailure(reject, why)
	digest := transactionDigest(tx)
	reject.Stranded = &digest
	reject.Apart = true
	reject.NeedsApproval = true
	if err := in.session.addUnannouncedReject(reject, work.changes); err != nil {
		return err
	}
	return in.ledger.NodeKeys().SaveRevokedTx(in.work.node.ID, ledger.KeyID(in.incarnation.ID), tx.Number, digest)
}

// hasHad reports whether a transaction has a verdict in some incarnation, or has been kept from a stranded file.
func (in *intake) hasHad(tx *Transaction) (bool, error) {
	for _, i := range in.work.incarnations {
		if tx.Number <= i.InheritedTxs || tx.Number > i.Txs {
			continue
		}
		theirs, kept, err := in.readDigest(i, tx.Number)
		if err != nil {
			return false, err
		}
		if kept && theirs == transactionDigest(tx) {
			return true, nil
		}
	}
	return in.wasStranded(tx)
}

// wasStranded reports whether a transaction has been kept from a stranded file.
func (in *intake) wasStranded(tx *Transaction) (bool, error) {
	for _, i := range in.work.incarnations {
		if tx.Number > i.StrandedTxs {
			continue
		}
		found, err := in.ledger.NodeKeys().
			HasRevokedTx(in.work.node.ID, ledger.KeyID(i.ID), tx.Number, transactionDigest(tx))
		if found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// strandedName tells the transactions of stranded files apart.
type strandedName struct {
	number txfile.TxNumber
	digest ledger.Digest
}

// takeOverStranded discards the reject that a transaction has from a stranded file, if it has one. If that reject is
// closed already, doubt is the reason to reject the transaction.
func (in *intake) takeOverStranded(tx *Transaction) (doubt *failure, err error) {
	was, err := in.wasStranded(tx)
	if !was || err != nil {
		return nil, err
	}
	if err := in.loadStrandedRejects(); err != nil {
		return nil, err
	}
	r := in.strandedRejects[strandedName{tx.Number, transactionDigest(tx)}]
	if r == nil {
		return forkFailure("it has come before, out of its turn, and that reject has been settled"), nil
	}
	event := rejects.Event{By: bySatchel, Note: "its node has sent it again"}
	return nil, in.work.closeReject(r, rejects.Discarded, event)
}

func (in *intake) loadStrandedRejects() error {
	if in.strandedRejects != nil {
		return nil
	}
	unclosed, err := in.ledger.Rejects().Select(rejects.Filter{Node: in.work.node.Name})
	if err != nil {
		return err
	}
	in.strandedRejects = map[strandedName]*ledger.Reject{}
	for _, r := range unclosed {
		if r.Stranded != nil {
			in.strandedRejects[strandedName{r.Writer.Tx, *r.Stranded}] = r
		}
	}
	return nil
}
