package office

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// retrySurvivors carries out an order that retries survivors. They depend on each other, and on other rejects,
// in ways that only trying shows. So it tries them until no more pass.
func (s *settlement) retrySurvivors(chosen []*ledger.Reject) (err error) {
	left := slices.Clone(chosen)
	for {
		before := len(left)
		left, err = s.retryEachKind(left)
		if err != nil {
			return err
		}
		if len(left) < before {
			continue
		}
		left, err = s.swap(left)
		if err != nil || len(left) == before {
			return err
		}
	}
}

// retryEachKind tries the survivors that insert, update and delete, and then the other rejects. New rows
// come first, since their triggers may do what the updates would. It returns the rejects that are left.
func (s *settlement) retryEachKind(chosen []*ledger.Reject) (left []*ledger.Reject, err error) {
	const notSurvivor txfile.Op = 0
	left = chosen
	for _, op := range []txfile.Op{txfile.Insert, txfile.Update, txfile.Delete, notSurvivor} {
		before := len(left)
		left, err = s.retryUntilStuck(left, op)
		if err != nil {
			return nil, err
		}
		if op == notSurvivor || len(left) == before || s.order.DryRun {
			continue
		}
		if err := s.reassert(); err != nil {
			return nil, err
		}
	}
	return left, nil
}

// reassert takes back what triggers have just done a second time.
func (s *settlement) reassert() error {
	made, err := s.session.RejectDoubledEffects(s.outcomes)
	if err != nil || len(made) == 0 {
		return err
	}
	follow := &settlement{session: s.session, order: Order{By: s.order.By, Note: "a trigger had run again"}}
	follow.order.Correction.Approve = s.order.Correction.Approve
	err = follow.runOnce(made)
	s.outcomes = append(s.outcomes, follow.outcomes...)
	return err
}

// retryUntilStuck tries the rejects that restore in one way until no more of them pass, and returns all that are left.
func (s *settlement) retryUntilStuck(chosen []*ledger.Reject, op txfile.Op) ([]*ledger.Reject, error) {
	for {
		some := slices.DeleteFunc(slices.Clone(chosen), func(r *ledger.Reject) bool { return r.Restores != op })
		if len(some) == 0 {
			return chosen, nil
		}
		if err := s.runOnce(some); err != nil {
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
	swapped, err := s.session.ApplyExchanged(s.outcomes, s.order)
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
