package apply

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A newer value takes the place of a lost one, but a newer addition to a sum does not. This file
// keeps a lost addition from being dropped for a newer one, and from being made twice.

// addition is what one edit did to a sum.
type addition struct {
	from, to any
	edit     history.Edit
	// unknown is set if history lacks its amount.
	unknown bool
}

// amount is nil unless both values are numbers.
func (a addition) amount() *big.Rat {
	from, to := merge.Amount(a.from), merge.Amount(a.to)
	if from == nil || to == nil {
		return nil
	}
	return to.Sub(to, from)
}

func (a addition) equals(b addition) bool {
	if a.amount() == nil || b.amount() == nil {
		return value.Same(a.to, b.to)
	}
	return a.amount().Cmp(b.amount()) == 0
}

// newerAdditions returns those to a column that a survivor's past may have lacked, oldest first. It
// returns none if the column is no sum, or if a newer row or a value that is no number has taken its place.
func (r *review) newerAdditions(f comparison, id txfile.ColumnID) (additions []addition) {
	if f.row == nil || !f.table.isSum(id) || f.table.writableColumn(id) < 0 {
		return nil
	}
	after := f.row.values[f.table.writableColumn(id)]
	for _, e := range slices.Backward(f.edits) {
		if e.Kind == history.Inserted || e.MayEnd() {
			if r.isNewer(f, e) {
				return nil
			}
			break
		}
		was, known := e.OldValue(id)
		if !known && !e.Changed.Has(id) {
			continue
		}
		if !known {
			was = after
		}
		a := addition{from: was, to: after, edit: e}
		after = was
		if !r.isNewer(f, e) {
			continue
		}
		if a.amount() == nil {
			return nil
		}
		// A log that gains a column fills it with the present values.
		a.unknown = a.amount().Sign() == 0 && e.Changed.Has(id)
		additions = append(additions, a)
	}
	slices.Reverse(additions)
	return additions
}

// addNewerAdditions changes a finding's own copy of its survivor, so that its sums include what has
// been added since. What then differs from the hub's row is what was lost.
func (r *review) addNewerAdditions(f comparison) {
	f.Certain = slices.Clone(f.Certain)
	for at, id := range f.Change.Columns {
		additions := r.newerAdditions(f, id)
		if additions == nil {
			continue
		}
		sum, err := addAll(f.Change.New[at], additions)
		if err != nil {
			continue // the survivor has no number, so the newer value stands
		}
		if hubs := f.row.values[f.table.writableColumn(id)]; r.isExplainedByResent(f, additions, addition{from: hubs, to: sum}) {
			sum = hubs
		}
		f.Change.New[at] = sum
		f.Certain = append(f.Certain, at)
	}
}

func addAll(sum any, additions []addition) (_ any, err error) {
	for _, a := range additions {
		sum, err = merge.Values{Base: a.from, Hub: sum, Incoming: a.to}.Decide(merge.Add, nil)
		if err != nil {
			return nil, err
		}
	}
	return sum, nil
}

// isExplainedByResent reports whether what seems lost is nothing, or only additions that the survivor may have had.
func (r *review) isExplainedByResent(f comparison, additions []addition, lost addition) bool {
	amount := lost.amount()
	if amount == nil {
		return false
	}
	slack := rounding(append(slices.Clone(additions), lost))
	return slices.ContainsFunc(r.repeatedTotals(f, additions), func(total *big.Rat) bool {
		rest := new(big.Rat).Sub(amount, total)
		return rest.Abs(rest).Cmp(slack) <= 0
	})
}

// rounding bounds how far sums of floats differ, if the same amounts are added in another order.
func rounding(additions []addition) *big.Rat {
	const precision = 0x1p-48
	var bound float64
	for _, a := range additions {
		if to, isFloat := a.to.(float64); isFloat {
			bound += math.Abs(to) * precision
		}
	}
	return new(big.Rat).SetFloat64(bound)
}

// maxTotals bounds the work of repeatedTotals.
const maxTotals = 256

// repeatedTotals returns how much of some additions the lost hub may have applied: of each node's that
// may have come again, the first few. Past maxTotals, it has only the extremes.
func (r *review) repeatedTotals(f comparison, additions []addition) []*big.Rat {
	byNode, all := map[int64][]*big.Rat{}, new(big.Rat)
	for _, a := range additions {
		if r.mayBeResentEdit(f, a.edit) {
			byNode[a.edit.Writer.Node] = append(byNode[a.edit.Writer.Node], a.amount())
			all.Add(all, a.amount())
		}
	}
	totals := []*big.Rat{new(big.Rat)}
	for _, amounts := range byNode {
		before, first := totals, new(big.Rat)
		totals = slices.Clone(totals)
		for _, amount := range amounts {
			first.Add(first, amount)
			for _, total := range before {
				totals = append(totals, new(big.Rat).Add(total, first))
			}
		}
		slices.SortFunc(totals, (*big.Rat).Cmp)
		totals = slices.CompactFunc(totals, func(a, b *big.Rat) bool { return a.Cmp(b) == 0 })
		if len(totals) > maxTotals {
			return []*big.Rat{new(big.Rat), all}
		}
	}
	return totals
}

// mayBeResentEdit reports whether an edit is work that its node had packed before it knew of the epoch.
// The lost hub may have applied it, and sent it to the survivor's node, though the writer never heard so.
func (r *review) mayBeResentEdit(f comparison, e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	return first != 0 && slices.ContainsFunc(r.incarnations[e.Writer.Node], func(i *ledger.Incarnation) bool {
		past := i.Recovery
		sawAsMuch := past.Accounted && past.Branch.Epoch == f.Branch.Epoch && past.Cycle >= f.Seen
		if !history.IsOfIncarnation(e.Writer.Stamp, uint64(i.ID)) || sawAsMuch && first > past.Verdicts {
			return false
		}
		return first <= max(past.PackedBefore, past.Verdicts) || f.Branch.Unconfirmed || f.Branch.Rewound
	})
}

// mayBeInBackup reports whether an edit is the office's, from a log that was written both before a
// backup and after that was put in place by hand.
func (r *review) mayBeInBackup(f comparison, e history.Edit) bool {
	cycle, hadLog := r.afterCopies[f.Branch.Shared]
	return hadLog && e.Cycle == cycle && e.Writer.Node == 0
}

// doubtsOfSums says what is uncertain in the sums of a survivor's change, or returns "".
func (r *review) doubtsOfSums(f comparison, c txfile.Change) string {
	if c.Op != txfile.Update {
		return ""
	}
	var doubts []string
	for _, id := range c.Columns {
		if doubt := r.doubtOf(f, r.newerAdditions(f, id)); doubt != "" {
			had := f.Change.New[slices.Index(f.Change.Columns, id)]
			doubts = append(doubts, fmt.Sprintf("%s had %s = %v, %s", f.Node, f.table.field(id).Name, had, doubt))
		}
	}
	return strings.Join(doubts, "; ")
}

func (r *review) doubtOf(f comparison, additions []addition) string {
	if len(additions) == 0 {
		return ""
	}
	unknown := func(a addition) bool { return a.unknown }
	if f.Branch.Rewound || f.Branch.MaybeShared < r.session.State.Horizon || slices.ContainsFunc(additions, unknown) {
		return "and history does not show all that has been added since"
	}
	unsure := slices.DeleteFunc(additions, func(a addition) bool {
		return !r.mayBeResentEdit(f, a.edit) && !r.mayBeInBackup(f, a.edit)
	})
	total, err := addAll(int64(0), unsure)
	if len(unsure) == 0 || err != nil {
		return ""
	}
	return fmt.Sprintf("which may already include additions of %v that this reject counts as newer", total)
}
