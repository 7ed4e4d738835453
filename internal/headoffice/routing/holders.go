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
