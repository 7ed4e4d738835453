package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/rejects"
)

// Settle carries out an order on some of one node's rejects, oldest first, and
// then lets go of what they held. The caller finishes the session, or after a
// dry run closes it.
//
// The rejects share commits. If one takes others with it, those since the last
// commit and all the rest are done with a commit each.
func (s *Session) Settle(node string, ids []int64, order Order) ([]Outcome, error) {
	chosen := map[int64]bool{}
	for _, id := range ids {
		chosen[id] = true
	}
	outcomes, err := s.pass(node, &settling{order: order, chosen: chosen})
	if !errors.Is(err, ErrRedo) {
		return outcomes, err
	}
	s.Close()
	for _, o := range outcomes {
		delete(chosen, o.Reject.ID)
	}
	rest, err := s.pass(node, &settling{order: order, chosen: chosen, alone: true})
	return slices.Concat(outcomes, rest), err
}

// settling is one pass over a node's rejects.
type settling struct {
	*Work
	order  Order
	chosen map[int64]bool
	// approved has the causes that the order has set aside so far.
	approved []string
	// alone is set if each retry commits by itself.
	alone bool
	// moved has the new state of each reject that others may have waited behind.
	moved    map[int64]rejects.State
	outcomes []Outcome
	// committed counts the outcomes that are.
	committed int
}

// pass returns, with an error, only the outcomes that have taken effect.
func (s *Session) pass(node string, t *settling) (outcomes []Outcome, err error) {
	if t.Work, err = s.openIn(t.wantedMode(), node); err != nil {
		return nil, err
	} else if t.Work == nil {
		return nil, fmt.Errorf("node %s is missing from satchel_nodes; restore the hub from a backup", node)
	}
	t.moved = map[int64]rejects.State{}
	all, err := t.load()
	for i := 0; err == nil && i < len(all); i++ {
		if err = t.visit(all[i]); err == nil && t.Due() && !t.order.DryRun {
			err = t.checkpoint()
		}
	}
	if err == nil {
		err = t.proceed()
	}
	if err == nil {
		err = errors.Join(t.save(), t.ledger.EndSettling(node))
	}
	if err == nil && !t.order.DryRun {
		err = t.Commit()
	}
	if err != nil {
		return t.outcomes[:t.committed], err
	}
	return t.outcomes, nil
}

func (t *settling) wantedMode() engine.Mode {
	if t.alone || t.order.DryRun {
		return engine.Hasty // foreign keys are checked last
	}
	return engine.Durable
}

// proceed makes sure of a transaction.
func (t *settling) proceed() error { return t.resume(t.wantedMode()) }

// saveMidway stores the node, and that the pass has yet to end.
func (t *settling) saveMidway() error {
	return errors.Join(t.save(), t.ledger.BeginSettling(t.node.Name))
}

// checkpoint commits the pass so far.
func (t *settling) checkpoint() error {
	err := t.saveMidway()
	if err == nil {
		err = t.Commit()
	}
	if err == nil {
		t.committed = len(t.outcomes)
	}
	return err
}

// inEarnest tries a transaction, and has record store the outcome.
func (t *settling) inEarnest(tx *Transaction, record func(*failure) error) error {
	if !t.alone {
		f, err := t.settle(tx)
		if restarted := t.mode != engine.Durable; err == nil && (restarted || f != nil && f.ended) {
			return ErrRedo
		} else if err != nil {
			return err
		} else if f == nil || !f.order {
			return record(f)
		}
	}
	err := t.checkpoint()
	if err == nil {
		err = t.settleAlone(tx, func(f *failure) error {
			if err := record(f); err != nil {
				return err
			}
			return t.saveMidway()
		})
	}
	if err == nil {
		t.committed = len(t.outcomes)
	}
	return err
}
