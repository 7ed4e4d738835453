package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// The rules under which the conflict log has entries, beside the merge rules. docs/conflicts.md explains them.
const (
	ruleHandler    = "handler"
	ruleOwn        = "own"
	ruleTrigger    = "trigger"
	ruleCascade    = "cascade"
	ruleSet        = "set"
	rulePreferHub  = "prefer hub"
	rulePreferNode = "prefer node"
)

// allColumns stands in place of a column's name, in an entry about a whole row.
const allColumns = "*"

// logCell logs a decision about a cell. The entry has the value that the node wrote, and never an
// operator's value in its place.
func (a *attempt) logCell(t *table, key []any, c *cell, rule string, result any) {
	v := c.Values
	untouched := false
	if c.byOperator {
		at := slices.Index(a.uncorrected.Columns, c.field.ID)
		untouched = at < 0 || c.Base == correct.Unseen{}
		if untouched {
			v.Base, v.Incoming = v.Hub, result
		} else {
			// If the value cannot be converted, the node's spelling will do.
			v.Incoming, _ = a.catalog.baseValue(t, c.field, a.uncorrected.New[at])
		}
	}
	a.logConflict(t, key, t.Columns[c.field.Column].Name, rule, v, result)
	a.conflicts[len(a.conflicts)-1].Untouched = untouched
}

// logConflict adds an entry to the conflict log, which is saved if the attempt succeeds.
func (a *attempt) logConflict(t *table, key []any, column, rule string, v merge.Values, result any) {
	entry := ledger.Conflict{
		At: a.session.Now(), Node: a.node.Name, Table: t.Label, Key: literals(key), Column: column, Rule: rule,
		Base:     rejects.Literal{Value: v.Base},
		Hub:      rejects.Literal{Value: v.Hub},
		Incoming: rejects.Literal{Value: v.Incoming},
		Result:   rejects.Literal{Value: result},
		Lost:     []rejects.Literal{},
	}
	for _, side := range []any{v.Hub, v.Incoming} {
		if rule != merge.Add && !value.Same(side, result) {
			entry.Lost = append(entry.Lost, rejects.Literal{Value: side})
		}
	}
	a.conflicts = append(a.conflicts, entry)
	a.traceDecision(t, key)
}

// literals wraps values so that they keep their types in JSON.
func literals(values []any) []rejects.Literal {
	all := make([]rejects.Literal, len(values))
	for i, v := range values {
		all[i].Value = v
	}
	return all
}

// valuesOf is the inverse of literals.
func valuesOf(all []rejects.Literal) []any {
	values := make([]any, len(all))
	for i, l := range all {
		values[i] = l.Value
	}
	return values
}
