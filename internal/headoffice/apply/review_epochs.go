package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// After several restores, each lost epoch may have changed a row in its own way. The hub keeps a copy from each.
// This file makes one change of all that they show to be lost.

// rowCopies has the copies of one row, the latest past first.
type rowCopies []comparedSurvivor

// groupByRow cuts a page of survivors into the copies of each row.
func groupByRow(page []comparedSurvivor) (rows []rowCopies) {
	for at, s := range page {
		if at == 0 || !bytes.Equal(s.Row, page[at-1].Row) {
			rows = append(rows, nil)
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], s)
	}
	return rows
}

// current returns the latest copy that is unreviewed, or else the copy that the row's last reject was made for.
func (copies rowCopies) current() comparedSurvivor {
	if at := slices.IndexFunc(copies, func(s comparedSurvivor) bool { return s.Unreviewed }); at >= 0 {
		return copies[at]
	}
	return slices.MaxFunc(copies, func(a, b comparedSurvivor) int { return cmp.Compare(a.Reject, b.Reject) })
}

// shareReject reports whether the row's last reject was made for several copies.
func (copies rowCopies) shareReject() bool {
	current := copies.current()
	return current.Reject != 0 && slices.ContainsFunc(copies, func(s comparedSurvivor) bool {
		return s.Survivor != current.Survivor && s.Reject == current.Reject
	})
}

// lostChange is what the hub lacks of a row.
type lostChange struct {
	// lead is the copy in whose name the reject is made.
	lead   comparedSurvivor
	change txfile.Change
	// joined has the earlier copies that have added to the change.
	joined []*ledger.Survivor
}

// findLoss returns what the hub lacks of a row's open copies, or nil. The latest past goes first, since a later
// value takes the place of a lost one. But a row goes before a report that it is gone, if it may only have left a node.
func (r *review) findLoss(open, all rowCopies) (found *lostChange, err error) {
	for _, s := range open {
		change, lacks, err := r.missingChange(s)
		if err != nil {
			return nil, err
		}
		switch {
		case !lacks:
		case found == nil, found.mayOnlyHaveLeft() && change.Op != txfile.Delete:
			found = &lostChange{lead: s, change: change}
		case found.change.Op == txfile.Update && change.Op == txfile.Update:
			r.joinEarlier(found, s, change)
		}
	}
	if found != nil && found.undoesAnotherPast(all) {
		found.addDoubt("it would replace what was brought back from another lost epoch")
	}
	return found, nil
}

func (l *lostChange) mayOnlyHaveLeft() bool {
	return l.change.Op == txfile.Delete && l.lead.Node != OldHub && !goesToAll(l.lead.table)
}

func (l *lostChange) addDoubt(doubt string) {
	if l.lead.doubt != "" {
		doubt = l.lead.doubt + "; " + doubt
	}
	l.lead.doubt = doubt
}

// undoesAnotherPast reports whether the change writes what a survivor's return has written since the lead's past was
// lost, if that survivor may have been another copy.
func (l *lostChange) undoesAnotherPast(all rowCopies) bool {
	hadReject := func(s comparedSurvivor) bool { return s.Survivor != l.lead.Survivor && s.Reject != 0 }
	return slices.ContainsFunc(all, hadReject) && slices.ContainsFunc(l.lead.edits, func(e history.Edit) bool {
		isOverwritten := e.Kind != history.Updated || slices.ContainsFunc(l.change.Columns, e.Changed.Has)
		return bySurvivor(e) && isOverwritten
	})
}

// joinEarlier adds to a lost update what an earlier past's update has beside it.
func (r *review) joinEarlier(l *lostChange, s comparedSurvivor, update txfile.Change) {
	adds := false
	for i, id := range update.Columns {
		at := slices.Index(l.change.Columns, id)
		switch {
		case at < 0 && !isColumnPlaceholder(id):
			appendUpdated(&l.change, id, update.Old[i], update.New[i])
			adds = true
		case at >= 0 && s.table.isSum(id):
			adds = l.joinAddition(at, addition{from: update.Old[i], to: update.New[i]}, s) || adds
		}
	}
	if !adds {
		return
	}
	l.joined = append(l.joined, s.Survivor)
	// A retry checks only the lead's right to the row.
	isTrusted := s.Node == l.lead.Node || s.Node == OldHub || goesToAll(s.table)
	if why := r.rejectReason(s, update); why.cause != rejects.CauseSurvived || !isTrusted {
		l.addDoubt(fmt.Sprintf("as %s had it before an earlier restore, %s", s.Node, why.message))
	}
}

// joinAddition adds an earlier past's lost addition to the sum at a place in the change, and reports whether it has.
// The later past may have had that addition brought back. If both have lost the same amount, that is taken to be so.
func (l *lostChange) joinAddition(at int, earlier addition, s comparedSurvivor) bool {
	later := addition{from: l.change.Old[at], to: l.change.New[at]}
	sum, err := earlier.addTo(later.to)
	if err != nil || earlier.equals(later) {
		return false
	}
	l.change.New[at] = sum
	name := s.table.Columns[s.table.ColumnByID(l.change.Columns[at])].Name
	const format = "two lost epochs have added to %s, and it should be %v if the earlier loss was brought back before"
	l.addDoubt(fmt.Sprintf(format, name, later.to))
	return true
}
