package apply

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// held returns the hub's row, or nil, once the node has shown its right to it.
// A node without that right does not learn whether the row exists.
func (a *attempt) held(t *table, key []any, c txfile.Change) (*row, error) {
	r, err := a.get(t, key, c.Columns)
	if err != nil || a.tx.correction.Approve {
		return r, err
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(r), rights[c.Op])
	if err == nil && !holds {
		return nil, t.fail(rejects.Denied, key, "this node may not %s that row", c.Op)
	}
	return r, err
}

func (a *attempt) update(t *table, key []any, c txfile.Change) error {
	before, err := a.held(t, key, c)
	switch {
	case err != nil:
		return err
	case before == nil && a.tx.correction.Prefer == rejects.PreferHub:
		for i, id := range c.Columns {
			if column := t.ColumnByID(id); column >= 0 && c.Old[i] != (rejects.Unseen{}) {
				a.logConflict(t, key, t.Columns[column].Name, "prefer hub", merge.Values{Base: c.Old[i], Incoming: c.New[i]}, nil)
			}
		}
		return nil
	case before == nil:
		return t.fail(rejects.Conflict, key, "the row was deleted at the hub")
	}
	after := &row{values: slices.Clone(before.values), has: before.has, tests: before.tests}
	columns, err := a.mergeRow(t, key, c, after)
	if err != nil || len(columns) == 0 {
		return err
	}
	if err := a.checkMove(t, key, columns, before, after); err != nil {
		return err
	}
	if err := a.validate(t, txfile.Update, key, columns, before, after); err != nil {
		return err
	}
	_, replaced := t.Instead[txfile.Update]
	if replaced || t.blind || t.routedBy(columns) {
		a.authority.Moving(t.Table, t.routed(before))
	}
	if replaced {
		return a.instead(t, txfile.Update, key, columns, after)
	}
	newKey := after.pick(t.Key)
	rekeyed := t.Row(newKey) != t.Row(key)
	if rekeyed {
		if err := a.checkFree(t, newKey, key); err != nil {
			return err
		}
	}
	write := engine.Write{Op: txfile.Update, Key: key, Columns: columns, Values: after.pick(columns), Expect: before.pick(columns)}
	if err := a.write(t, key, write); err != nil {
		return err
	}
	a.wrote(t, newKey, c)
	if rekeyed {
		a.authority.Made(t.Table, newKey)
		return a.forget() // the new key may have cascaded
	}
	if !t.blind {
		*before = *after
		return nil
	}
	if after, err = a.reread(t, key); after == nil {
		return err
	}
	return a.checkMove(t, key, t.Routing, before, after)
}

// checkMove fails if changing the columns would take the row from someone, or
// hand it to someone.
func (a *attempt) checkMove(t *table, key []any, columns []int, before, after *row) error {
	if a.tx.correction.Approve || !t.routedBy(columns) {
		return nil
	}
	by, err := a.authority.MayMove(t.Table, t.routed(before), t.routed(after))
	if err != nil {
		return err
	} else if len(by) == 0 {
		return a.checkCredit()
	}
	var names []string
	for _, column := range by {
		if f := t.field(t.Columns[column].ID); f != nil {
			names = append(names, f.Name)
		}
	}
	what := "it"
	if len(names) > 0 {
		what = "changing " + strings.Join(names, ", ")
	}
	return t.fail(rejects.Denied, key, "%s would move the row between nodes, which takes a request", what)
}

// mergeRow merges a change into the hub's row, and returns the columns that it changed.
func (a *attempt) mergeRow(t *table, key []any, c txfile.Change, r *row) (columns []int, err error) {
	var undecided []string
	for i, id := range c.Columns {
		f := t.field(id)
		switch {
		case f == nil && a.tx.correction.Approve:
			continue
		case f == nil:
			return nil, t.fail(rejects.Schema, key, "it changes a column that is no longer sent")
		case f.Column < 0 || t.Columns[f.Column].Generated, f.Readonly && !a.tx.correction.Approve && !a.tx.patch.Sets(a.number, id):
			return nil, t.fail(rejects.Denied, key, "nodes may not set %s", f.Name)
		}
		values := merge.Values{Hub: r.values[f.Column]}
		if values.Base, err = a.base(t, f, c.Old[i]); err != nil {
			return nil, err
		}
		if values.Incoming, err = a.canonical(t, key, f.Column, c.New[i]); err != nil {
			return nil, err
		}
		result := values.Incoming
		if values.Clashes(f.Merge.Rule) {
			if result, err = a.decide(t, key, f, values); errors.Is(err, merge.ErrUndecided) {
				undecided = append(undecided, f.Name)
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if !value.Same(result, values.Hub) {
			r.values[f.Column], columns = result, append(columns, f.Column)
		}
	}
	if len(undecided) > 0 {
		return nil, t.fail(rejects.Conflict, key, "%s was changed at the hub too", strings.Join(undecided, ", "))
	}
	return columns, nil
}

// base returns what a node saw, in the hub's spelling if the hub has one.
func (s *Session) base(t *table, f *plan.Field, seen any) (any, error) {
	if seen == (rejects.Unseen{}) {
		return seen, nil
	}
	canonical, err := s.DB.Canonical(&t.Columns[f.Column], seen)
	if err != nil {
		return seen, engine.Trouble(err)
	}
	return canonical, nil
}

// decide settles a clash, and logs how. The column's rule has the first word,
// then the embedding program, then the operator.
func (a *attempt) decide(t *table, key []any, f *plan.Field, v merge.Values) (result any, err error) {
	rule, unseen := f.Merge.Rule, v.Base == rejects.Unseen{}
	if unseen {
		v.Base = v.Hub
	}
	if a.tx.patch.Sets(a.number, f.ID) && (rule != merge.Add || unseen) {
		rule, result = "set", v.Incoming
	} else {
		result, err = a.byRule(t, key, f, v)
	}
	if errors.Is(err, merge.ErrUndecided) && a.Resolve != nil {
		if resolved, decided := a.Resolve(Clash{a.node.Name, t.Label, t.Columns[f.Column].Name, key, v.Base, v.Hub, v.Incoming}); decided {
			rule = "handler"
			if result, err = value.Of(resolved); err != nil {
				return nil, refused(&engine.Refusal{Detail: "the conflict handler: " + err.Error()}, t, key)
			}
		}
	}
	if side := a.tx.correction.Prefer; side != "" && (errors.Is(err, merge.ErrUndecided) || asFailure(err) != nil && rule == merge.Add) {
		rule = "prefer " + string(side)
		result, err = v.Decide(string(side), nil)
	}
	if err == nil {
		result, err = a.canonical(t, key, f.Column, result)
	}
	if err == nil {
		a.logConflict(t, key, t.Columns[f.Column].Name, rule, v, result)
	}
	return result, err
}

func (a *attempt) byRule(t *table, key []any, f *plan.Field, v merge.Values) (result any, err error) {
	switch f.Merge.Rule {
	case merge.Priority:
		winner, err := a.outranks(t, key, f)
		if err != nil {
			return nil, err
		}
		return v.Decide(winner, nil)
	case merge.SQL:
		args := map[string]any{"base": v.Base, "hub": v.Hub, "incoming": v.Incoming, "node": a.node.Name}
		if err := a.flush(); err != nil {
			return nil, err
		}
		_, err = a.ledger.Run("SELECT ("+f.Merge.SQL+"\n)", args, func(row []any) error { result = row[0]; return nil })
		return result, refused(err, t, key)
	}
	var unordered error
	result, err = v.Decide(f.Merge.Rule, func(x, y any) (order int) {
		order, unordered = a.DB.Compare(&t.Columns[f.Column], x, y)
		return order
	})
	if unordered != nil {
		return nil, refused(unordered, t, key)
	}
	if err != nil && !errors.Is(err, merge.ErrUndecided) {
		return nil, t.fail(rejects.Conflict, key, "%s was changed at the hub too, and %v", f.Name, err)
	}
	return result, err
}

func (a *attempt) logConflict(t *table, key []any, column, rule string, v merge.Values, result any) {
	literal := func(v any) rejects.Literal { return rejects.Literal{Value: v} }
	entry := ledger.Conflict{
		At: a.Now(), Node: a.node.Name, Table: t.Label, Column: column, Rule: rule,
		Base: literal(v.Base), Hub: literal(v.Hub), Incoming: literal(v.Incoming), Result: literal(result), Lost: []rejects.Literal{},
	}
	for _, part := range key {
		entry.Key = append(entry.Key, literal(part))
	}
	for _, side := range []any{v.Hub, v.Incoming} {
		if rule != merge.Add && !value.Same(side, result) {
			entry.Lost = append(entry.Lost, literal(side))
		}
	}
	a.conflicts = append(a.conflicts, entry)
}
