package node

import (
	"fmt"

	"github.com/satchel/satchel/internal/model/ownwork"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// eachChange gives all the changes of a download: first those that the hub has left out as the node's own work, and
// then the rest. If the log no longer has that work, the error wraps ownwork.ErrMismatch.
func (in inbox) eachChange(d *download, each func(txfile.Change) error) error {
	reference := d.control.OwnWork
	if reference == nil {
		return in.eachSentChange(d, each)
	}
	spool := in.node.db.NewChangeSpool()
	defer spool.Close()
	expander := ownwork.NewExpander[store.Extent](reference, spool)
	if err := in.node.eachLoggedChange(reference.Txs, expander.AddOwn); err != nil {
		return err
	}
	if reference.Amendments > 0 {
		if err := in.eachSentChange(d, expander.Amend); err != nil {
			return err
		}
	}
	if err := expander.Each(each); err != nil {
		return err
	}
	return in.eachSentChange(d, func(c txfile.Change) error {
		if expander.IsAmendment(c) {
			return nil
		}
		return each(c)
	})
}

// eachLoggedChange gives the changes of the transactions in some ascending ranges, as far as the log has them.
func (n *Node) eachLoggedChange(ranges []protocol.TxRange, each func(txfile.Change) error) error {
	if len(ranges) == 0 {
		return nil
	}
	txs, err := n.db.Txs(ranges[0][0] - 1)
	if err != nil {
		return err
	}
	for _, tx := range txs {
		for len(ranges) > 0 && tx.Number > ranges[0][1] {
			ranges = ranges[1:]
		}
		if len(ranges) == 0 || tx.Number < ranges[0][0] {
			continue
		}
		if err := n.db.IntactChanges(tx, each); err != nil {
			return err
		}
	}
	return nil
}

// errOwnWorkLost is the warning of a node that starts a new incarnation because it cannot follow a reference.
var errOwnWorkLost = fmt.Errorf("%w; its own work is kept, and the hub will refresh it", ownwork.ErrMismatch)
