package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// changeStream calls each for some changes, in order, and stops at the first error.
type changeStream = func(each func(txfile.Change) error) error

// withReport returns a stream of a report, and then of the changes that go with the report.
func withReport(r protocol.Report, changes changeStream) changeStream {
	return func(each func(txfile.Change) error) error {
		if err := each(r.Change()); err != nil {
			return err
		}
		return changes(each)
	}
}

// pendingTxs returns the application's transactions that have no verdict.
func (n *Node) pendingTxs() ([]store.Tx, error) {
	txs, err := n.db.Txs(n.state.Verdicts)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(txs, func(tx store.Tx) bool { return tx.State == store.TxReport }), nil
}

// queueReport queues a report for the hub, followed by any changes that go with it.
func (n *Node) queueReport(r protocol.Report, changes ...txfile.Change) error {
	return n.db.Append(n.schema, n.state.cycle(), withReport(r, func(add func(txfile.Change) error) error {
		for _, c := range changes {
			if err := add(c); err != nil {
				return err
			}
		}
		return nil
	}))
}

// queueSpooledReport is queueReport for changes that are in a spool.
func (n *Node) queueSpooledReport(r protocol.Report, changes *spool.Changes) error {
	return n.db.Append(n.schema, n.state.cycle(), withReport(r, func(add func(txfile.Change) error) error {
		return txfile.Each(changes.Read, add)
	}))
}

// reportDifferences sends the hub the changes that would bring back what the node had. They become a reject.
func (n *Node) reportDifferences(differences *spool.Changes) error {
	return n.queueSpooledReport(protocol.Report{Differences: true}, differences)
}

// queueTx makes a pending transaction of one or more changes, and returns its number.
func (n *Node) queueTx(state store.TxState, changes changeStream) (txfile.TxNumber, error) {
	if err := n.db.Append(n.schema, n.state.cycle(), changes); err != nil {
		return 0, err
	}
	number, err := n.db.LastTx()
	if err != nil {
		return 0, err
	}
	if err := n.db.SetTxState(number, state); err != nil {
		return 0, err
	}
	return number, nil
}
