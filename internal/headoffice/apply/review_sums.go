package apply

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A newer value takes the place of a lost value, but a newer addition to a sum does not. This file
// keeps a lost addition from being dropped for a newer addition, and from being made twice.

// addition is what one edit did to a sum.
type addition struct {
	from, to any
	edit     history.Edit
	// unknown is set if history lacks the amount.
	unknown bool
}

// amount returns what was added, or nil unless both values are numbers.
func (a addition) amount() *big.Rat {
	from, to := merge.Amount(a.from), merge.Amount(a.to)
	if from == nil || to == nil {
		return nil
	}
	return to.Sub(to, from)
}

// equals reports whether two additions add the same amount or, if either has no amount, leave the same value.
func (a addition) equals(b addition) bool {
	if a.amount() == nil || b.amount() == nil {
		return value.Same(a.to, b.to)
	}
	return a.amount().Cmp(b.amount()) == 0
}

// addTo makes the addition to another sum, as the merge rule `add` does.
func (a addition) addTo(sum any) (any, error) {
	return merge.Values{Base: a.from, Hub: sum, Incoming: a.to}.Decide(merge.Add, nil)
}

func addAll(sum any, additions []addition) (_ any, err error) {
	for _, a := range additions {
		sum, err = a.addTo(sum)
		if err != nil {
			return nil, err
		}
	}
	return sum, nil
}

// newerAdditions returns the additions to a column that a survivor's past may have lacked, oldest first. It
// returns none if the column is no sum, or if a newer row or a value that is no number has taken the sum's place.
func (r *review) newerAdditions(s comparedSurvivor, id txfile.ColumnID) (additions []addition) {
	if s.row == nil || !s.table.isSum(id) || s.table.writableColumn(id) < 0 {
		return nil
	}
	// History has only the value before each edit, so go backwards from the present value.
	after := s.row.values[s.table.writableColumn(id)]
	for _, e := range slices.Backward(s.edits) {
		if isInsertEdit(e) || e.MayEnd() {
			if r.isNewer(s, e) {
				return nil
			}
			break
		}
		before, known := e.OldValue(id)
		if !known && !e.Changed.Has(id) {
			continue
		}
		if !known {
			before = after
		}
		a := addition{from: before, to: after, edit: e}
		after = before
		if !r.isNewer(s, e) {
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

// addNewerAdditions changes a survivor, which must be the caller's own copy, so that its sums include what has
// been added since. What then differs from the hub's row is what was lost.
func (r *review) addNewerAdditions(s comparedSurvivor) {
	s.Certain = slices.Clone(s.Certain)
	for at, id := range s.Change.Columns {
		additions := r.newerAdditions(s, id)
		if additions == nil {
			continue
		}
		sum, err := addAll(s.Change.New[at], additions)
		if err != nil {
			continue // The survivor has no number, so the newer value stands.
		}
		hubValue := s.row.values[s.table.writableColumn(id)]
		if r.isExplainedByResent(s, additions, addition{from: hubValue, to: sum}) {
			sum = hubValue
		}
		s.Change.New[at] = sum
		s.Certain = append(s.Certain, at)
	}
}

// isExplainedByResent reports whether what seems lost is nothing, or only additions that the survivor may have had.
func (r *review) isExplainedByResent(s comparedSurvivor, additions []addition, lost addition) bool {
	amount := lost.amount()
	if amount == nil {
		return false
	}
	tolerance := roundingBound(append(slices.Clone(additions), lost))
	resentByNode := map[engine.NodeID][]*big.Rat{}
	for _, a := range additions {
		if node := a.edit.Writer.Node; r.mayBeResentEdit(s, a.edit) {
			resentByNode[node] = append(resentByNode[node], a.amount())
		}
	}
	return slices.ContainsFunc(prefixTotals(resentByNode), func(total *big.Rat) bool {
		rest := new(big.Rat).Sub(amount, total)
		return rest.Abs(rest).Cmp(tolerance) <= 0
	})
}

// roundingBound bounds how far sums of floats differ, if the same amounts are added in another order.
func roundingBound(additions []addition) *big.Rat {
	const precision = 0x1p-48
	var bound float64
	for _, a := range additions {
		if to, isFloat := a.to.(float64); isFloat {
			bound += math.Abs(to) * precision
		}
	}
	return new(big.Rat).SetFloat64(bound)
}

// maxTotals bounds the work of prefixTotals.
const maxTotals = 256

// prefixTotals returns how much of some resent amounts the lost hub may have applied: each total of the first few
// amounts of each node. If there are more than maxTotals, it returns only the totals of no amounts and of all.
func prefixTotals(amountsByNode map[engine.NodeID][]*big.Rat) []*big.Rat {
	all := new(big.Rat)
	for _, amounts := range amountsByNode {
		for _, amount := range amounts {
			all.Add(all, amount)
		}
	}
	totals := []*big.Rat{new(big.Rat)}
	for _, amounts := range amountsByNode {
		withoutNode := totals
		totals = slices.Clone(totals)
		prefix := new(big.Rat)
		for _, amount := range amounts {
			prefix.Add(prefix, amount)
			for _, total := range withoutNode {
				totals = append(totals, new(big.Rat).Add(total, prefix))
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
// The lost hub may have applied that work, and sent it to the survivor's node, though the writer got no verdict.
func (r *review) mayBeResentEdit(s comparedSurvivor, e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	return first != 0 && slices.ContainsFunc(r.incarnations[e.Writer.Node], func(i *ledger.Incarnation) bool {
		past := i.Recovery
		// A writer that saw as much of the lost past as the survivor knows which of its work that past had.
		samePast := past.Parting.Epoch == s.Parting.Epoch && past.Past == s.Past
		sawAsMuch := past.Accounted && samePast && past.Cycle >= s.Seen
		if !history.IsOfIncarnation(e.Writer.Stamp, uint64(i.ID)) || sawAsMuch && first > past.Verdicts {
			return false
		}
		return first <= max(past.PackedBefore, past.Verdicts) || s.Parting.Unconfirmed || s.Parting.Rewound
	})
}

// mayBeInBackup reports whether an edit was made by the hub's own applications, in a log that was written both before
// a backup and after that backup was put in place by hand.
func (r *review) mayBeInBackup(s comparedSurvivor, e history.Edit) bool {
	cycle, hadLog := r.afterCopies[s.Parting.Shared]
	return hadLog && e.Cycle == cycle && e.Writer.Node == 0
}

// doubtsOfSums says what is uncertain in the sums of the update that restores a survivor, or returns "".
func (r *review) doubtsOfSums(s comparedSurvivor, update txfile.Change) string {
	var doubts []string
	for _, id := range update.Columns {
		at := slices.Index(s.Change.Columns, id)
		if doubt := r.doubtOfSum(s, r.newerAdditions(s, id)); doubt != "" && at >= 0 {
			had := s.Change.New[at]
			doubts = append(doubts, fmt.Sprintf("%s had %s = %v, %s", s.Node, s.table.field(id).Name, had, doubt))
		}
	}
	return strings.Join(doubts, "; ")
}

// doubtOfSum says what is uncertain in the newer additions to one sum, or returns "".
func (r *review) doubtOfSum(s comparedSurvivor, additions []addition) string {
	if len(additions) == 0 {
		return ""
	}
	isUnknown := func(a addition) bool { return a.unknown }
	historyHasGap := s.Parting.Rewound || s.Parting.MaybeShared < r.session.State.Horizon
	if historyHasGap || slices.ContainsFunc(additions, isUnknown) {
		return "and history does not show all that has been added since"
	}
	mayBeIncluded := slices.DeleteFunc(additions, func(a addition) bool {
		return !r.mayBeResentEdit(s, a.edit) && !r.mayBeInBackup(s, a.edit)
	})
	total, err := addAll(int64(0), mayBeIncluded)
	if len(mayBeIncluded) == 0 || err != nil {
		return ""
	}
	return fmt.Sprintf("which may already include additions of %v that this reject counts as newer", total)
}
