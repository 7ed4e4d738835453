package apply

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// cell is one column of an update. Its values are canonical.
type cell struct {
	field *plan.Field
	merge.Values
	// chosen is set if Incoming is the operator's.
	chosen bool
}

// differs reports whether the hub has another value than the node saw.
func (c *cell) differs() bool { return !value.Same(c.Hub, c.Base) }

// needsHistory reports whether it matters to the outcome who has changed the column.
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
		// The hub's own order may cost a query, and nearly always agrees with a node's.
		column := &t.Columns[c.field.Column]
		result, _ := c.Decide(rule, column.Kind().Compare)
		return !c.differs() && (column.Decimal || !value.Same(result, c.Incoming))
	}
	return true
}

// cells appends those of an update to a list. r is the hub's row, or nil. A value that
// the node only spelled anew is no change, and is left out.
func (a *attempt) cells(cells []cell, t *table, key []any, c txfile.Change, r *row) (_ []cell, err error) {
	for i, id := range c.Columns {
		f := a.fieldOf(t, id)
		if f == nil {
			if err := a.tx.unlessApproved(t.fail(rejects.Schema, key, causeUpdatesGone)); err != nil {
				return nil, err
			}
			continue
		}
		if f.Column < 0 || t.Columns[f.Column].Generated {
			return nil, t.fail(rejects.Denied, key, "nodes may not set %s", f.Name)
		}
		next := cell{field: f, chosen: a.tx.patch.Sets(a.number, id)}
		next.Base, err = a.catalog.baseValue(t, f, c.Old[i])
		if err != nil {
			return nil, err
		}
		next.Incoming, err = a.canonical(t, key, f.Column, c.New[i])
		if err != nil {
			return nil, err
		}
		if r != nil {
			next.Hub = r.values[f.Column]
		}
		if !next.chosen && value.Same(next.Base, next.Incoming) {
			continue
		}
		if f.Merge.Rule != merge.Add && t.Columns[f.Column].Form.Approximates(next.Base, next.Hub) {
			next.Base = next.Hub
		}
		if f.Readonly && !next.chosen {
			if err := a.deny(t, key, "nodes may not set %s", f.Name); err != nil {
				return nil, err
			}
		}
		cells = append(cells, next)
	}
	return cells, nil
}

// fieldOf is table.field for the change in hand, in which an operator may have set a column that stays at the hub.
func (a *attempt) fieldOf(t *table, id txfile.ColumnID) *plan.Field {
	f := t.field(id)
	if f == nil && a.tx.patch.Sets(a.number, id) {
		column := t.ColumnByID(id)
		f = &plan.Field{ID: id, Name: t.Columns[column].Name, Column: column, Merge: rules.Merge{Rule: merge.Reject}}
	}
	return f
}

// clashKind is how a cell stands to what others have done.
type clashKind int

const (
	noClash clashKind = iota
	// sameColumn is for a column that another writer has changed too.
	sameColumn
	// sameGroup is for one whose group has, in a way that its merge rule cannot settle.
	sameGroup
	// unknownClash is for one that looks unchanged, where history does not reach.
	unknownClash
)

func (t *table) clashOf(c *cell, cells []cell, n news) clashKind {
	id, rule := c.field.ID, c.field.Merge.Rule
	ruled := merge.Commutes(rule) || rule == merge.SQL
	var doubt bool
	for _, partner := range t.partners[id] {
		if n.changed.Has(partner) && !t.mergesAsOne(c, cells, n) {
			return sameGroup
		}
		if n.changed.Has(partner) && !merge.Commutes(rule) {
			return sameColumn
		}
		doubt = doubt || n.unlogged || n.unsure.Has(partner) && !n.made || n.purged&engine.Bit(partner) != 0
	}
	switch {
	case c.differs() && (ruled || !n.explains(id)), rule != merge.Add && (n.changed.Has(id) || n.inserted && c.Hub != nil):
		return sameColumn
	case doubt, n.purged&engine.Bit(id) != 0 && rule != merge.Node && !merge.Commutes(rule):
		return unknownClash
	}
	return noClash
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
		other := merge.Reject
		if f := t.field(partner); f != nil {
			other = f.Merge.Rule
		}
		switch {
		case merge.Commutes(rule) && merge.Commutes(other):
		case rule == merge.Hub && (!written || other == merge.Hub):
		case rule == merge.Node && written && other == merge.Node:
		default:
			return false
		}
	}
	return true
}

// mergeRow merges cells into the hub's row, and returns the columns that it changed.
func (a *attempt) mergeRow(t *table, key []any, cells []cell, n news, r *row) (columns []int, err error) {
	var undecided, agreed []*plan.Field
	var worst clashKind
	for i := range cells {
		c := &cells[i]
		result := c.Incoming
		if how := t.clashOf(c, cells, n); how != noClash {
			result, err = a.decide(t, key, c, how, n)
			switch open := errors.Is(err, merge.ErrUndecided); {
			case open && how != unknownClash && value.Same(c.Hub, c.Incoming) && !t.isNumber(c.field.Column, c.Incoming):
				agreed = append(agreed, c.field)
				continue
			case open:
				undecided, worst = append(undecided, c.field), max(worst, how)
				continue
			case err != nil:
				return nil, err
			}
		} else if c.differs() && t.isNumber(c.field.Column, c.Hub) && !value.Same(result, c.Hub) {
			a.logCell(t, key, c, "own", result) // a trigger may have been counting
		}
		if !value.Same(result, c.Hub) {
			r.values[c.field.Column], columns = result, append(columns, c.field.Column)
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

// noteAgreement notes a change that another writer has made already. That is agreement only if
// the transaction as a whole changes nothing. Otherwise it did more on the strength of
// what it saw, as when two sites honour one voucher, and fails with f.
func (a *attempt) noteAgreement(f *failure) {
	if a.agreed == nil && a.tx.correction.Prefer == "" {
		f.change = a.number
		a.agreed = f
	}
}

// isNumber reports whether a value may come of counting. Two writers who arrive at
// the same number may each have added to it.
func (t *table) isNumber(column int, v any) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return v != nil && t.Columns[column].Decimal
}

func (t *table) failChanged(key []any, fields []*plan.Field) *failure {
	names, columns := t.namesOf(fields)
	f := t.fail(rejects.Conflict, key, "%s was changed at the hub too", names)
	f.columns = columns
	return f
}

// namesOf returns the names of fields: at nodes for a message, and at the hub.
func (t *table) namesOf(fields []*plan.Field) (atNode string, atHub []string) {
	var names []string
	for _, f := range fields {
		names, atHub = append(names, f.Name), append(atHub, t.Columns[f.Column].Name)
	}
	return strings.Join(names, ", "), atHub
}

func (a *attempt) failClash(t *table, key []any, fields []*plan.Field, worst clashKind, n news) (err error) {
	names, columns := t.namesOf(fields)
	f := t.failChanged(key, fields)
	switch worst {
	case unknownClash:
		f = t.failUnknown(key, names)
	case sameGroup:
		f = t.fail(rejects.Conflict, key, "%s goes together with what was changed at the hub", names)
		f.detail, err = a.showChanged(t, key, n.changed)
		f.detail += "; --prefer node leaves those of them that the node did not change, unless --set gives them values"
	}
	f.columns = columns
	if err != nil {
		return err
	}
	return f
}

// showChanged tells an operator what the hub has in some columns of a row.
func (a *attempt) showChanged(t *table, key []any, changed engine.Columns) (string, error) {
	r, err := a.wholeRow(t, key)
	var shown []string
	for i, c := range t.Columns {
		if err == nil && changed.Has(c.ID) && !c.Generated && c.Unusable == "" && !slices.Contains(t.Key, i) {
			shown = append(shown, c.Name+" = "+value.Show(r.values[i]))
		}
	}
	if len(shown) == 0 {
		return "", err
	}
	return "others changed the row to " + strings.Join(shown, ", "), err
}

const causeNoDifference = "%s was changed at the hub too, and how much the node added while capture had lapsed " +
	"is not known; give the right sum with --set"

// decide settles a clash, and logs how. The column's rule has the first word,
// then the embedding program, then the operator.
func (a *attempt) decide(t *table, key []any, c *cell, how clashKind, n news) (result any, err error) {
	f, v := c.field, c.Values
	rule := f.Merge.Rule
	_, unlogged := protocol.UnknownSum(v.Base)
	switch {
	case a.losesNothing(t, c, how):
		return v.Hub, nil
	case c.chosen:
		rule, result = "set", v.Incoming
	case rule == merge.Add && a.tx.adopted:
		err = merge.ErrUndecided
	case rule == merge.Add && unlogged:
		err = t.fail(rejects.Conflict, key, causeNoDifference, f.Name)
	case how == sameColumn:
		result, err = a.byRule(t, key, f, v, n)
	default:
		err = merge.ErrUndecided
	}
	if errors.Is(err, merge.ErrUndecided) && a.session.resolver != nil && how != unknownClash {
		resolved, decided := a.session.resolver(Clash{a.node.Name, t.Label, t.Columns[f.Column].Name, key, v.Base, v.Hub, v.Incoming})
		if decided {
			rule = "handler"
			result, err = value.Of(resolved)
			if err != nil {
				return nil, refused(&engine.Refusal{Detail: "the conflict handler: " + err.Error()}, t, key)
			}
		}
	}
	if side := a.tx.correction.Prefer; side != "" && (errors.Is(err, merge.ErrUndecided) || asFailure(err) != nil && rule == merge.Add) {
		rule = "prefer " + string(side)
		result, err = v.Decide(string(side), nil)
	}
	if err != nil {
		return nil, err
	}
	result, err = a.canonical(t, key, f.Column, result)
	if err != nil {
		return nil, err
	}
	a.logCell(t, key, c, rule, result)
	return result, nil
}

// losesNothing reports whether the hub's value can stay with nothing to decide or log.
func (a *attempt) losesNothing(t *table, c *cell, how clashKind) bool {
	rule, column := c.field.Merge.Rule, &t.Columns[c.field.Column]
	if value.Same(c.Hub, c.Incoming) {
		hasRule := rule != merge.Reject && rule != merge.Priority && how == sameColumn
		return c.Base == correct.Unseen{} || hasRule && (rule == merge.Max || rule == merge.Min || !t.isNumber(c.field.Column, c.Incoming))
	}
	if c.chosen || !t.isNumber(c.field.Column, c.Base) || !t.isNumber(c.field.Column, c.Incoming) || c.Base == (correct.Unseen{}) {
		return false
	}
	// 1.0 for 1 is the same number.
	order, err := a.session.DB.Compare(column, c.Base, c.Incoming)
	return err == nil && order == 0
}

func (a *attempt) byRule(t *table, key []any, f *plan.Field, v merge.Values, n news) (result any, err error) {
	switch f.Merge.Rule {
	case merge.Priority:
		winner, err := a.priorityWinner(f, n)
		if err != nil {
			return nil, err
		}
		return v.Decide(winner, nil)
	case merge.SQL:
		args := map[string]any{"base": v.Base, "hub": v.Hub, "incoming": v.Incoming, "node": a.node.Name}
		if err := a.flush(); err != nil {
			return nil, err
		}
		_, err = a.ledger.Tx.Run("SELECT ("+f.Merge.SQL+"\n)", args, func(row []any) error {
			result = row[0]
			return nil
		})
		return result, refused(err, t, key)
	}
	var unordered error
	result, err = v.Decide(f.Merge.Rule, func(x, y any) (order int) {
		order, unordered = a.session.DB.Compare(&t.Columns[f.Column], x, y)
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

// priorityWinner returns the rule that `priority` comes to for a column: merge.Node or
// merge.Hub, or for two nodes of one rank, merge.Reject.
func (a *attempt) priorityWinner(f *plan.Field, n news) (_ string, err error) {
	if a.session.priorities == nil {
		a.session.priorities, err = a.ledger.Params().Priorities()
		if err != nil {
			return "", err
		}
	}
	rank := func(node int64) float64 {
		n, _ := strconv.ParseFloat(a.session.priorities[node], 64) // a node without one ranks as 0
		return n
	}
	for _, e := range slices.Backward(n.edits) {
		switch {
		case !e.Changed.Has(f.ID):
		case e.Writer.Node == 0:
			return merge.Hub, nil
		case a.visibilityOf(a.tx, e.Writer) == seen:
			return merge.Node, nil
		default:
			return [...]string{merge.Hub, merge.Reject, merge.Node}[1+cmp.Compare(rank(a.node.ID), rank(e.Writer.Node))], nil
		}
	}
	return merge.Hub, nil
}

// logCell logs a decision over a cell with the value that the node wrote, and never the operator's in its place.
func (a *attempt) logCell(t *table, key []any, c *cell, rule string, result any) {
	v, untouched := c.Values, false
	if c.chosen {
		at := slices.Index(a.uncorrected.Columns, c.field.ID)
		untouched = at < 0 || c.Base == correct.Unseen{}
		if untouched {
			v.Base, v.Incoming = v.Hub, result
		} else {
			v.Incoming, _ = a.catalog.baseValue(t, c.field, a.uncorrected.New[at]) // failing that, the node's spelling will do
		}
	}
	a.logConflict(t, key, t.Columns[c.field.Column].Name, rule, v, result)
	a.conflicts[len(a.conflicts)-1].Untouched = untouched
}

func (a *attempt) logConflict(t *table, key []any, column, rule string, v merge.Values, result any) {
	literal := func(v any) rejects.Literal { return rejects.Literal{Value: v} }
	entry := ledger.Conflict{
		At: a.session.Now(), Node: a.node.Name, Table: t.Label, Key: literals(key), Column: column, Rule: rule,
		Base: literal(v.Base), Hub: literal(v.Hub), Incoming: literal(v.Incoming), Result: literal(result), Lost: []rejects.Literal{},
	}
	for _, side := range []any{v.Hub, v.Incoming} {
		if rule != merge.Add && !value.Same(side, result) {
			entry.Lost = append(entry.Lost, literal(side))
		}
	}
	a.conflicts = append(a.conflicts, entry)
	a.traceDecision(t, key)
}
