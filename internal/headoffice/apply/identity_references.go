package apply

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// It is rare that a key names another row than the node meant. So the rows that a transaction refers to are
// checked late, in sets, and only in tables where some row has ended.

// rowReference is a change's use of a row whose news has not been read.
type rowReference struct {
	tx *Transaction
	// number, table and key are those of the change.
	number int
	table  *table
	key    []any
	// link leads from the written row to the row that is used. If it is nil, the written row itself is used.
	link *parentLink
	// row is the written row, if there is a link.
	row *row
}

// maxReferences is how many references may wait for a check when a block of changes ends.
const maxReferences = 8 << 10

// target returns the table of the row that is used.
func (ref *rowReference) target() *table {
	if ref.link == nil {
		return ref.table
	}
	return ref.link.parent
}

// byKey reports whether the reference names its row by the key, and not by other unique columns.
func (ref *rowReference) byKey() bool { return ref.link == nil || ref.link.ToKey }

// noteReferences queues a check of the rows that a write of some columns of r refers to.
func (a *attempt) noteReferences(t *table, key []any, r *row, columns []int) {
	for i := range t.parents {
		l := &t.parents[i]
		if overlaps(l.Columns, columns) && !a.operatorSetsAny(t, l.Columns) {
			a.checks.references = append(a.checks.references, rowReference{a.tx, a.number, t, key, l, r})
		}
	}
}

// operatorSetsAny reports whether a correction sets one of these columns in the current change.
func (a *attempt) operatorSetsAny(t *table, columns []int) bool {
	isSet := func(column int) bool { return a.tx.patch.Sets(a.number, t.Columns[column].ID) }
	return a.tx.patch != nil && slices.ContainsFunc(columns, isSet)
}

// checkReferences fails if a queued reference leads to another row than its node meant.
func (a *attempt) checkReferences() error {
	references := a.checks.references
	if len(references) == 0 {
		return nil
	}
	a.checks.references = references[:0]
	var targets []*table
	base := a.session.State.Cycle
	allByKey := true
	for i := range references {
		ref := &references[i]
		if !slices.Contains(targets, ref.target()) {
			targets = append(targets, ref.target())
		}
		base = min(base, ref.tx.writer.HadAll(ref.target().ID))
		allByKey = allByKey && ref.byKey()
	}
	withEnds, err := a.tablesWithEnds(base, targets)
	if err != nil {
		return err
	}
	if len(withEnds) == 0 && allByKey {
		return nil
	}
	for _, group := range groupReferences(references, withEnds) {
		if err := a.checkReferenceGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// groupReferences returns the references that need a check, grouped by their table and link. The groups are
// in the order of their first changes. A reference by key needs a check only if it leads to one of withEnds.
func groupReferences(references []rowReference, withEnds []*table) [][]rowReference {
	toItself := map[*table][]rowReference{}
	byLink := map[*parentLink][]rowReference{}
	for _, ref := range references {
		switch {
		case ref.byKey() && !slices.Contains(withEnds, ref.target()):
		case ref.link == nil:
			toItself[ref.table] = append(toItself[ref.table], ref)
		default:
			byLink[ref.link] = append(byLink[ref.link], ref)
		}
	}
	groups := slices.Concat(slices.Collect(maps.Values(toItself)), slices.Collect(maps.Values(byLink)))
	slices.SortFunc(groups, func(a, b []rowReference) int { return a[0].number - b[0].number })
	return groups
}

// checkReferenceGroup checks references that have the same table and link.
func (a *attempt) checkReferenceGroup(references []rowReference) error {
	target := references[0].target()
	keys, err := a.targetKeys(references)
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
	for i, ref := range references {
		if keys[i] == nil {
			continue
		}
		id := target.Row(keys[i]).Key
		mayHaveEnded, err := a.rowMayHaveEnded(ref.tx, target, id, recent[id])
		if err != nil {
			return err
		}
		if ref.byKey() && !mayHaveEnded {
			continue
		}
		n, err := a.newsOfRow(ref.tx, target, id, recent[id])
		if err != nil {
			return err
		}
		if err := a.checkReference(ref, keys[i], n); err != nil {
			return inChange(ref.number, err)
		}
	}
	return nil
}

// inChange returns err. If that is a failure, it first makes it that of the change with the given number.
func inChange(number int, err error) error {
	if f := asFailure(err); f != nil {
		f.change = number
	}
	return err
}

// targetKeys returns the key of the row that each reference of a group leads to, or nil for no row.
func (a *attempt) targetKeys(references []rowReference) ([][]any, error) {
	keys := make([][]any, len(references))
	l := references[0].link
	for i, ref := range references {
		if l == nil {
			keys[i] = ref.key
			continue
		}
		values := ref.row.pick(l.Columns)
		switch {
		case slices.Contains(values, nil):
		case l.ToKey:
			// The column that refers may be of another type, and hold a value that no key can.
			key, err := a.catalog.canonicalKey(l.parent, values)
			if engine.IgnoreRefusal(err) != nil {
				return nil, err
			}
			keys[i] = key
		default:
			keys[i] = values
		}
	}
	if l == nil || l.ToKey {
		return keys, nil
	}
	return a.lookUpKeys(l, keys)
}

// lookUpKeys returns the key of the parent that has each tuple of values in a link's Targets.
// The key is nil for a tuple that is nil, or that no row has.
func (a *attempt) lookUpKeys(l *parentLink, tuples [][]any) ([][]any, error) {
	parent := l.parent
	columns := withColumns(slices.Clone(parent.Key), l.Targets...)
	s := engine.Selection{Table: parent.Table.Table, Columns: columns, By: l.Targets}
	found := map[value.Key][]any{}
	for _, values := range tuples {
		if values == nil {
			continue
		}
		id := parent.Identify(l.Targets, values)
		if _, listed := found[id]; !listed {
			found[id] = nil
			s.Values = append(s.Values, values)
		}
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	keys := make([][]any, len(tuples))
	if len(s.Values) == 0 {
		return keys, nil
	}
	err := a.ledger.Tx.Select(s, func(selected []any) error {
		r := parent.rowFrom(columns, selected)
		found[parent.Identify(l.Targets, r.pick(l.Targets))] = r.pick(parent.Key)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, values := range tuples {
		if values != nil {
			keys[i] = found[parent.Identify(l.Targets, values)]
		}
	}
	return keys, nil
}

// checkReference judges one reference by the news of the row that it leads to, which has that key.
func (a *attempt) checkReference(ref rowReference, key []any, n news) error {
	if ref.link == nil {
		return ref.tx.checkSameRow(ref.table, ref.key, n)
	}
	parent := ref.link.parent
	if !ref.link.ToKey {
		n = parent.newsByColumns(n, ref.link.Targets)
	}
	if !n.ended && !n.mayHaveEnded {
		return nil
	}
	found, err := a.session.countParents(ref.link.Link, [][]any{ref.row.pick(ref.link.Columns)})
	if err != nil {
		return err
	}
	fail := func(cause string) *failure {
		f := ref.table.fail(rejects.Conflict, ref.key, cause, "the row of "+parent.nodeName+" that it refers to")
		f.columns = ref.table.Names(ref.link.Columns)
		return f
	}
	switch {
	case found > 0:
		return ref.tx.checkSameRowWith(parent, key, n, fail)
	case ref.link.Undeclared && n.ended: // the database itself judges a declared foreign key
		return ref.tx.unlessApproved(fail("%s was deleted at the hub"))
	}
	return nil
}

// newsByColumns returns the news of a row that a node names by other columns than its key.
// That is the row which the node meant only if it had its present values in those columns then.
func (t *table) newsByColumns(n news, columns []int) news {
	n.ended = false
	n.mayHaveEnded = n.mayHaveEnded && !n.insertedByOwnWork
	for _, column := range columns {
		id := t.Columns[column].ID
		n.ended = n.ended || n.inserted || n.changed.Has(id)
		n.mayHaveEnded = n.mayHaveEnded || n.purged&engine.Bit(id) != 0
	}
	return n
}
