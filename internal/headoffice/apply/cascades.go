package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// With foreign keys on, a node logs what cascades from a change before the change itself.
// Where the hub is not to do that, or is to leave it to its own foreign keys, it takes a
// look ahead to spare those changes.

// findSkippedCascades numbers the changes of the transaction in hand that are spared.
func (a *attempt) findSkippedCascades() error {
	a.skippedCascades = nil
	if a.session.cascadesKeys {
		if err := a.skipKeyCascades(); err != nil {
			return err
		}
	}
	revision := &a.tx.revision
	if a.session.decidesCascades || len(revision.overruled)+len(revision.suppressed) > 0 || a.tx.correction.Particular() {
		return a.skipDeleteCascades()
	}
	return nil
}

func (a *attempt) skipCascade(number int) {
	if a.skippedCascades == nil {
		a.skippedCascades = map[int]bool{}
	}
	a.skippedCascades[number] = true
}

// eachUncorrected gives the updates and deletes of the transaction in hand that fit their
// tables, skipped or not, and other changes with a nil table.
func (a *attempt) eachUncorrected(visit func(number int, t *table, c txfile.Change)) error {
	whole := *a.tx
	whole.patch = nil
	return a.work.eachChange(&whole, func(number int, c txfile.Change) error {
		t := a.catalog.tables[c.Table]
		if t != nil && (len(c.Key) != len(t.Key) || c.Op == txfile.Insert || !wellFormed(c)) {
			t = nil
		}
		visit(number, t, c)
		return nil
	})
}

// skipDeleteCascades spares what cascaded from a delete that the hub replaces or swallows, that
// an operator has skipped or overruled, or whose table's `cascade` decides what goes with it.
func (a *attempt) skipDeleteCascades() error {
	if err := a.findReinserts(); err != nil {
		return err
	}
	// target is a row, as one foreign key refers to it.
	type target struct {
		link *schema.Reference
		key  value.Key
	}
	type cascaded struct {
		number  int
		deletes []target
	}
	below := map[target][]cascaded{}
	var roots []target
	err := a.eachUncorrected(func(number int, t *table, c txfile.Change) {
		if t == nil || a.reinserts[number] {
			return
		}
		this := cascaded{number: number}
		for _, l := range t.children {
			if values, ok := t.Before(c, l.Targets); ok && c.Op == txfile.Delete && l.Cascades() {
				this.deletes = append(this.deletes, target{referenceOf(l), t.Identify(l.Targets, values)})
			}
		}
		if t.decidesCascades() || a.tx.revision.overruled[number] || a.tx.revision.suppressed[number] || a.tx.patch.Skips(number) {
			roots = append(roots, this.deletes...)
		}
		for _, l := range t.parents {
			values, ok := t.Before(c, l.Columns)
			byAction := c.Op == txfile.Delete && l.OnDelete == cascade || c.Op == txfile.Update && l.OnDelete != cascade && t.Writes(c, l.Columns)
			if ok && byAction && l.Cascades() && !c.Deliberate {
				parent := target{referenceOf(l.Link), l.Parent.Identify(l.Targets, values)}
				below[parent] = append(below[parent], this)
			}
		}
	})
	for i := 0; i < len(roots); i++ {
		for _, c := range below[roots[i]] {
			if !a.skippedCascades[c.number] {
				a.skipCascade(c.number)
				roots = append(roots, c.deletes...)
			}
		}
	}
	return err
}

func (t *table) decidesCascades() bool { return t.Instead[txfile.Delete] != "" || len(t.Cascade) > 0 }

// referenceOf returns a pointer that is the same for every copy of a link.
func referenceOf(l schema.Link) *schema.Reference {
	references := l.Child.References
	return &references[slices.IndexFunc(references, func(r schema.Reference) bool {
		return r.Table == l.Table && slices.Equal(r.Columns, l.Columns)
	})]
}

// skipKeyCascades spares the updates that ON UPDATE CASCADE made just before their
// parent's. They refer to a row that is not there yet, and the hub's own action makes them.
func (a *attempt) skipKeyCascades() error {
	// move is a change of a foreign key's values.
	type move struct {
		link     *schema.Reference
		from, to value.Key
	}
	moveOf := func(l schema.Link, t *table, columns []int, c txfile.Change) (move, bool) {
		from, known := t.Before(c, columns)
		to, _ := t.After(c, columns)
		m := move{referenceOf(l), l.Parent.Identify(l.Targets, from), l.Parent.Identify(l.Targets, to)}
		return m, known && m.from != m.to
	}
	// latest has the run of updates, up to the one in hand, that do nothing but such a move.
	latest := map[move][]int{}
	return a.eachUncorrected(func(number int, t *table, c txfile.Change) {
		moves := false
		if t != nil && c.Op == txfile.Update {
			for _, l := range t.children {
				if m, moved := moveOf(l, t, l.Targets, c); moved && cascadesUpdates(l) {
					for _, child := range latest[m] {
						a.skipCascade(child)
					}
				}
			}
			for _, l := range t.parents {
				other := func(id txfile.ColumnID) bool { return !slices.Contains(l.Columns, t.ColumnByID(id)) }
				if m, moved := moveOf(l.Link, t, l.Columns, c); moved && cascadesUpdates(l.Link) && !slices.ContainsFunc(c.Columns, other) {
					latest[m], moves = append(latest[m], number), true
				}
			}
		}
		if !moves && len(latest) > 0 {
			latest = map[move][]int{}
		}
	})
}

func cascadesUpdates(l schema.Link) bool { return l.OnUpdate == cascade && !l.Undeclared }

// checkLeftOut fails a transaction that uses a key which only a change that is left out
// would have made. Any row that has it at the hub is another.
func (a *attempt) checkLeftOut() error {
	tx := a.tx
	if len(tx.revision.overruled) == 0 && !tx.correction.Particular() || slices.Contains(tx.approved, approvalOfForks) {
		return nil
	}
	if err := a.findReinserts(); err != nil {
		return err
	}
	index, leftOut := depend.NewIndex(a.catalog.shape), &depend.Blocker{Final: true}
	whole := *tx
	whole.patch = nil
	deleted := map[schema.Row]bool{}
	err := a.work.eachChange(&whole, func(number int, c txfile.Change) error {
		t := a.catalog.tables[c.Table]
		switch {
		case t == nil || len(c.Key) != len(t.Key) || !wellFormed(c) || !tx.patch.Skips(number) && !tx.revision.overruled[number]:
		case c.Op == txfile.Delete:
			deleted[t.Row(c.Key)] = true
		case c.Op == txfile.Update || !deleted[t.Row(c.Key)]: // else the row stays as it was
			index.Add(leftOut, c)
		}
		return nil
	})
	if err != nil || index.Empty() {
		return err
	}
	return a.work.eachChange(tx, func(number int, c txfile.Change) error {
		chosen := func(column txfile.ColumnID) bool { return tx.patch.Sets(number, column) }
		if a.skippedCascades[number] || tx.revision.overruled[number] || !wellFormed(c) {
			return nil
		}
		if b := index.Find(depend.Writer{Tx: 1}, c, chosen); b == nil || b.Values {
			return nil
		}
		f := a.catalog.tables[c.Table].fail(rejects.Conflict, c.Key, "it uses a row that the correction leaves out; skip it too, or set it to another")
		f.change = number
		return f
	})
}
