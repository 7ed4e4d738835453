package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/rejects"
)

// vacated is the values of a row that a foreign key may refer to, and that a change has taken away.
type vacated struct {
	engine.Referrer
	values []any
}

// noteVacated has a probe check, at its end, that nothing refers to a row as it was before
// a change. changed lists the columns of an update, and is nil for a delete.
func (a *attempt) noteVacated(t *table, key []any, before *row, changed []int) error {
	lister, needed := a.ledger.Tx.(engine.ReferrerLister)
	if !a.tx.probe || !needed {
		return nil
	}
	referrers, err := a.referrersOf(lister, t)
	if err != nil {
		return err
	}
	w := written{table: t, key: key, number: a.number, deleted: true}
	for _, r := range referrers {
		if r.To == nil {
			r.To = t.Names(t.Key)
		}
		targets := make([]int, len(r.To))
		for i, name := range r.To {
			targets[i] = t.Column(name)
		}
		unread := slices.ContainsFunc(targets, func(column int) bool { return !slices.Contains(before.has, column) })
		if !unread && len(targets) == len(r.Columns) && (changed == nil || overlaps(changed, targets)) {
			w.vacated = append(w.vacated, vacated{r, before.pick(targets)})
		}
	}
	if len(w.vacated) > 0 {
		a.written = append(a.written, w)
	}
	return nil
}

func (s *Session) referrersOf(lister engine.ReferrerLister, t *table) ([]engine.Referrer, error) {
	if referrers, known := s.tracer.referrers[t]; known {
		return referrers, nil
	}
	referrers, err := lister.Referrers(t.Name)
	if err != nil {
		return nil, err
	}
	if s.tracer.referrers == nil {
		s.tracer.referrers = map[*table][]engine.Referrer{}
	}
	s.tracer.referrers[t] = referrers
	return referrers, nil
}

// checkVacated fails if a row refers to values that no row has any more.
func (a *attempt) checkVacated(w written, v vacated) error {
	args := map[string]any{}
	var refers, same []string
	for i, name := range v.Columns {
		args[fmt.Sprint("value", i)] = v.values[i]
		refers = append(refers, fmt.Sprintf("child.%s = :value%d", sqlite.Quote(name), i))
		same = append(same, fmt.Sprintf("parent.%s = child.%s", sqlite.Quote(v.To[i]), sqlite.Quote(name)))
	}
	sql := fmt.Sprintf("SELECT 1 FROM %s child WHERE %s AND NOT EXISTS (SELECT 1 FROM %s parent WHERE %s)",
		sqlite.Quote(v.Table), strings.Join(refers, " AND "), sqlite.Quote(w.table.Name), strings.Join(same, " AND "))
	f := w.table.fail(rejects.Constraint, w.key, "%s", refusals[engine.ForeignKey])
	f.detail = fmt.Sprintf("rows of %s still refer to it", v.Table)
	_, err := a.ledger.Run(sql, args, func([]any) error { return f })
	return refused(err, w.table, w.key)
}
