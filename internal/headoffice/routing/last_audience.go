package routing

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// LastAudience returns whom the last cycle left the row with that key to.
func (r *Router) LastAudience(planned *plan.Table, key []any) (*access.Audience, error) {
	t := r.tables[planned.ID]
	row, err := r.current(t, key)
	if err != nil {
		return nil, err
	}
	if err := r.loadLog(t, t.routingMask); err != nil {
		return nil, err
	}
	if c := t.log.changes[t.keyOf(key)]; c != nil {
		row = c.before
	}
	audiences, err := r.then.audiences(t, []Row{row})
	if err != nil {
		return nil, err
	}
	return audiences[0], nil
}
