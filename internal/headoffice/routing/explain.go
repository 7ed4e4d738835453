package routing

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// Reason is what one rule makes of a row.
type Reason struct {
	Rule plan.Rule
	// Values are the row's values in the columns that the rule goes by.
	Values []any
	// Passes is the result of the rule's `where`.
	Passes bool
	// Nodes are those that the rule gives the row to.
	Nodes *access.Audience
	// Through has the keys of the rows of the rule's Via that this row goes with.
	Through [][]any
}

// Explain returns whom each rule gives the row with that key, by its values now
// and the lists as they are frozen, or false if there is no such row.
func (r *Router) Explain(planned *plan.Table, key []any) ([]Reason, bool, error) {
	t := r.tables[planned.ID]
	row, err := r.currentRow(t, key)
	if err != nil {
		return nil, false, err
	}
	if row == nil {
		return nil, false, nil
	}
	reasons := make([]Reason, len(t.rules))
	for i := range t.rules {
		rule := &t.rules[i]
		given, err := r.now.byRule(t, rule, []Row{row})
		if err != nil {
			return nil, false, err
		}
		reasons[i] = Reason{
			Rule:   rule.Rule,
			Values: rule.ownLink.values(row),
			Passes: t.passes(rule, row),
			Nodes:  given[0],
		}
		if rule.viaLink != nil {
			reasons[i].Through, err = r.now.keysVia(rule.ownLink, rule.viaLink, row)
			if err != nil {
				return nil, false, err
			}
		}
	}
	return reasons, true, nil
}
