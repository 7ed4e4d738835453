package apply

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A thin upload has patches in place of large values. This file makes each transaction whole just before its turn,
// so that nothing else meets a patch. If the hub lacks the base of a patch, it asks the node for the whole file.
// If that file may never come, the transaction becomes a reject without those values, and later work goes on.

const (
	// maxExpanded bounds the bytes of values that the patches of one upload may stand for.
	maxExpanded = 1 << 30
	// maxExpandedInMemory is the size from which the further changes of an expanded transaction go to disk.
	maxExpandedInMemory = 4 << 20
	// maxRecentBytes bounds recentValues, unless it holds a single value.
	maxRecentBytes = 64 << 20
)

// wholeGroups gives the upload's groups. A transaction with patches comes whole, and in a group of its own,
// because the groups before it must have been applied when its bases are read.
func (in *intake) wholeGroups() iter.Seq2[[]*Transaction, error] {
	if !in.upload.Up.Thin {
		return in.upload.Groups
	}
	return func(yield func([]*Transaction, error) bool) {
		if in.incarnation.WantedWhole == in.upload.Position && in.expectsWhole() {
			yield(nil, in.waitForWhole())
			return
		}
		number := in.upload.Txs
		for group, err := range in.upload.Groups {
			if err != nil {
				yield(nil, err)
				return
			}
			if !in.yieldWhole(group, number, yield) {
				return
			}
			number += txfile.TxNumber(len(group))
		}
	}
}

// yieldWhole is wholeGroups for the group that follows lastNumber. It reports whether to go on.
func (in *intake) yieldWhole(
	group []*Transaction, lastNumber txfile.TxNumber, yield func([]*Transaction, error) bool,
) bool {
	start := 0
	for i, tx := range group {
		isDecided := lastNumber+txfile.TxNumber(i) < in.incarnation.Txs
		if isDecided || !tx.mayHavePatches() {
			continue
		}
		if start < i && !yield(group[start:i], nil) {
			return false
		}
		if !in.yieldExpanded(tx, yield) {
			return false
		}
		start = i + 1
	}
	return start == len(group) || yield(group[start:], nil)
}

// mayHavePatches is true for any transaction that is too large for memory, to save reading it.
func (tx *Transaction) mayHavePatches() bool {
	return tx.Stream != nil || slices.ContainsFunc(tx.Memory, func(c txfile.Change) bool { return c.Patched })
}

func (in *intake) yieldExpanded(tx *Transaction, yield func([]*Transaction, error) bool) bool {
	e, err := in.expand(tx)
	if err != nil {
		yield(nil, err)
		return false
	}
	defer e.close()
	if e.tx.lacksValues && in.expectsWhole() {
		in.incarnation.RequireWhole(in.upload.Position, in.session.Now())
		yield(nil, in.waitForWhole())
		return false
	}
	return yield([]*Transaction{e.tx}, nil)
}

func (in *intake) waitForWhole() error {
	const format = "its file %d changes a large value that the hub no longer has, and must come again whole"
	return &WaitError{ledger.StallMissing, fmt.Sprintf(format, in.upload.Position.Number)}
}

// expectsWhole reports whether the upload's whole file is worth waiting for. It is not once another incarnation has
// called since the hub asked: a restore may have replaced the database that had the file.
func (in *intake) expectsWhole() bool {
	i := in.incarnation
	switch {
	case i.Incomplete:
		return false
	case i.WantedWhole != in.upload.Position:
		return true
	}
	hasCalledSince := func(other *ledger.Incarnation) bool {
		return other != i && other.LastContact.After(i.WantedSince)
	}
	return !slices.ContainsFunc(in.work.incarnations, hasCalledSince)
}

// rejectIncomplete keeps a transaction that lacks values. report is the report that it starts with, or nil.
func (in *intake) rejectIncomplete(tx *Transaction, report *protocol.Report) error {
	const cause = "it changed large values that the hub no longer has, and the database that wrote it " +
		"has not sent them whole; they are NULL here, and are lost unless that database syncs again"
	work := tx
	if report != nil {
		work = withoutReport(tx)
	}
	f := &failure{kind: rejects.Fork, message: cause, cause: cause}
	_, err := in.reject(work, f, func(r *ledger.Reject) {
		r.Oversized = true
		r.Apart = report != nil && report.Differences
		r.Adopted = report != nil && report.Adopted
	})
	if err != nil {
		return err
	}
	in.incarnation.MarkIncomplete()
	in.markDecided(tx)
	in.unsavedDigests[len(in.unsavedDigests)-1] = incompleteDigest(tx)
	return nil
}

// incompleteDigest returns the digest that is kept of a transaction which was rejected without some of its values.
// It tells the whole transaction, should that come, from both a duplicate and other work.
func incompleteDigest(tx *Transaction) ledger.Digest {
	digest := transactionDigest(tx)
	digest.Changes |= 1 << 31
	return digest
}

// expansion is a transaction without patches.
type expansion struct {
	tx *Transaction
	// size is the bytes of the changes in memory, and spill has all the changes once those are too many.
	size  int
	spill *spool.Changes
}

func (e *expansion) add(c txfile.Change) error {
	if e.spill == nil && e.size <= maxExpandedInMemory {
		e.tx.Memory = append(e.tx.Memory, c)
		e.size += changeBytes + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
		return nil
	}
	if e.spill == nil {
		e.spill = spool.NewChanges()
		for _, earlier := range e.tx.Memory {
			if err := e.spill.Write(earlier); err != nil {
				return err
			}
		}
		e.tx.Memory = nil
		e.tx.Stream = e.spill.Read
	}
	return e.spill.Write(c)
}

func (e *expansion) close() {
	if e.spill != nil {
		e.spill.Close()
	}
}

// expand returns a copy of a transaction with its values whole. The caller closes it.
func (in *intake) expand(tx *Transaction) (*expansion, error) {
	e := &expansion{tx: &Transaction{Tx: tx.Tx, Number: tx.Number, Count: tx.Count}}
	recent := in.recentValues()
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		whole, err := in.expandChange(c)
		if errors.Is(err, delta.ErrNoBase) {
			e.tx.lacksValues = true
		} else if err != nil {
			return err
		}
		recent.add(whole)
		return e.add(whole)
	})
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

// expandChange looks for a change's bases among the values that the node has just written, and then in the hub's row.
func (in *intake) expandChange(c txfile.Change) (txfile.Change, error) {
	if !c.Patched {
		return c, nil
	}
	recent := in.recentValues()
	var usedRecent bool
	whole, err := in.expandWithinLimit(c, func(id txfile.ColumnID) (any, error) {
		base := recent.values[cellOf(c, id)]
		if base == nil {
			return in.heldValue(c, id)
		}
		usedRecent = true
		return base, nil
	})
	if !usedRecent || !errors.Is(err, delta.ErrNoBase) {
		return whole, err
	}
	return in.expandWithinLimit(c, func(id txfile.ColumnID) (any, error) { return in.heldValue(c, id) })
}

// expandWithinLimit is delta.Expand, but withholds every base once the upload has used up its limit.
func (in *intake) expandWithinLimit(c txfile.Change, baseOf func(txfile.ColumnID) (any, error)) (txfile.Change, error) {
	limit := min(cmp.Or(in.session.maxTransaction, maxExpanded), maxExpanded)
	return delta.Expand(c, func(id txfile.ColumnID) (any, error) {
		if in.expanded > limit {
			return nil, nil
		}
		base, err := baseOf(id)
		in.expanded += 2 * int64(value.Size([]any{base})) // for the old value and the new
		if in.expanded > limit {
			return nil, err
		}
		return base, err
	})
}

// heldValue returns a value of a change's row in the form that nodes have. It returns nil unless the rules give
// that value to the node now, so that a node can neither get nor confirm any other by naming its digest.
func (in *intake) heldValue(c txfile.Change, id txfile.ColumnID) (any, error) {
	t := in.catalog.tableOf(c)
	if t == nil || t.Query != nil || t.field(id) == nil {
		return nil, nil
	}
	key, err := in.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return nil, engine.IgnoreRefusal(err)
	}
	if err := in.work.ensureTransaction(); err != nil {
		return nil, err
	}
	column := t.field(id).Column
	columns := withColumns(slices.Clone(t.alwaysRead), column)
	var found *row
	err = in.work.newAttempt().readRows(t, columns, t.Key, [][]any{key}, func(r *row) error {
		found = r
		return nil
	})
	if err != nil || found == nil {
		return nil, engine.IgnoreRefusal(err)
	}
	// A revoked node holds nothing, but neither does it hear what becomes of its work.
	if in.work.node.Revocation(ledger.KeyID(in.incarnation.ID)) == nil {
		holds, err := in.work.authority.HoldsNow(t.Table, key, t.routed(found))
		if err != nil || !holds {
			return nil, err
		}
	}
	return in.catalog.atNode(t, id, found.values[column]), nil
}

// atNode returns one of the hub's values in the form that nodes have.
func (cat *catalog) atNode(t *table, id txfile.ColumnID, v any) any {
	sent := cat.plan.Node.Table(t.ID)
	column := &sent.Columns[sent.ColumnByID(id)]
	if v == nil || column.Form.Family == "" {
		return v
	}
	converted, _ := column.Form.ToNode(v, column.Affinity)
	return converted
}

// recentValues has the large values that one incarnation has last written, whether or not they were applied.
type recentValues struct {
	incarnation txfile.Incarnation
	node        engine.NodeID
	values      map[cellName]any
	size        int
}

// cellName names a column of a row by the key as its node has spelled it.
type cellName struct {
	table  txfile.TableID
	key    value.Key
	column txfile.ColumnID
}

func cellOf(c txfile.Change, id txfile.ColumnID) cellName {
	parts := make([]value.Key, len(c.Key))
	for i, part := range c.Key {
		parts[i] = value.Kind{}.Key(part)
	}
	return cellName{c.Table, value.Join(parts), id}
}

// recentValues returns the session's recent values, emptied if they are of another sender.
func (in *intake) recentValues() *recentValues {
	i := in.incarnation
	recent := &in.session.recent
	if recent.values == nil || recent.incarnation != i.ID || recent.node != i.Node {
		*recent = recentValues{incarnation: i.ID, node: i.Node, values: map[cellName]any{}}
	}
	return recent
}

// add remembers the large values that a change writes. It forgets all others when they are too many.
func (r *recentValues) add(c txfile.Change) {
	for i, v := range c.New {
		if !delta.IsLarge(v) {
			continue
		}
		size := value.Size(c.New[i : i+1])
		if r.size+size > maxRecentBytes {
			clear(r.values)
			r.size = 0
		}
		r.values[cellOf(c, c.Columns[i])] = v
		r.size += size
	}
}
