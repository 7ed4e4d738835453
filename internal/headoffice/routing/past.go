package routing

import (
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/txfile"
)

// ArrivalSubject is that under which a cycle records the nodes that a row of a table has
// reached, where they are more than its history names.
func ArrivalSubject(id txfile.TableID) Subject { return "arrival " + TableSubject(id) }

// ReloadSubject is that under which a cycle records, with no key, that it sent a table
// anew. Such a cycle does not know who held the table's rows before.
func ReloadSubject(id txfile.TableID) Subject { return "reload " + TableSubject(id) }

// LastAudience returns whom the last cycle left the row with that key to.
func (r *Router) LastAudience(planned *plan.Table, key []any) (*Audience, error) {
	t := r.tables[planned.ID]
	row, err := r.current(t, key)
	if err != nil {
		return nil, err
	}
	if err := r.load(t, t.routingMask); err != nil {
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
