package ledger

import (
	"cmp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A hub that has lost a migration in a restore may give other ids to the same tables and columns. A branch below it
// has the same ids, and so must read by names all that was written under the old ones.

// FollowNewIDs comes before a new plan is saved. If the ids from above have changed, it has every node refreshed, and
// marks the rejects and the nodes' work with the names of the stored plan.
func (l Ledger) FollowNewIDs() error {
	above, err := engine.AboveOf(l.Tx)
	if err != nil || above == nil || above.Relabelled == nil {
		return err
	}
	if err := l.Tx.(engine.AboveReader).DropRelabelled(); err != nil {
		return err
	}
	previous, err := l.Meta().Plan()
	if err != nil || previous == nil {
		return err
	}
	names := protocol.NamesOf(previous.Node)
	names.Shared = above.Relabelled.Shared
	if err := l.Rejects().markWrittenUnder(&names); err != nil {
		return err
	}
	incarnations, err := l.Incarnations().All()
	if err != nil {
		return err
	}
	names.Before = untilRefresh
	for _, i := range incarnations {
		i.Relabelled = append(i.Relabelled, names)
		i.Outlines = nil
		i.RequireRefresh()
		if err := l.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}

func (s RejectStore) markWrittenUnder(names *protocol.Names) error {
	unclosed, err := s.Select(rejects.Filter{})
	if err != nil {
		return err
	}
	for _, r := range unclosed {
		if r.LostNames() != nil {
			continue
		}
		r.WrittenUnder = names
		if err := s.Save(r); err != nil {
			return err
		}
	}
	return nil
}

// LostNames returns the names for the reject's tables and columns that the hub has no id for, or nil.
func (r *Reject) LostNames() *protocol.Names { return cmp.Or(r.WrittenUnder, r.Names) }

// sendNewIDs has a refresh tell the node to go by names, until the node has applied such a refresh.
func (i *Incarnation) sendNewIDs(cycle txfile.Cycle) {
	for at := len(i.Relabelled) - 1; at >= 0; at-- {
		names := &i.Relabelled[at]
		names.Before = min(names.Before, cycle)
		if i.Acked.Cycle() < names.Before {
			i.Next.ByNames = true
			i.Next.Shared = names.Shared
		}
	}
}
