package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A file is stranded if its turn will not come: a restored or copied node has continued the chain in another way, or
// has left the chain silent for `retain`, or the file's key has been replaced. The file may be all that is left of its
// work, so that work becomes rejects. If the work comes again in its turn, the hub discards those rejects.

// keepStranded stores, as rejects, the transactions of a stranded upload that the hub has not had.
func (in *intake) keepStranded() error {
	isRerun := false
	return in.eachTransaction(func(tx *Transaction) (err error) {
		isRerun, err = in.followCalls(tx, isRerun)
		if isRerun || err != nil {
			return err
		}
		return in.keepStrandedTransaction(tx)
	})
}

// followCalls reports whether a transaction, and those after it, belong to a request of the hub's that the node has
// run again and answered. isRerun is the answer for the transaction before.
func (in *intake) followCalls(tx *Transaction, isRerun bool) (bool, error) {
	report, err := firstReport(tx)
	if report == nil || err != nil {
		return isRerun, err
	}
	if report.Running == nil {
		return isRerun && report.Result == nil, nil
	}
	state, err := in.ledger.Requests().CallState(in.work.node.Name, *report.Running)
	return state != "" && state != protocol.Pending, err
}

// strandedCause says why the work in a stranded upload is a reject.
func (in *intake) strandedCause() string {
	if in.work.node.HasEnded(ledger.KeyID(in.incarnation.ID)) {
		return "it was delivered under a key that has been replaced, and the node has not sent it again; " +
			"a copy of the node may have written it"
	}
	return "the node was restored or copied, and went on without the file that has this work; " +
		"it may build on work that is lost"
}

func (in *intake) keepStrandedTransaction(tx *Transaction) error {
	known, err := in.hasHad(tx)
	if known || err != nil {
		return err
	}
	if err := in.checkNotBlocked(); err != nil {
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
	why := forkFailure(in.strandedCause())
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
	in.recordRelayed(work)
	return in.ledger.NodeKeys().SaveStrandedTx(in.work.node, tx.Number, digest)
}

// hasHad reports whether a transaction has a verdict in some incarnation, or has been kept from a stranded file.
func (in *intake) hasHad(tx *Transaction) (bool, error) {
	incarnations := slices.Clone(in.work.incarnations)
	for _, revocation := range in.work.node.Revocations {
		incarnations = append(incarnations, revocation.Incarnations...)
	}
	for _, i := range incarnations {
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
	return in.ledger.NodeKeys().HasStrandedTx(in.work.node, tx.Number, transactionDigest(tx))
}

// strandedName tells the transactions of stranded files apart.
type strandedName struct {
	number txfile.TxNumber
	digest ledger.Digest
}

// takeOverStranded discards the reject that a transaction has from a stranded file. If that reject is
// closed already, doubt is the reason to reject the transaction.
func (in *intake) takeOverStranded(tx *Transaction) (doubt *failure, err error) {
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
