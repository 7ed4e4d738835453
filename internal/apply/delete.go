package apply

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/routing"
	"github.com/satchel/satchel/internal/rules"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

func (a *attempt) delete(t *table, key []any, c txfile.Change) error {
	r, err := a.held(t, key, c)
	if r == nil {
		return err // if both sides deleted it, they agree
	}
	if err := a.validate(t, txfile.Delete, key, r.has, r, nil); err != nil {
		return err
	}
	a.authority.Moving(t.Table, t.routed(r))
	if _, replaced := t.Instead[txfile.Delete]; replaced {
		return a.instead(t, txfile.Delete, key, nil, r)
	}
	unseen, err := a.unseen(t, key, c, r)
	if err != nil {
		return err
	}
	if len(unseen) > 0 {
		switch first := unseen[0]; {
		case a.tx.correction.Prefer == rejects.PreferHub:
			if len(t.children) > 0 {
				a.tx.kept[a.number] = true
			}
			return nil
		case a.tx.correction.Prefer == rejects.PreferNode:
			if err := a.logDeleted(unseen); err != nil {
				return err
			}
		case first.row == r:
			return t.fail(rejects.Conflict, key, "the row was changed at the hub before this node deleted it")
		default:
			return t.fail(rejects.Conflict, key, "deleting it would take rows of %s that this node had not seen", first.table.nodeName)
		}
	}
	a.rows[t.Row(key)] = nil
	a.wrote(t, key, c)
	return a.write(t, key, engine.Write{Op: txfile.Delete, Key: key})
}

// doomed is a row that a delete takes away or changes.
type doomed struct {
	table *table
	row   *row
}

// unseen returns the rows that a delete would destroy although they hold
// something that the node had not seen.
func (a *attempt) unseen(t *table, key []any, c txfile.Change, r *row) (unseen []doomed, err error) {
	var differs engine.Mask
	for i, id := range c.Columns {
		f := t.field(id)
		if f == nil || f.Column < 0 {
			continue
		}
		if saw, err := a.base(t, f, c.Old[i]); err != nil {
			return nil, err
		} else if !value.Same(saw, r.values[f.Column]) {
			differs |= engine.Bit(id)
		}
	}
	if differs != 0 {
		// What the hub made of the node's own changes is not news to it.
		edits, err := a.editsSinceBase(t, [][]any{key})
		if err != nil {
			return nil, err
		}
		mine, theirs := false, false
		for _, e := range edits[0] {
			mine = mine || e.Writer == a.node.ID
			theirs = theirs || e.Writer != a.node.ID && e.Changed != 0
		}
		if theirs || !mine {
			unseen = append(unseen, doomed{t, r})
		}
	}
	below, err := a.unseenBelow(t, key, []*row{r}, map[schema.Row]bool{t.Row(key): true})
	return append(unseen, below...), err
}

// unseenBelow follows the cascades from some rows. With foreign keys on, the
// node's own deletes of their children came first, so any that are left are news
// to it. With them off, it may have seen them all.
func (a *attempt) unseenBelow(t *table, root []any, rows []*row, visited map[schema.Row]bool) (unseen []doomed, err error) {
	for _, l := range t.children {
		if !l.Cascades() {
			continue
		}
		child := a.tables[l.Child.ID]
		children, keys, err := a.referrers(l, rows, visited)
		if err != nil {
			return nil, err
		} else if len(children) == 0 {
			continue
		}
		edits, err := a.editsOfDoomed(child, keys)
		if err != nil {
			return nil, err
		}
		needs := rules.Update
		if l.OnDelete == "CASCADE" {
			needs = rules.Delete
		}
		for i, r := range children {
			holds, err := a.authority.Holds(child.Table, keys[i], child.routed(r), 0)
			if err != nil {
				return nil, err
			}
			if !holds || slices.ContainsFunc(edits[i], func(e routing.Edit) bool { return e.Writer != a.node.ID }) {
				unseen = append(unseen, doomed{child, r})
			} else if child.Accept&needs == 0 && !a.tx.correction.Approve {
				return nil, a.tables[t.ID].fail(rejects.Denied, root, "deleting it would change rows of %s, which nodes may not", child.nodeName)
			}
			delete(a.rows, child.Row(keys[i]))
			if holds && needs == rules.Delete {
				a.authority.Made(child.Table, keys[i]) // so that the node's own delete of it may follow
			}
		}
		if needs == rules.Delete {
			below, err := a.unseenBelow(child, root, children, visited)
			if unseen = append(unseen, below...); err != nil {
				return nil, err
			}
		}
	}
	return unseen, nil
}

// referrers locks and returns the rows that refer to some, and are not yet visited.
func (a *attempt) referrers(l schema.Link, rows []*row, visited map[schema.Row]bool) (children []*row, keys [][]any, err error) {
	child := a.tables[l.Child.ID]
	s := child.selection(child.always)
	s.By, s.Collations = l.Columns, l.Parent.Collations(l.Targets)
	for _, r := range rows {
		if values := r.pick(l.Targets); !slices.Contains(values, nil) {
			s.Values = append(s.Values, values)
		}
	}
	if err := a.flush(); err != nil || len(s.Values) == 0 {
		return nil, nil, err
	}
	err = a.ledger.Select(s, func(selected []any) error {
		r := child.spread(child.always, selected)
		if key := r.pick(child.Key); !visited[child.Row(key)] {
			visited[child.Row(key)] = true
			children, keys = append(children, r), append(keys, key)
		}
		return nil
	})
	return children, keys, err
}

// logDeleted keeps, in the conflict log, the rows that an operator lets a delete take.
func (a *attempt) logDeleted(rows []doomed) error {
	for _, d := range rows {
		key := d.row.pick(d.table.Key)
		whole, err := a.whole(d.table, key)
		if err != nil {
			return err
		}
		object := map[string]any{}
		for name, v := range d.table.named(whole.has, whole) {
			object[name] = value.JSON(v)
		}
		text, err := json.Marshal(object)
		if err != nil {
			return err
		}
		a.logConflict(d.table, key, "*", "prefer node", merge.Values{Hub: string(text)}, nil)
	}
	return nil
}
