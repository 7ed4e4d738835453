package apply

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

const causeNoDifference = "%s was changed at the hub too, and how much the node added while capture had lapsed " +
	"is not known; give the right sum with --set"

// decide resolves a clash, and logs how. It returns the column's value, or merge.ErrUndecided.
func (a *attempt) decide(t *table, key []any, c *cell, kind clashKind, n news) (any, error) {
	if a.catalog.losesNothing(t, c, kind) {
		return c.Hub, nil
	}
	rule, result, err := a.findDecision(t, key, c, kind, n)
	if err != nil {
		return nil, err
	}
	result, err = a.canonicalValue(t, key, c.field.Column, result)
	if err != nil {
		return nil, err
	}
	a.logCell(t, key, c, rule, result)
	return result, nil
}

// findDecision returns the value that resolves a clash, and the rule to log it under. An operator's own value
// comes first, then the column's merge rule, then the embedding program, and last the operator's preference.
func (a *attempt) findDecision(t *table, key []any, c *cell, kind clashKind, n news) (string, any, error) {
	if c.byOperator {
		return ruleSet, c.Incoming, nil
	}
	rule := c.field.Merge.Rule
	result, err := a.decideByRule(t, key, c, kind, n)
	undecided := errors.Is(err, merge.ErrUndecided)
	if undecided && a.session.resolver != nil && kind != unknownClash {
		handled, decided, err := a.askHandler(t, key, c)
		if err != nil || decided {
			return ruleHandler, handled, err
		}
	}
	sumFailed := rule == merge.Add && asFailure(err) != nil
	if side := string(a.tx.correction.Prefer); side != "" && (undecided || sumFailed) {
		rule = "prefer " + side
		result, err = c.Decide(side, nil)
	}
	return rule, result, err
}

// losesNothing reports whether the hub's value can stay, with nothing to decide or to log.
func (cat *catalog) losesNothing(t *table, c *cell, kind clashKind) bool {
	rule, column := c.field.Merge.Rule, c.field.Column
	unseen := c.Base == correct.Unseen{}
	if value.Same(c.Hub, c.Incoming) {
		hasRule := rule != merge.Reject && rule != merge.Priority && kind == sameColumn
		return unseen || hasRule && (rule == merge.Max || rule == merge.Min || !t.isNumber(column, c.Incoming))
	}
	if c.byOperator || unseen || !t.isNumber(column, c.Base) || !t.isNumber(column, c.Incoming) {
		return false
	}
	// A node that writes 1.0 for 1 has not changed the number.
	order, err := cat.types.Compare(&t.Columns[column], c.Base, c.Incoming)
	return err == nil && order == 0
}

// decideByRule resolves a clash by the column's merge rule, or returns merge.ErrUndecided.
func (a *attempt) decideByRule(t *table, key []any, c *cell, kind clashKind, n news) (any, error) {
	f := c.field
	_, sumUnknown := protocol.UnknownSum(c.Base)
	switch {
	case f.Merge.Rule == merge.Add && a.tx.adopted:
		return nil, merge.ErrUndecided
	case f.Merge.Rule == merge.Add && sumUnknown:
		return nil, t.fail(rejects.Conflict, key, causeNoDifference, f.Name)
	case kind != sameColumn:
		return nil, merge.ErrUndecided
	case f.Merge.Rule == merge.Priority:
		winner, err := a.priorityWinner(f, n)
		if err != nil {
			return nil, err
		}
		return c.Decide(winner, nil)
	case f.Merge.Rule == merge.SQL:
		return a.decideBySQL(t, key, c)
	}
	return a.catalog.decideByValues(t, key, f, c.Values)
}

// decideBySQL evaluates the expression of a column's `sql` rule.
func (a *attempt) decideBySQL(t *table, key []any, c *cell) (any, error) {
	if err := a.flush(); err != nil { // the SQL may read what the transaction has written
		return nil, err
	}
	args := map[string]any{"base": c.Base, "hub": c.Hub, "incoming": c.Incoming, "node": a.node.Name}
	result, err := engine.ValueOf(a.ledger.Tx, c.field.Merge.SQL, args)
	return result, wrapRefusal(err, t, key)
}

// decideByValues resolves a clash by a merge rule that needs only the three values.
func (cat *catalog) decideByValues(t *table, key []any, f *plan.Field, v merge.Values) (any, error) {
	var compareErr error
	result, err := v.Decide(f.Merge.Rule, func(x, y any) (order int) {
		order, compareErr = cat.types.Compare(&t.Columns[f.Column], x, y)
		return order
	})
	if compareErr != nil {
		return nil, wrapRefusal(compareErr, t, key)
	}
	if err != nil && !errors.Is(err, merge.ErrUndecided) {
		return nil, t.fail(rejects.Conflict, key, "%s was changed at the hub too, and %v", f.Name, err)
	}
	return result, err
}

// askHandler has the embedding program's Resolve decide a clash, if it will.
func (a *attempt) askHandler(t *table, key []any, c *cell) (result any, decided bool, err error) {
	resolved, decided := a.session.resolver(Clash{
		Node: a.node.Name, Table: t.Label, Column: t.Columns[c.field.Column].Name, Key: key,
		Base: c.Base, Hub: c.Hub, Incoming: c.Incoming,
	})
	if !decided {
		return nil, false, nil
	}
	result, err = value.Of(resolved)
	if err != nil {
		return nil, false, wrapRefusal(&engine.Refusal{Detail: "the conflict handler: " + err.Error()}, t, key)
	}
	return result, true, nil
}

// priorityWinner returns the rule that `priority` comes to for a column: merge.Node or
// merge.Hub, or between two nodes of equal priority, merge.Reject.
func (a *attempt) priorityWinner(f *plan.Field, n news) (string, error) {
	if a.session.priorities == nil {
		priorities, err := a.ledger.Params().Priorities()
		if err != nil {
			return "", err
		}
		a.session.priorities = priorities
	}
	for _, e := range slices.Backward(n.edits) {
		switch {
		case !e.Changed.Has(f.ID):
		case e.Writer.Node == 0:
			return merge.Hub, nil
		case a.visibilityOf(a.tx, e.Writer) == seen:
			return merge.Node, nil
		default:
			return comparePriorities(a.session.priorities[a.node.ID], a.session.priorities[e.Writer.Node]), nil
		}
	}
	return merge.Hub, nil
}

// comparePriorities is priorityWinner, given the priorities of the node and of the column's last writer.
// A priority that is missing counts as 0.
func comparePriorities(node, lastWriter string) string {
	ours, _ := strconv.ParseFloat(node, 64)
	theirs, _ := strconv.ParseFloat(lastWriter, 64)
	switch order := cmp.Compare(ours, theirs); {
	case order > 0:
		return merge.Node
	case order < 0:
		return merge.Hub
	}
	return merge.Reject
}
