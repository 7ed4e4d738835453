package apply

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file finds the columns of an update that clash with other writers' changes. clash_decide.go resolves them.

// cell is one column of an update. Its values are canonical.
type cell struct {
	field *plan.Field
	merge.Values
	// byOperator is set if Incoming comes from an operator's correction.
	byOperator bool
}

// differs reports whether the hub has another value than the node saw.
func (c *cell) differs() bool { return !value.Same(c.Hub, c.Base) }

// needsHistory reports whether the outcome depends on who has changed the column.
func (c *cell) needsHistory(t *table) bool {
	if len(t.partners[c.field.ID]) > 0 {
		return true
	}
	switch rule := c.field.Merge.Rule; rule {
	case merge.Add:
		return false
	case merge.Node, merge.SQL:
		return !c.differs()
	case merge.Max, merge.Min:
		// The hub's own order of values may cost a query, and nearly always agrees with a node's.
		column := &t.Columns[c.field.Column]
		result, _ := c.Decide(rule, column.Kind().Compare)
		return !c.differs() && (column.Decimal || !value.Same(result, c.Incoming))
	}
	return true
}

// appendCells appends the cells of an update to a list. r is the hub's row, or nil. A value that
// the node only spelled differently is no change, and is left out.
func (a *attempt) appendCells(cells []cell, t *table, key []any, c txfile.Change, r *row) ([]cell, error) {
	for i, id := range c.Columns {
		f := a.fieldOf(t, id)
		if f == nil {
			if err := a.tx.unlessApproved(t.fail(rejects.Schema, key, causeUpdatesGone)); err != nil {
				return nil, err
			}
			continue
		}
		next, err := a.newCell(t, key, f, c.Old[i], c.New[i])
		if err != nil {
			return nil, err
		}
		if delta.IsLarge(next.Base) && value.Same(next.Base, r.valueOf(f.Column)) {
			r.values[f.Column] = next.Base // so that memory holds the value once
		}
		next.Hub = r.valueOf(f.Column)
		if !next.byOperator && value.Same(next.Base, next.Incoming) {
			continue
		}
		if f.Merge.Rule != merge.Add && t.Columns[f.Column].Form.Approximates(next.Base, next.Hub) {
			next.Base = next.Hub
		}
		if f.Readonly && !next.byOperator {
			if err := a.deny(t, key, causeNotSettable, f.Name); err != nil {
				return nil, err
			}
		}
		cells = append(cells, next)
	}
	return cells, nil
}

// newCell returns a cell of the current change with what the node saw and wrote, but not yet the hub's value.
func (a *attempt) newCell(t *table, key []any, f *plan.Field, saw, wrote any) (cell, error) {
	if t.isComputed(f) {
		return cell{}, t.fail(rejects.Denied, key, causeNotSettable, f.Name)
	}
	base, err := a.catalog.baseValue(t, f, saw)
	if err != nil {
		return cell{}, err
	}
	incoming, err := a.canonicalValue(t, key, f.Column, wrote)
	if err != nil {
		return cell{}, err
	}
	values := merge.Values{Base: base, Incoming: incoming}
	return cell{field: f, Values: values, byOperator: a.tx.patch.Sets(a.number, f.ID)}, nil
}

// clashKind is how a cell relates to what other writers have done. A reject reports the highest kind in its row.
type clashKind int

const (
	noClash clashKind = iota
	// sameColumn is for a column that another writer has changed too, and that its merge rule may decide.
	sameColumn
	// sameGroup is for a column whose `together` group another writer has changed, in a way that
	// merge rules cannot decide.
	sameGroup
	// unknownClash is for a column that looks unchanged, where history does not reach far enough to be sure.
	unknownClash
)

// clashOf says how one of the cells of an update clashes with the row's news.
func (t *table) clashOf(c *cell, cells []cell, n news) clashKind {
	id, rule := c.field.ID, c.field.Merge.Rule
	inGroup := t.groupClashOf(c, cells, n)
	switch {
	case inGroup == sameGroup || inGroup == sameColumn:
		return inGroup
	case c.changedByOthers(n):
		return sameColumn
	case n.purged&engine.Bit(id) != 0 && rule != merge.Node && !merge.Commutes(rule):
		return unknownClash
	}
	return inGroup
}

// groupClashOf is clashOf for the other columns of a cell's `together` groups.
func (t *table) groupClashOf(c *cell, cells []cell, n news) clashKind {
	kind := noClash
	for _, partner := range t.partners[c.field.ID] {
		changed := n.changed.Has(partner)
		switch {
		case changed && !t.mergesAsOne(c, cells, n):
			return sameGroup
		case changed && !merge.Commutes(c.field.Merge.Rule):
			return sameColumn
		case n.unlogged, n.unsure.Has(partner) && !n.insertedByOwnWork, n.purged&engine.Bit(partner) != 0:
			kind = unknownClash
		}
	}
	return kind
}

// changedByOthers reports whether the cell's own column has a change that the node's value must be merged with.
func (c *cell) changedByOthers(n news) bool {
	id, rule := c.field.ID, c.field.Merge.Rule
	// These rules work on the hub's value even where the node's own earlier work has caused it.
	usesHubValue := merge.Commutes(rule) || rule == merge.SQL
	if c.differs() && (usesHubValue || !n.explains(id)) {
		return true
	}
	// A value that was changed and changed back still clashes, except in a sum.
	return rule != merge.Add && (n.changed.Has(id) || n.inserted && c.Hub != nil)
}

// mergesAsOne reports whether merge rules leave a cell's groups as some writer meant them:
// the hub's values all stay, or the node's replace them all, or order makes no difference.
func (t *table) mergesAsOne(c *cell, cells []cell, n news) bool {
	rule := c.field.Merge.Rule
	for _, partner := range t.partners[c.field.ID] {
		written := slices.ContainsFunc(cells, func(other cell) bool { return other.field.ID == partner })
		if !written && !n.changed.Has(partner) {
			continue
		}
		partnerRule := merge.Reject
		if f := t.field(partner); f != nil {
			partnerRule = f.Merge.Rule
		}
		switch {
		case merge.Commutes(rule) && merge.Commutes(partnerRule):
		case rule == merge.Hub && (!written || partnerRule == merge.Hub):
		case rule == merge.Node && written && partnerRule == merge.Node:
		default:
			return false
		}
	}
	return true
}

// mergeRow merges cells into the hub's row r, and returns the columns that it changed.
func (a *attempt) mergeRow(t *table, key []any, cells []cell, n news, r *row) (columns []int, err error) {
	var undecided, agreed []*plan.Field
	var worst clashKind
	for i := range cells {
		c := &cells[i]
		kind := t.clashOf(c, cells, n)
		result, err := a.mergeCell(t, key, c, kind, n)
		isUndecided := errors.Is(err, merge.ErrUndecided)
		switch {
		case isUndecided && kind != unknownClash && t.bothWroteSame(c):
			agreed = append(agreed, c.field)
		case isUndecided:
			undecided = append(undecided, c.field)
			worst = max(worst, kind)
		case err != nil:
			return nil, err
		case !value.Same(result, c.Hub):
			r.values[c.field.Column] = result
			columns = append(columns, c.field.Column)
		}
	}
	if len(undecided) > 0 {
		return nil, a.failClash(t, key, undecided, worst, n)
	}
	if len(agreed) > 0 {
		a.noteAgreement(t.failChanged(key, agreed))
	}
	return columns, nil
}

// mergeCell returns the value that a cell's column is to have, or merge.ErrUndecided.
func (a *attempt) mergeCell(t *table, key []any, c *cell, kind clashKind, n news) (any, error) {
	if kind != noClash {
		return a.decide(t, key, c, kind, n)
	}
	if c.differs() && t.isNumber(c.field.Column, c.Hub) && !value.Same(c.Incoming, c.Hub) {
		a.logCell(t, key, c, ruleOwn, c.Incoming) // a trigger may have been counting
	}
	return c.Incoming, nil
}

// bothWroteSame reports whether the hub has the node's value already, and that value is no number.
func (t *table) bothWroteSame(c *cell) bool {
	return value.Same(c.Hub, c.Incoming) && !t.isNumber(c.field.Column, c.Incoming)
}

// isNumber reports whether a value may be the result of counting. Two writers who arrive at
// the same number may each have added to it.
func (t *table) isNumber(column int, v any) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return v != nil && t.Columns[column].Decimal
}

// failClash returns the failure of an update whose clashes in some fields are undecided.
func (a *attempt) failClash(t *table, key []any, fields []*plan.Field, worst clashKind, n news) error {
	names, columns := t.namesOf(fields)
	f := t.failChanged(key, fields)
	switch worst {
	case unknownClash:
		f = t.failUnknown(key, names)
	case sameGroup:
		changed, err := a.showChanged(t, key, n.changed)
		if err != nil {
			return err
		}
		f = t.fail(rejects.Conflict, key, "%s goes together with what was changed at the hub", names)
		f.detail = changed +
			"; --prefer node leaves those of them that the node did not change, unless --set gives them values"
	}
	f.columns = columns
	return f
}

// failChanged returns the failure of an update of fields that another writer has changed too.
func (t *table) failChanged(key []any, fields []*plan.Field) *failure {
	names, columns := t.namesOf(fields)
	f := t.fail(rejects.Conflict, key, "%s was changed at the hub too", names)
	f.columns = columns
	return f
}

// namesOf returns the names that some fields have at nodes, joined for a message, and their names at the hub.
func (t *table) namesOf(fields []*plan.Field) (atNode string, atHub []string) {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
		atHub = append(atHub, t.Columns[f.Column].Name)
	}
	return strings.Join(names, ", "), atHub
}

// showChanged returns a sentence that tells an operator what the hub has in the changed columns of a row.
func (a *attempt) showChanged(t *table, key []any, changed engine.Columns) (string, error) {
	r, err := a.wholeRow(t, key)
	if err != nil {
		return "", err
	}
	var shown []string
	for i, c := range t.Columns {
		if changed.Has(c.ID) && !c.Generated && c.Unusable == "" && !slices.Contains(t.Key, i) {
			shown = append(shown, c.Name+" = "+value.Show(r.values[i]))
		}
	}
	if len(shown) == 0 {
		return "", nil
	}
	return "others changed the row to " + strings.Join(shown, ", "), nil
}
