package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// holdersAtOnce is how many rows CountHolders routes together.
const holdersAtOnce = 4096

// CountHolders returns how many rows of a table go to each audience, by their values
// now and the lists as they are frozen.
func (r *Router) CountHolders(planned *plan.Table) (map[*access.Audience]int64, error) {
	t := r.tables[planned.ID]
	var rows []Row
	err := r.source.Select(t.routingSelection(), func(row []any) error {
		rows = append(rows, row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	counts := map[*access.Audience]int64{}
	for some := range slices.Chunk(rows, holdersAtOnce) {
		audiences, err := r.now.audiences(t, some)
		if err != nil {
			return nil, err
		}
		for _, audience := range audiences {
			counts[audience]++
		}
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
	if c := t.log.changes[t.keyOf(key)]; c != nil {
		row = c.before
	}
	audiences, err := r.then.audiences(t, []Row{row})
	if err != nil {
		return nil, err
	}
	return audiences[0], nil
}
