package routing

import "github.com/satchel/satchel/internal/headoffice/plan"

// HoldsNow reports whether the node holds a row, and the rules still give it that row as it is now.
// Only then may the row's present values be known to the node.
func (a *Authority) HoldsNow(planned *plan.Table, key []any, row Row) (bool, error) {
	given, err := a.givenByRule(a.router.now, a.router.tables[planned.ID], row, 0)
	if err != nil || !given {
		return false, err
	}
	return a.Holds(planned, key, row, 0)
}
