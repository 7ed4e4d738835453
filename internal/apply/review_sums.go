package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/history"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// A newer value takes the place of a lost one, but a newer addition to a sum does not. This file
// keeps a lost addition from being dropped for a newer one, and from being made twice.

// sumsSource names the sums of one table at one branch.
type sumsSource struct {
	epoch  protocol.Epoch
	shared uint64
	table  txfile.TableID
}

// withOfficesAdditions returns a finding whose sums include what the hub's applications have
// added since the branch. What then differs from the hub's row is what was lost.
func (r *review) withOfficesAdditions(f finding) (finding, error) {
	survivor := *f.Survivor
	survivor.Change.New = slices.Clone(f.Change.New)
	survivor.Certain = slices.Clone(f.Certain)
	for at, id := range f.Change.Columns {
		if !f.table.isSum(id) || f.table.stored(id) < 0 || !r.onlyOfficeAdded(f, id) {
			continue
		}
		sums, err := r.sumsAtBranch(f)
		if err != nil {
			return f, err
		}
		place := slices.Index(sums.Columns, id)
		if place < 0 {
			continue
		}
		values := merge.Values{Base: sums.New[place], Hub: f.row.values[f.table.stored(id)], Incoming: f.Change.New[at]}
		sum, noSum := values.Decide(merge.Add, nil)
		if noSum != nil {
			continue
		}
		survivor.Change.New[at] = sum
		if value.Same(values.Incoming, values.Base) {
			survivor.Change.New[at] = values.Hub // a sum of floats may be inexact
		}
		survivor.Certain = append(survivor.Certain, at)
	}
	f.Survivor = &survivor
	return f, nil
}

// onlyOfficeAdded reports whether the hub's applications have changed a column since the branch, and
// nobody else has. A node's work may be in the survivor too, and history does not have its amount.
func (r *review) onlyOfficeAdded(f finding, id txfile.ColumnID) (added bool) {
	for _, e := range f.edits {
		switch {
		case e.Kind == history.Inserted || e.MayEnd():
			return false
		case !e.Changed.Has(id):
		case e.Writer.Node != 0:
			return false
		default:
			added = true
		}
	}
	return added && !f.Branch.Hearsay && !f.Branch.Rewound
}

// sumsAtBranch returns those of a finding's row, or none if they are not known.
func (r *review) sumsAtBranch(f finding) (txfile.Change, error) {
	source := sumsSource{f.Branch.Epoch, f.Branch.Shared, f.table.ID}
	if r.sums[source] == nil {
		sums, err := r.readSums(f.table, f.Branch)
		if err != nil {
			return txfile.Change{}, err
		}
		r.sums[source] = sums
	}
	return r.sums[source][f.table.Row(f.Change.Key).Key], nil
}

// readSums returns the sums at a branch of the rows that have been edited since.
func (r *review) readSums(t *table, b ledger.Branch) (map[value.Key]txfile.Change, error) {
	past, err := r.past(t, false, b.Shared)
	if err != nil {
		return nil, err
	}
	recent, err := r.router.Undistributed(t.Table, nil)
	if err != nil {
		return nil, err
	}
	sums := map[value.Key]txfile.Change{}
	err = r.ledger.SumsAt(b, t.ID, func(c txfile.Change) error {
		if len(c.Key) != len(t.Key) {
			return nil
		}
		key := t.Row(c.Key).Key
		if past.rows[key] != nil || recent[key] != nil {
			c.New, c.Columns = slices.Clone(c.New), slices.Clone(c.Columns)
			sums[key] = c
		}
		return nil
	})
	return sums, err
}

// mayHaveComeAgain reports whether an edit is work that its node had packed before it knew of the epoch.
// The lost hub may have applied it, and sent it to others, though the node never heard so.
func (r *review) mayHaveComeAgain(e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	return first != 0 && slices.ContainsFunc(r.recoveries[e.Writer.Node], func(i *ledger.Incarnation) bool {
		return history.IsOf(e.Writer.Stamp, uint64(i.ID)) && first <= i.Recovery.PackedBefore
	})
}

// doubtSums has a survivor's open reject wait for approval, if such work has since added to a sum that it adds to.
func (r *review) doubtSums(f finding, reject *ledger.Reject) error {
	late := slices.DeleteFunc(slices.Clone(f.edits), func(e history.Edit) bool {
		return e.Cycle != 0 && e.Cycle < reject.Until || !r.mayHaveComeAgain(e)
	})
	if reject.Doubtful || len(late) == 0 || f.table == nil {
		return nil
	}
	addedTo := func(id txfile.ColumnID) bool {
		return f.table.isSum(id) && slices.ContainsFunc(late, func(e history.Edit) bool { return e.Changed.Has(id) })
	}
	err := txfile.Each(r.ledger.RejectChanges(reject.ID), func(c txfile.Change) error {
		reject.Doubtful = reject.Doubtful || slices.ContainsFunc(c.Columns, addedTo)
		return nil
	})
	if err != nil || !reject.Doubtful {
		return err
	}
	reject.Message += "; a node has since sent an addition from before the restore, which this may hold too"
	return r.ledger.SaveReject(reject)
}
