package apply

import (
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
)

// This file serves the uploads that have no turn in a chain, and whose work becomes rejects without being tried.

// eachTransaction numbers and visits the upload's transactions.
func (in *intake) eachTransaction(visit func(*Transaction) error) error {
	last := in.upload.Txs
	for group, err := range in.upload.Groups {
		if err != nil {
			return err
		}
		for _, tx := range group {
			last++
			tx.Number = last
			if err := visit(tx); err != nil {
				return err
			}
		}
	}
	return nil
}

// untriedReject returns a reject that has no reason yet, and the part of a transaction that it is to hold.
// The reject is nil if the transaction has no work of the node's, or has been relayed before. A caller that
// stores the reject then calls recordRelayed.
func (in *intake) untriedReject(tx *Transaction) (_ *ledger.Reject, work *Transaction, err error) {
	in.setWriter(tx)
	reject := &ledger.Reject{Writer: tx.writer, Oversized: tx.lacksValues}
	report, err := firstReport(tx)
	if err != nil {
		return nil, nil, err
	}
	if report != nil {
		if report.Refused != nil || report.Survivors {
			return nil, nil, nil // The rows that follow these reports are the hub's own.
		}
		tx = withoutReport(tx)
		reject.Oversized = reject.Oversized || report.Oversized
		reject.Apart = report.Differences
		reject.Adopted = report.Adopted
	}
	if tx.Count == 0 {
		return nil, nil, nil
	}
	isDuplicate, err := in.wasRelayedBefore(tx)
	if isDuplicate || err != nil {
		return nil, nil, err
	}
	reject.Relayed = tx.Origin
	reject.Tags = tx.Digest
	reject.Node = in.work.node.Name
	reject.Label = strings.ToValidUTF8(tx.Label[:min(len(tx.Label), protocol.MaxLabel)], "\uFFFD")
	return reject, tx, nil
}
