package office

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// ListInBrief returns the open and held rejects, oldest first, but only counts the survivors
// that change or delete a row which the hub has. One lost statement can make thousands of those,
// and one order settles them all.
func (rs *Rejects) ListInBrief(ctx context.Context) (listed []rejects.Reject, counted int, err error) {
	err = rs.store.read(ctx, func(v *view) error {
		stored, err := v.rejects(rejects.Filter{})
		listed = []rejects.Reject{}
		for _, r := range stored {
			if !r.Survivor || r.Restores == txfile.Insert {
				listed = append(listed, r.Reject)
			}
		}
		counted = len(stored) - len(listed)
		return err
	})
	return listed, counted, err
}

// bringBack carries out an order that retries survivors. They depend on each other, and on other rejects,
// in ways that only trying shows. New rows come first, since their triggers may do what the updates would.
func (s *settlement) bringBack(chosen []*ledger.Reject) error {
	chosen = slices.Clone(chosen) // what has passed is deleted from it
	for left := 0; left != len(chosen); {
		left = len(chosen)
		for _, op := range []txfile.Op{txfile.Insert, txfile.Update, txfile.Delete, 0} {
			before := len(chosen)
			var err error
			chosen, err = s.exhaust(chosen, op)
			if err != nil {
				return err
			}
			if op == 0 || len(chosen) == before || s.order.DryRun {
				continue
			}
			if err := s.reassert(); err != nil {
				return err
			}
		}
		if left != len(chosen) {
			continue
		}
		var err error
		chosen, err = s.swap(chosen)
		if err != nil {
			return err
		}
	}
	return nil
}

// reassert takes back what triggers have just done a second time.
func (s *settlement) reassert() error {
	made, err := s.session.Reassert(s.outcomes)
	if err != nil || len(made) == 0 {
		return err
	}
	follow := &settlement{session: s.session, order: Order{By: s.order.By, Note: "a trigger had run again"}}
	follow.order.Correction.Approve = s.order.Correction.Approve
	err = follow.pass(made)
	s.outcomes = append(s.outcomes, follow.outcomes...)
	return err
}

// exhaust tries the rejects that restore in one way until no more of them pass, and returns all that are left.
func (s *settlement) exhaust(chosen []*ledger.Reject, op txfile.Op) ([]*ledger.Reject, error) {
	for {
		some := slices.DeleteFunc(slices.Clone(chosen), func(r *ledger.Reject) bool { return r.Restores != op })
		if len(some) == 0 {
			return chosen, nil
		}
		if err := s.pass(some); err != nil {
			return nil, err
		}
		ended := map[int64]bool{}
		for _, o := range s.outcomes {
			// Another try would approve a cause that the operator has not seen.
			ended[o.Reject.ID] = !o.Failed() || o.Uncovered && s.order.Correction.Approve
		}
		before := len(chosen)
		chosen = slices.DeleteFunc(chosen, func(r *ledger.Reject) bool { return ended[r.ID] })
		if len(chosen) == before {
			return chosen, nil
		}
	}
}

// swap applies the rejects that only block each other, and returns all that are left.
func (s *settlement) swap(chosen []*ledger.Reject) ([]*ledger.Reject, error) {
	swapped, err := s.session.Swap(s.outcomes, s.order)
	if err != nil || len(swapped) == 0 {
		return chosen, err
	}
	applied := map[int64]bool{}
	for _, o := range swapped {
		applied[o.Reject.ID] = true
	}
	s.outcomes = slices.DeleteFunc(s.outcomes, func(o Outcome) bool { return applied[o.Reject.ID] })
	s.outcomes = append(s.outcomes, swapped...)
	chosen = slices.DeleteFunc(chosen, func(r *ledger.Reject) bool { return applied[r.ID] })
	if s.order.DryRun {
		return chosen, nil
	}
	return chosen, s.reassert()
}
