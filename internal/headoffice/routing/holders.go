package routing

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// CountHolders returns how many rows of a table go to each audience, by their values
// now and the lists as they are frozen.
func (r *Router) CountHolders(planned *plan.Table) (map[*access.Audience]int64, error) {
	t := r.tables[planned.ID]
	counts := map[*access.Audience]int64{}
	all := func(each func(Row) error) error {
		return r.source.Select(t.routingSelection(), func(row []any) error { return each(row) })
	}
	err := r.now.eachAudience(t, all, func(_ Row, audience *access.Audience) { counts[audience]++ })
	if err != nil {
		return nil, err
	}
	delete(counts, nil)
	return counts, nil
}

// LastAudience returns the nodes that held the row with that key as of the last cycle.
func (r *Router) LastAudience(planned *plan.Table, key []any) (*access.Audience, error) {
	t := r.tables[planned.ID]
	row, err := r.currentRow(t, key)
	if err != nil {
		return nil, err
	}
	if err := r.loadLog(t, t.routingMask); err != nil {
		return nil, err
	}
	c, err := t.log.find(t.keyOf(key))
	if err != nil {
		return nil, err
	}
	if c != nil {
		row = c.before
	}
	audiences, err := r.then.audiences(t, []Row{row})
	if err != nil {
		return nil, err
	}
	return audiences[0], nil
}
