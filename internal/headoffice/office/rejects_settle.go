package office

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Settle retries or discards the open and held rejects that the filter selects,
// each node's in order, and lets go of what was held behind them. A held reject
// takes the correction only if it is named by its id.
//
// A reject that fails again is left as it was. So is one that has changed since
// the dry run that the order confirms, with all that is held behind it. If the
// correction does not fit one of them, or all that are named by their ids are
// closed, nothing is done. The outcomes that come with an error have taken effect.
func (rs *Rejects) Settle(ctx context.Context, filter rejects.Filter, order Order) ([]Outcome, error) {
	if side := order.Correction.Prefer; side != "" && side != rejects.PreferHub && side != rejects.PreferNode {
		return nil, fmt.Errorf("cannot prefer %q; prefer hub or node", side)
	}
	filter.Closed = false
	if err := rs.epochs.checkWitnesses(ctx, false); err != nil {
		return nil, err
	}
	s := &settlement{order: order}
	var untouched []Outcome
	err := rs.pipeline.runApply(ctx, rs.store.db.LockExclusive, &Cycle{}, func(c apply.Config) (err error) {
		var chosen []*ledger.Reject
		chosen, untouched, err = rs.choose(ctx, filter, order, c, s.outcomes)
		if err != nil {
			return err
		}
		if order.DryRun {
			s.outcomes, err = dryRun(ctx, c, chosen, order)
			return err
		}
		chosen, changed, err := confirmDryRun(ctx, c, chosen, order)
		if err != nil {
			return err
		}
		untouched = append(untouched, changed...)
		err = s.commit(ctx, c, chosen)
		rs.witnesses.update(ctx, s.decisions(rs.options.Now())...)
		if err != nil {
			return err
		}
		s.addFaults(ctx, c, chosen)
		return nil
	})
	if err != nil {
		return s.outcomes, err
	}
	return append(s.outcomes, untouched...), nil
}

// choose returns the rejects that an order concerns, once it has checked that the order fits each,
// and an outcome for each that is closed already. done has the outcomes of a run that was cut off.
func (rs *Rejects) choose(ctx context.Context, filter rejects.Filter, order Order, c apply.Config, done []Outcome,
) (chosen []*ledger.Reject, closed []Outcome, err error) {
	isDone := map[int64]bool{}
	for _, o := range done {
		isDone[o.Reject.ID] = true
	}
	err = rs.store.read(ctx, func(v *view) error {
		chosen, closed = nil, nil
		selected, err := v.selectRejects(filter)
		if err != nil {
			return err
		}
		for _, r := range selected {
			switch {
			case isDone[r.ID]:
			case r.State == rejects.Held && len(filter.IDs) == 0 && !order.Discard:
				continue // the correction is meant for what holds it
			case r.State.Closed():
				closed = append(closed, Outcome{Reject: r.Reject, Action: "closed", Origin: r.ID})
			default:
				chosen = append(chosen, r)
			}
		}
		if len(closed) > 0 && len(closed) == len(selected) {
			return fmt.Errorf("reject %d is closed: %s", closed[0].Reject.ID, closed[0].Reject.Closure())
		}
		if order.Discard || len(chosen) == 0 {
			return nil
		}
		return checkFit(apply.NewCorrectionChecker(c, v.ledger), chosen, order.Correction, len(done)+len(closed) == 0)
	})
	return chosen, closed, err
}

// maxMisfits bounds the rejects that one error names.
const maxMisfits = 10

// checkFit says all that keeps a correction from fitting some rejects. If they are the whole
// of an order, each of its edits must also concern one of them.
func checkFit(check func(*ledger.Reject, rejects.Correction) (*correct.Patch, error),
	chosen []*ledger.Reject, correction rejects.Correction, whole bool,
) error {
	var misfits []error
	var unused map[int]error
	for _, r := range chosen {
		patch, err := check(r, correction)
		switch {
		case errors.Is(err, rejects.ErrCorrection):
			misfits = append(misfits, fmt.Errorf("reject %d: %w", r.ID, err))
		case err != nil:
			return fmt.Errorf("reject %d: %w", r.ID, err)
		case unused == nil:
			unused = patch.Unused
		default:
			maps.DeleteFunc(unused, func(edit int, _ error) bool { return patch.Unused[edit] == nil })
		}
	}
	if len(misfits) == 0 && whole {
		for _, edit := range slices.Sorted(maps.Keys(unused)) {
			misfits = append(misfits, fmt.Errorf("reject %d: %w", chosen[0].ID, unused[edit]))
		}
	}
	if more := len(misfits) - maxMisfits; more > 0 {
		misfits = append(misfits[:maxMisfits], fmt.Errorf("and so for %d more", more))
	}
	return errors.Join(misfits...)
}

// commit carries out the order for good.
func (s *settlement) commit(ctx context.Context, c apply.Config, chosen []*ledger.Reject) error {
	s.session = apply.NewSession(ctx, c)
	defer s.session.Close()
	if err := s.run(chosen); err != nil {
		return err
	}
	return s.session.Finish()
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
		return s.runOnce(chosen)
	}
	return s.retrySurvivors(chosen)
}

// runOnce carries out the order once. The new outcome of a reject replaces any earlier.
func (s *settlement) runOnce(chosen []*ledger.Reject) error {
	byNode := map[string][]int64{}
	again := map[int64]bool{}
	for _, r := range chosen {
		byNode[r.Node] = append(byNode[r.Node], r.ID)
		again[r.ID] = true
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

// maxCorrection bounds the bytes of a correction that the witness keeps.
const maxCorrection = 2 << 10

// correctionText returns the correction with which a reject was applied, as a Decision has it.
func correctionText(r rejects.Reject) string {
	text, err := json.Marshal(cmp.Or(r.History[len(r.History)-1].Correction, &rejects.Correction{}))
	if r.State != rejects.Applied || r.Part != nil || err != nil || len(text) > maxCorrection {
		return ""
	}
	return string(text)
}
