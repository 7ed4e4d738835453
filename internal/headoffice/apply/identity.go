package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A key that was deleted and used again, or moved, names another row than the node
// meant. That is rare, so what a transaction points at is checked late, in sets, and
// only in tables where some row has ended.

// rowReference is a change's use of a row whose news it has not read.
type rowReference struct {
	tx     *Transaction
	number int
	// table and key are those of the change.
	table *table
	key   []any
	// link leads from the row to the one that is meant. If it is nil, the row itself is meant.
	link *parentLink
	row  *row
}

// maxReferences is how many wait for a check at most.
const maxReferences = 8 << 10

// noteReferences notes the rows that a write of some columns refers to.
func (a *attempt) noteReferences(t *table, key []any, r *row, columns []int) {
	for i := range t.parents {
		l := &t.parents[i]
		if !overlaps(l.Columns, columns) || a.setsAny(t, l.Columns) {
			continue
		}
		a.references = append(a.references, rowReference{a.tx, a.number, t, key, l, r})
	}
}

// setsAny reports whether the operator chose one of these columns of the change in hand.
func (a *attempt) setsAny(t *table, columns []int) bool {
	return a.tx.patch != nil && slices.ContainsFunc(columns, func(c int) bool { return a.tx.patch.Sets(a.number, t.Columns[c].ID) })
}

func overlaps(a, b []int) bool {
	for _, column := range a {
		if slices.Contains(b, column) {
			return true
		}
	}
	return false
}

func (p *rowReference) target() *table {
	if p.link == nil {
		return p.table
	}
	return p.link.parent
}

// checkReferences fails if a row that was pointed at is not the one that its node meant.
func (a *attempt) checkReferences() error {
	pointers := a.references
	a.references = a.references[:0]
	var targets []*table
	base := a.session.State.Cycle
	byValues := false
	for i := range pointers {
		p := &pointers[i]
		if !slices.Contains(targets, p.target()) {
			targets = append(targets, p.target())
		}
		base = min(base, p.tx.writer.HadAll(p.target().ID))
		byValues = byValues || p.link != nil && !p.link.ToKey
	}
	if len(targets) == 0 {
		return nil
	}
	suspect, err := a.tablesWithEnds(base, targets)
	if err != nil || len(suspect) == 0 && !byValues {
		return err
	}
	byLink := map[*parentLink][]rowReference{}
	itself := map[*table][]rowReference{}
	for _, p := range pointers {
		switch ends := slices.Contains(suspect, p.target()); {
		case p.link == nil && ends:
			itself[p.table] = append(itself[p.table], p)
		case p.link != nil && (ends || !p.link.ToKey):
			byLink[p.link] = append(byLink[p.link], p)
		}
	}
	groups := slices.Concat(slices.Collect(maps.Values(itself)), slices.Collect(maps.Values(byLink)))
	slices.SortFunc(groups, func(a, b []rowReference) int { return a[0].number - b[0].number })
	for _, group := range groups {
		if err := a.checkReferenceGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// tablesWithEnds returns those of the tables in which a row may have ended since a cycle.
func (a *attempt) tablesWithEnds(base uint64, tables []*table) (found []*table, err error) {
	var unknown []txfile.TableID
	for _, t := range tables {
		ends, err := a.session.readPastEdits(t, true, base)
		if err != nil {
			return nil, err
		}
		forgotten, err := a.session.purgedSince(t, base)
		if err != nil {
			return nil, err
		}
		if ends.last > base || forgotten.mayHaveEnded || a.mayBeLost(base) {
			found = append(found, t)
		} else {
			unknown = append(unknown, t.ID)
		}
	}
	if len(unknown) == 0 {
		return found, nil
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	logged, err := a.ledger.Tx.WithDeletes(unknown)
	for _, id := range logged {
		found = append(found, a.catalog.tables[id])
	}
	return found, err
}

// checkReferenceGroup checks pointers that go the same way.
func (a *attempt) checkReferenceGroup(pointers []rowReference) error {
	target := pointers[0].target()
	keys, err := a.targetKeys(pointers)
	if err != nil {
		return err
	}
	sought := slices.DeleteFunc(slices.Clone(keys), func(key []any) bool { return key == nil })
	if len(sought) == 0 {
		return nil
	}
	recent, err := a.searchLog(target, sought)
	if err != nil {
		return err
	}
	for i, p := range pointers {
		if keys[i] == nil {
			continue
		}
		id := target.Row(keys[i]).Key
		if byKey := p.link == nil || p.link.ToKey; byKey && !a.mayHaveEnds(p.tx, target, id, recent[id]) {
			continue
		}
		n, err := a.newsWith(p.tx, target, id, recent[id])
		if err == nil {
			err = a.checkReference(p, keys[i], n)
		}
		if f := asFailure(err); f != nil {
			f.change = p.number
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mayHaveEnds spares the reading of a table's whole history, once tablesWithEnds has read its ends.
func (a *attempt) mayHaveEnds(tx *Transaction, t *table, key value.Key, recent []history.Edit) bool {
	return len(t.history.ends.rows[key]) > 0 || tx.writer.HadAll(t.ID) < a.session.State.Horizon || tx.writer.Lost ||
		a.work.uploadPredatesEpoch() || slices.ContainsFunc(recent, history.Edit.MayEnd)
}

// targetKeys returns the key of the row that each pointer leads to, or nil for none.
func (a *attempt) targetKeys(pointers []rowReference) ([][]any, error) {
	keys := make([][]any, len(pointers))
	l := pointers[0].link
	for i, p := range pointers {
		if l == nil {
			keys[i] = p.key
		} else if values := p.row.pick(l.Columns); !slices.Contains(values, nil) {
			keys[i] = values
		}
		if l == nil || !l.ToKey || keys[i] == nil {
			continue
		}
		// The column that refers may be of another type, and hold what no key can.
		var err error
		keys[i], err = a.catalog.canonicalKey(l.parent, keys[i])
		if engine.Trouble(err) != nil {
			return nil, err
		}
	}
	if l == nil || l.ToKey {
		return keys, nil
	}
	parent := l.parent
	columns := withColumns(slices.Clone(parent.Key), l.Targets...)
	s := engine.Selection{Table: parent.Table.Table, Columns: columns, By: l.Targets}
	found := map[value.Key][]any{}
	for _, values := range keys {
		if values == nil {
			continue
		}
		id := parent.Identify(l.Targets, values)
		if _, listed := found[id]; !listed {
			found[id], s.Values = nil, append(s.Values, values)
		}
	}
	if err := a.flush(); err != nil || len(s.Values) == 0 {
		return keys, err
	}
	err := a.ledger.Tx.Select(s, func(selected []any) error {
		r := parent.rowFrom(columns, selected)
		found[parent.Identify(l.Targets, r.pick(l.Targets))] = r.pick(parent.Key)
		return nil
	})
	for i, values := range keys {
		if values != nil {
			keys[i] = found[parent.Identify(l.Targets, values)]
		}
	}
	return keys, err
}

// checkReference judges one pointer by the news of the row with the key that it leads to.
func (a *attempt) checkReference(p rowReference, key []any, n news) error {
	if p.link == nil {
		return p.tx.checkSame(p.table, p.key, n)
	}
	parent := p.link.parent
	if !p.link.ToKey {
		// The row is meant by other columns than its key, so it is the one only if it had them then.
		n.ended, n.mayHaveEnded = false, n.mayHaveEnded && !n.made
		for _, column := range p.link.Targets {
			id := parent.Columns[column].ID
			n.ended = n.ended || n.inserted || n.changed.Has(id)
			n.mayHaveEnded = n.mayHaveEnded || n.purged&engine.Bit(id) != 0
		}
	}
	if !n.ended && !n.mayHaveEnded {
		return nil
	}
	found, err := a.session.countParents(p.link.Link, [][]any{p.row.pick(p.link.Columns)})
	switch {
	case err != nil:
		return err
	case found > 0:
		fail := func(cause string) *failure {
			return p.table.fail(rejects.Conflict, p.key, cause, "the row of "+parent.nodeName+" that it refers to")
		}
		err = p.tx.checkMeant(parent, key, n, fail)
	case p.link.Undeclared && n.ended: // the database judges the others
		err = p.tx.unlessApproved(p.table.fail(rejects.Conflict, p.key, "the row of %s that it refers to was deleted at the hub", parent.nodeName))
	}
	if f := asFailure(err); f != nil {
		f.columns = p.table.Names(p.link.Columns)
	}
	return err
}

// checkSame fails a change to the row with that key, unless the news shows that it is the
// row which its node knew.
func (tx *Transaction) checkSame(t *table, key []any, n news) error {
	return tx.checkMeant(t, key, n, func(cause string) *failure { return t.fail(rejects.Conflict, key, cause, "the row") })
}

// checkMeant is checkSame for any use of the row. fail makes the failure, of a cause with
// a %s for the row. An operator vouches for one row at a time.
func (tx *Transaction) checkMeant(t *table, key []any, n news, fail func(cause string) *failure) error {
	switch {
	case n.ended:
		f := fail("%s " + rejects.CauseKeyReused)
		f.approval = fmt.Sprintf("the same row: %d %x", t.ID, t.Row(key).Key.Bytes())
		return tx.unlessApproved(f)
	case n.mayHaveEnded:
		f := fail(causeUnknown)
		f.approval = approvalOfDoubt
		return tx.unlessApproved(f)
	}
	return nil
}

// failUnknown is the failure of a change that history does not reach far enough to judge.
func (t *table) failUnknown(key []any, what string) *failure {
	return t.fail(rejects.Conflict, key, causeUnknown, what)
}

const causeUnknown = "the hub's history cannot tell what has happened to %s since this node saw it"

// endNews returns the news of a row, if it may have ended, and otherwise none.
func (a *attempt) endNews(t *table, key []any) (news, error) {
	suspect, err := a.tablesWithEnds(a.tx.writer.HadAll(t.ID), []*table{t})
	if err != nil || len(suspect) == 0 {
		return news{}, err
	}
	all, err := a.searchNews(t, [][]any{key})
	if err != nil {
		return news{}, err
	}
	return all[0], nil
}
