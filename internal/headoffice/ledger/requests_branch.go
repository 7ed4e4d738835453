package ledger

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// EndCallsFromAbove has a branch refuse the calls that it has passed down to a node whose database it is about to
// forget. The hub that made a call keeps the first answer, so those that the node has answered stay as they are.
// cycle is the branch's last.
func (l Ledger) EndCallsFromAbove(n *Node, cycle txfile.Cycle) error {
	branch := engine.BranchOf(l.Tx)
	if branch == nil {
		return nil
	}
	var calls []protocol.Notice
	err := l.Notices().After(n.ID, 0, func(passed Notice) {
		if passed.Call != nil && passed.Call.Hops > 0 {
			calls = append(calls, protocol.Notice{
				Call: &protocol.Call{ID: passed.Call.ID, Hops: passed.Call.Hops - 1},
				For:  &txfile.Origin{Path: protocol.PathOf(n.Name, passed.For)},
			})
		}
	})
	if err != nil {
		return err
	}
	for _, call := range calls {
		if err := engine.RefuseCall(branch, call, lastHolderResult, cycle+1); err != nil {
			return err
		}
	}
	return nil
}
