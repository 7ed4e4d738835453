package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/apply"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Settle retries or discards the open and held rejects that the filter selects,
// each node's in order, and lets go of what was held behind them. A held reject
// takes the correction only if it is named by its id.
//
// A reject that fails again is left as it was. If the correction does not fit
// one of them, or one that is named by its id is closed, nothing is done. The
// outcomes that come with an error have taken effect.
func (h *Hub) Settle(ctx context.Context, filter rejects.Filter, order Order) ([]Outcome, error) {
	if side := order.Correction.Prefer; side != "" && side != rejects.PreferHub && side != rejects.PreferNode {
		return nil, fmt.Errorf("cannot prefer %q; prefer hub or node", side)
	}
	filter.Closed = false
	if err := h.heedWitnesses(ctx, false); err != nil {
		return nil, err
	}
	s := &settlement{order: order}
	err := h.applying(ctx, h.db.Exclude, &Cycle{}, func(c apply.Config) error {
		s.session = apply.NewSession(ctx, c)
		defer s.session.Close()
		chosen, err := h.choose(ctx, filter, order, c, s.outcomes)
		if err == nil {
			err = s.run(chosen)
		}
		if order.DryRun {
			if err != nil {
				s.outcomes = nil // it may run again
			}
			return err
		}
		if err == nil {
			err = s.session.Finish()
		}
		s.session.Close()
		h.updateWitnesses(ctx, s.decisions(h.options.Now())...)
		return err
	})
	return s.outcomes, err
}

// choose returns the rejects that an order concerns, once it has checked that the
// order fits each. done has the outcomes of a run that was cut off.
func (h *Hub) choose(ctx context.Context, filter rejects.Filter, order Order, c apply.Config, done []Outcome,
) (chosen []*ledger.Reject, err error) {
	ours := map[int64]bool{}
	for _, o := range done {
		ours[o.Reject.ID] = true
	}
	err = h.read(ctx, func(v *view) error {
		chosen = nil
		selected, err := v.rejects(filter)
		if err != nil {
			return err
		}
		check := apply.Checker(c, v.Ledger)
		for _, r := range selected {
			switch {
			case ours[r.ID]:
				continue
			case r.State == rejects.Held && len(filter.IDs) == 0 && !order.Discard:
				continue // the correction is meant for what holds it
			case r.State.Closed():
				last := r.History[len(r.History)-1]
				return fmt.Errorf("reject %d is closed: it was %s by %s at %s", r.ID, r.State, last.By, last.At.Format(time.DateTime))
			case !order.Discard:
				if err := check(r, order.Correction); err != nil {
					return err
				}
			}
			chosen = append(chosen, r)
		}
		return nil
	})
	return chosen, err
}

// settlement is the carrying out of one order.
type settlement struct {
	order    Order
	session  *apply.Session
	outcomes []Outcome
}

func (s *settlement) run(chosen []*ledger.Reject) error {
	restores := func(r *ledger.Reject) bool { return r.Restores != 0 }
	if s.order.Discard || !slices.ContainsFunc(chosen, restores) {
		return s.pass(chosen)
	}
	return s.bringBack(chosen)
}

// pass carries out the order once. The new outcome of a reject replaces any earlier.
func (s *settlement) pass(chosen []*ledger.Reject) error {
	byNode, again := map[string][]int64{}, map[int64]bool{}
	for _, r := range chosen {
		byNode[r.Node], again[r.ID] = append(byNode[r.Node], r.ID), true
	}
	s.outcomes = slices.DeleteFunc(s.outcomes, func(o Outcome) bool { return again[o.Reject.ID] })
	for _, o := range s.outcomes {
		if _, listed := byNode[o.Reject.Node]; !listed {
			byNode[o.Reject.Node] = nil // a run that was cut off may have left work to release
		}
	}
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		settled, err := s.session.Settle(node, byNode[node], s.order)
		s.outcomes = append(s.outcomes, settled...)
		if err != nil {
			return err
		}
	}
	return nil
}

// decisions returns what the order has closed of the nodes' work, which a restore must not apply unasked.
func (s *settlement) decisions(now time.Time) (all []ledger.Decision) {
	for _, o := range s.outcomes {
		if o.Decided.Tx == 0 {
			continue
		}
		next := ledger.Decision{
			Node: o.Reject.Node, Incarnation: txfile.Incarnation(o.Decided.Incarnation),
			First: o.Decided.Tx, Last: o.Decided.Tx, At: now.Unix(), Correction: correctionText(o.Reject),
		}
		if last := len(all) - 1; last >= 0 && all[last].Precedes(next) {
			all[last].Last = next.Last
		} else {
			all = append(all, next)
		}
	}
	return all
}

// maxCorrection bounds one that the witness keeps.
const maxCorrection = 2 << 10

// correctionText returns the correction with which a reject was applied, as a Decision has it.
func correctionText(r rejects.Reject) string {
	text, err := json.Marshal(cmp.Or(r.History[len(r.History)-1].Correction, &rejects.Correction{}))
	if r.State != rejects.Applied || r.Part != nil || err != nil || len(text) > maxCorrection {
		return ""
	}
	return string(text)
}
