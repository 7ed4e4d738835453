package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// With foreign keys on, a node logs what cascades from a change before the change itself. The hub must
// skip those cascaded changes where it will not make the change that caused them, or where its own foreign
// keys are to make them. So it reads through the transaction to find them, before it applies any change.

// findSkippedCascades finds the cascaded changes of the current transaction that are not to be applied.
func (a *attempt) findSkippedCascades() error {
	if a.session.cascadesKeys {
		if err := a.skipKeyCascades(); err != nil {
			return err
		}
	}
	revision := &a.tx.revision
	mayLeaveOut := len(revision.overruled)+len(revision.suppressed) > 0 || a.tx.correction.Particular()
	if a.session.decidesCascades || mayLeaveOut {
		return a.skipDeleteCascades()
	}
	return nil
}

func (a *attempt) skipCascade(number int) {
	if a.progress.skippedCascades == nil {
		a.progress.skippedCascades = map[int]bool{}
	}
	a.progress.skippedCascades[number] = true
}

// eachUnpatched visits the changes of the current transaction without the operator's edits and skips.
// The table is nil unless the change is an update or a delete that fits its table.
func (a *attempt) eachUnpatched(visit func(number int, t *table, c txfile.Change)) error {
	return a.work.eachChange(a.tx.withoutPatch(), func(number int, c txfile.Change) error {
		var t *table
		if c.Op != txfile.Insert {
			t = a.catalog.tableOf(c)
		}
		visit(number, t, c)
		return nil
	})
}

// referenceOf returns a pointer that is the same for every copy of a link.
func referenceOf(l schema.Link) *schema.Reference {
	references := l.Child.References
	at := slices.IndexFunc(references, func(r schema.Reference) bool {
		return r.Table == l.Table && slices.Equal(r.Columns, l.Columns)
	})
	return &references[at]
}

// decidesCascades reports whether the table's `instead` or `cascade` decides what goes with a deleted row.
func (t *table) decidesCascades() bool { return t.Instead[txfile.Delete] != "" || len(t.Cascade) > 0 }

// skipDeleteCascades skips what cascaded from a delete that a trigger cancels, that an operator has
// skipped or overruled, or whose table decidesCascades.
func (a *attempt) skipDeleteCascades() error {
	if err := a.findReinserts(); err != nil {
		return err
	}
	tree := cascadeTree{}
	var roots []referredRow
	revision := &a.tx.revision
	err := a.eachUnpatched(func(number int, t *table, c txfile.Change) {
		if t == nil || a.reinserts.numbers[number] {
			return
		}
		deletes := tree.add(number, t, c)
		leftOut := revision.overruled[number] || revision.suppressed[number] || a.tx.patch.Skips(number)
		if leftOut || t.decidesCascades() {
			roots = append(roots, deletes...)
		}
	})
	if err != nil {
		return err
	}
	for i := 0; i < len(roots); i++ { // roots grows as the loop goes down the tree
		for _, c := range tree[roots[i]] {
			if !a.progress.skippedCascades[c.number] {
				a.skipCascade(c.number)
				roots = append(roots, c.deletes...)
			}
		}
	}
	return nil
}

// referredRow is a row, as one foreign key refers to it.
type referredRow struct {
	reference *schema.Reference
	values    value.Key
}

// cascadedChange is a change that an ON DELETE may have made.
type cascadedChange struct {
	number int
	// deletes has the row that the change deletes in its turn, once for each foreign key that cascades from it.
	deletes []referredRow
}

// cascadeTree has, for a row, the changes that may have cascaded from its delete.
type cascadeTree map[referredRow][]cascadedChange

// add puts an update or a delete below each row that it may have cascaded from, and returns what it deletes.
func (tree cascadeTree) add(number int, t *table, c txfile.Change) (deletes []referredRow) {
	for _, l := range t.children {
		if values, known := t.Before(c, l.Targets); known && c.Op == txfile.Delete && l.Cascades() {
			deletes = append(deletes, referredRow{referenceOf(l), t.Identify(l.Targets, values)})
		}
	}
	for _, l := range t.parents {
		if values, known := t.Before(c, l.Columns); known && t.mayComeOfDelete(c, l.Link) {
			parent := referredRow{referenceOf(l.Link), l.Parent.Identify(l.Targets, values)}
			tree[parent] = append(tree[parent], cascadedChange{number, deletes})
		}
	}
	return deletes
}

// mayComeOfDelete reports whether a change is one that the ON DELETE of a reference of the table would make.
func (t *table) mayComeOfDelete(c txfile.Change, l schema.Link) bool {
	if c.Deliberate || !l.Cascades() {
		return false
	}
	if l.OnDelete == cascade {
		return c.Op == txfile.Delete
	}
	return c.Op == txfile.Update && t.Writes(c, l.Columns)
}

// keyMove is a change of the values that a foreign key joins on.
type keyMove struct {
	reference *schema.Reference
	from, to  value.Key
}

// cascadesUpdates reports whether the hub's database has the reference, with ON UPDATE CASCADE.
func cascadesUpdates(l schema.Link) bool { return l.OnUpdate == cascade && !l.Undeclared }

// cascadingMove returns the move that an update makes in the table's side of a link, which is the given
// columns. It reports false if the update makes none, or if the link does not cascade updates.
func (t *table) cascadingMove(c txfile.Change, l schema.Link, columns []int) (keyMove, bool) {
	from, known := t.Before(c, columns)
	to, _ := t.After(c, columns)
	move := keyMove{referenceOf(l), l.Parent.Identify(l.Targets, from), l.Parent.Identify(l.Targets, to)}
	return move, known && move.from != move.to && cascadesUpdates(l)
}

// writesOnly reports whether a change writes no columns but the given ones.
func (t *table) writesOnly(c txfile.Change, columns []int) bool {
	isOther := func(id txfile.ColumnID) bool { return !slices.Contains(columns, t.ColumnByID(id)) }
	return !slices.ContainsFunc(c.Columns, isOther)
}

// skipKeyCascades skips the updates that ON UPDATE CASCADE made just before their parent's update.
// They refer to a row that is not there yet, and the hub's own action makes them.
func (a *attempt) skipKeyCascades() error {
	// run has the latest consecutive updates that do nothing but move a reference.
	run := map[keyMove][]int{}
	return a.eachUnpatched(func(number int, t *table, c txfile.Change) {
		extendsRun := false
		if t != nil && c.Op == txfile.Update {
			for _, l := range t.children {
				if move, moved := t.cascadingMove(c, l, l.Targets); moved {
					for _, child := range run[move] {
						a.skipCascade(child)
					}
				}
			}
			for _, l := range t.parents {
				if move, moved := t.cascadingMove(c, l.Link, l.Columns); moved && t.writesOnly(c, l.Columns) {
					run[move] = append(run[move], number)
					extendsRun = true
				}
			}
		}
		if !extendsRun && len(run) > 0 {
			run = map[keyMove][]int{}
		}
	})
}
