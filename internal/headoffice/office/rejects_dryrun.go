package office

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
)

// dryRun carries out an order in a session of its own, and takes it back.
func dryRun(ctx context.Context, c apply.Config, chosen []*ledger.Reject, order Order) ([]Outcome, error) {
	order.DryRun, order.Tried = true, nil
	s := &settlement{order: order, session: apply.NewSession(ctx, c)}
	defer s.session.Close()
	if err := s.run(chosen); err != nil {
		return nil, err
	}
	return s.outcomes, nil
}

// confirmDryRun returns the rejects on which an order would do what its dry run showed, to them and to
// all that is held behind them. It also returns an outcome for each of the other rejects.
//
// The hub's lock keeps cycles and other operators away from here on. Applications may still write,
// so each attempt is compared with the dry run again.
func confirmDryRun(ctx context.Context, c apply.Config, chosen []*ledger.Reject, order Order,
) (same []*ledger.Reject, changed []Outcome, err error) {
	if order.Tried == nil || len(chosen) == 0 {
		return chosen, nil, nil
	}
	outcomes, err := dryRun(ctx, c, chosen, order)
	if err != nil {
		return nil, nil, err
	}
	differs := map[int64]bool{}
	for _, o := range outcomes {
		differs[o.Origin] = differs[o.Origin] || !order.Tried[o.Digest]
	}
	for _, r := range chosen {
		if differs[r.ID] {
			changed = append(changed, Outcome{Reject: r.Reject, Action: "changed", Origin: r.ID})
		} else {
			same = append(same, r)
		}
	}
	return same, changed, nil
}

// maxExplained bounds the rejects whose further faults an order looks for once it is done.
const maxExplained = 1000

// addFaults gives each outcome that failed the further faults that a dry run finds.
func (s *settlement) addFaults(ctx context.Context, c apply.Config, chosen []*ledger.Reject) {
	failed := map[int64]*Outcome{}
	for i, o := range s.outcomes {
		if o.Failed() && len(failed) < maxExplained {
			failed[o.Reject.ID] = &s.outcomes[i]
		}
	}
	chosen = slices.DeleteFunc(slices.Clone(chosen), func(r *ledger.Reject) bool { return failed[r.ID] == nil })
	if len(chosen) == 0 {
		return
	}
	again, _ := dryRun(ctx, c, chosen, s.order) // the order is done, and each outcome has its first fault
	for _, o := range again {
		r := o.Reject
		first := failed[r.ID]
		if first == nil || !o.Failed() {
			continue
		}
		if r.Message != first.Reject.Message {
			first.Faults = []rejects.Fault{{Change: r.Failed, Kind: r.Kind, Message: r.Message, Detail: r.Detail}}
		}
		first.Faults = append(first.Faults, o.Faults...)
	}
}
