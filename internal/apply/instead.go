package apply

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// instead runs the table's own SQL in place of a change. :old is the hub's row.
// :new is the inserted row r, or the hub's with the changed columns of r.
func (a *attempt) instead(t *table, op txfile.Op, key []any, changed []int, r *row) error {
	if err := a.forget(); err != nil {
		return err
	}
	before, after := &row{values: make([]any, len(t.Columns))}, r
	if op != txfile.Insert {
		var err error
		if before, err = a.whole(t, key); err != nil {
			return err
		}
		after = &row{values: slices.Clone(before.values)}
		for _, column := range changed {
			after.values[column] = r.values[column]
		}
	}
	args := map[string]any{"node": a.node.Name}
	for i, c := range t.Columns {
		args["old."+c.Name], args["new."+c.Name] = before.values[i], after.values[i]
	}
	var collision error
	if op == txfile.Insert && a.stepwise {
		// The SQL may well mean to merge the row into the one that has its key.
		if collision = a.checkFree(t, key, nil); collision != nil && asFailure(collision) == nil {
			return collision
		}
	}
	if _, err := a.ledger.Run(t.Instead[op], args, nil); err != nil {
		if refusal := new(engine.Refusal); collision != nil && errors.As(err, &refusal) && refusal.Cause == engine.Unique {
			return collision
		}
		return refused(err, t, key)
	}
	clear(a.rows)
	if op == txfile.Insert {
		// Only a row that the SQL has just made is the node's own.
		edits, err := a.router.Undistributed(t.Table, [][]any{key})
		if mine := edits[t.Row(key).Key]; len(mine) > 0 && mine[len(mine)-1].Inserted && mine[len(mine)-1].Writer == a.node.ID {
			a.authority.Made(t.Table, key)
		}
		return err
	}
	return nil
}

// whole returns every column of the hub's row that can be read.
func (a *attempt) whole(t *table, key []any) (*row, error) {
	var ids []txfile.ColumnID
	for _, c := range t.Columns {
		if c.Unusable == "" {
			ids = append(ids, c.ID)
		}
	}
	r, err := a.get(t, key, ids)
	if r == nil {
		r = &row{values: make([]any, len(t.Columns))}
	}
	return r, err
}

// findSpared finds the changes that cascaded at the node from a delete that the
// hub replaces, or that an operator has skipped or overruled. They come before that
// delete, so it takes a look ahead.
func (a *attempt) findSpared() error {
	a.spared = nil
	if !a.replacesDeletes && len(a.tx.kept) == 0 && !a.tx.correction.Particular() {
		return nil
	}
	// target is a row, as one foreign key refers to it.
	type target struct {
		link *schema.Reference
		key  value.Key
	}
	type cascade struct {
		number  int
		deletes []target
	}
	below := map[target][]cascade{}
	var replaced []target
	whole := *a.tx
	whole.patch = nil
	err := a.each(&whole, func(number int, c txfile.Change) error {
		t := a.tables[c.Table]
		if t == nil || len(c.Key) != len(t.Key) || c.Op == txfile.Insert || !wellFormed(c) {
			return nil
		}
		this := cascade{number: number}
		for _, l := range t.children {
			if values, ok := t.Before(c, l.Targets); ok && c.Op == txfile.Delete && l.Cascades() {
				this.deletes = append(this.deletes, target{referenceOf(l), t.Identify(l.Targets, values)})
			}
		}
		if _, ok := t.Instead[txfile.Delete]; ok || a.tx.kept[number] || a.tx.patch.Skips(number) {
			replaced = append(replaced, this.deletes...)
		}
		for _, l := range t.parents {
			values, ok := t.Before(c, l.Columns)
			if ok && l.Cascades() && (l.OnDelete == "CASCADE") == (c.Op == txfile.Delete) && (c.Op == txfile.Delete || t.Writes(c, l.Columns)) {
				parent := target{referenceOf(l), l.Parent.Identify(l.Targets, values)}
				below[parent] = append(below[parent], this)
			}
		}
		return nil
	})
	a.spared = map[int]bool{}
	for i := 0; i < len(replaced); i++ {
		for _, c := range below[replaced[i]] {
			if !a.spared[c.number] {
				a.spared[c.number], replaced = true, append(replaced, c.deletes...)
			}
		}
	}
	return err
}

// referenceOf returns a pointer that is the same for every copy of a link.
func referenceOf(l schema.Link) *schema.Reference {
	references := l.Child.References
	return &references[slices.IndexFunc(references, func(r schema.Reference) bool {
		return r.Table == l.Table && slices.Equal(r.Columns, l.Columns)
	})]
}
