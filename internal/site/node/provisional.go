package node

import (
	"context"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// This file has what a node does with the notices and the verdicts of a tree of hubs: where its hub is a branch,
// or it is one itself.

// applyProvisional records which verdicts only a branch has given so far. decided is the last transaction that had
// its verdict before the download.
func (p *postComms) applyProvisional(d *download, decided txfile.TxNumber) error {
	from := d.control.Provisional
	if from == 0 {
		return nil
	}
	return p.writer.notify(store.ProvisionalTable, func() error {
		if d.control.Refresh { // a restored branch may number its cycles anew
			if err := p.db.RedateProvisional(d.cycle()); err != nil {
				return err
			}
		}
		if err := p.db.EndProvisionalBefore(from); err != nil || from > d.cycle() {
			return err
		}
		return p.db.AddProvisional(decided, p.node.state.Verdicts, d.cycle())
	})
}

// lastFinalTx returns the last transaction up to which no verdict can be overruled any more.
func (n *Node) lastFinalTx() (txfile.TxNumber, error) {
	count, first, err := n.db.CountProvisional()
	if err != nil || count == 0 {
		return n.state.Verdicts, err
	}
	return first - 1, nil
}

// passDown queues the notices that are for nodes below, and returns all that concern this node. Those of rejects and
// new keys concern both, since the node has relayed their transactions.
func (p *postComms) passDown(notices []protocol.Notice) (own []protocol.Notice, err error) {
	for _, n := range notices {
		if n.For == nil {
			own = append(own, n)
			continue
		}
		if err := p.db.PassDown(n); err != nil {
			return nil, err
		}
		switch {
		case n.Reject != nil:
			n.Reject.Tx, err = p.relayedAs(n.Reject.Tx, n.For)
		case n.Renumbered != nil:
			n.Renumbered.Tx, err = p.relayedAs(n.Renumbered.Tx, n.For)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		own = append(own, n)
	}
	return own, nil
}

// dropRejects makes room for the rejects among a refresh's notices, and tells the nodes below which of theirs are gone.
func (p *postComms) dropRejects(notices []protocol.Notice) error {
	standing := map[int64]bool{}
	for _, n := range notices {
		if n.Reject != nil {
			standing[n.Reject.ID] = true
		}
	}
	known, err := p.db.RelayedRejects()
	if err != nil {
		return err
	}
	for _, n := range known {
		if standing[n.Reject.ID] {
			continue
		}
		n.Reject = &protocol.Reject{ID: n.Reject.ID, Gone: true}
		if err := p.db.PassDown(n); err != nil {
			return err
		}
	}
	return p.writer.notify(store.RejectsTable, p.db.DropAllRejects)
}

// refuseStrandedCalls answers the calls for nodes below a node that is no branch, and reports whether there were any.
func (n *Node) refuseStrandedCalls(ctx context.Context) (bool, error) {
	stranded, err := n.db.HasStrandedCalls()
	if err != nil || !stranded {
		return false, err
	}
	return true, n.update(ctx, "node call", func() error {
		if err := n.db.RefuseStrandedCalls(); err != nil {
			return err
		}
		return n.cutUnlessAhead()
	})
}

// relayedAs returns the node's own number for a relayed transaction. A hub that is itself a branch does not say it.
func (p *postComms) relayedAs(said txfile.TxNumber, origin *txfile.Origin) (txfile.TxNumber, error) {
	if said != 0 {
		return said, nil
	}
	return p.db.RelayedAs(*origin)
}

// noteRejectSource records whose work a reject is, and where it stands, unless it is the node's own at its own hub.
func (p *postComms) noteRejectSource(r *protocol.Reject, origin *txfile.Origin) error {
	if !r.Above && origin == nil {
		return nil
	}
	return p.db.SetRejectSource(r.ID, r.Above, origin)
}

// endProvisional follows a reject, which no hub above will overrule. If the reject has come without its changes, it
// gives it those that the node has kept.
func (p *postComms) endProvisional(r *protocol.Reject) error {
	if r.Tx == 0 {
		return nil
	}
	if r.Changes == "" {
		if err := p.addOwnChanges(r); err != nil {
			return err
		}
	}
	return p.writer.notify(store.ProvisionalTable, func() error { return p.db.EndProvisional(r.Tx) })
}

func (p *postComms) addOwnChanges(r *protocol.Reject) error {
	tx, kept, err := p.db.Tx(r.Tx)
	if err != nil || !kept {
		return err
	}
	changes := func(each func(txfile.Change) error) error { return p.db.IntactChanges(tx, each) }
	r.Changes, err = protocol.ShowChanges(p.node.schema, changes, protocol.MaxShownBytes)
	return err
}
