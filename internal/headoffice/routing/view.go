package routing

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
)

// view is the hub at one time: its rows, its lists and its rules. The past is
// the present with the log taken back.
type view struct {
	router *Router
	past   bool
	// found has the audience of all the rows that a link finds by a key.
	found map[*link]map[value.Key]*access.Audience
}

func (r *Router) newView(past bool) *view {
	return &view{r, past, map[*link]map[value.Key]*access.Audience{}}
}

func (v *view) rulesOf(t *routedTable) []rule {
	if v.past {
		return t.oldRules
	}
	return t.rules
}

// audiences returns who holds each of the rows.
func (v *view) audiences(t *routedTable, rows []Row) ([]*access.Audience, error) {
	all := make([]*access.Audience, len(rows))
	rules := v.rulesOf(t)
	for i := range rules {
		given, err := v.byRule(t, &rules[i], rows)
		if err != nil {
			return nil, err
		}
		for j := range all {
			all[j] = v.router.sets.combine(all[j], union, given[j])
		}
	}
	return all, nil
}

// byRule returns whom one rule gives each of the rows. A nil row goes to nobody.
func (v *view) byRule(t *routedTable, r *rule, rows []Row) ([]*access.Audience, error) {
	return v.ledTo(r, rows, func(row Row) bool { return row != nil && t.passes(r, row) })
}

// ledTo returns whom the rule's values lead to, in each row that counts.
func (v *view) ledTo(r *rule, rows []Row, counts func(Row) bool) ([]*access.Audience, error) {
	given := make([]*access.Audience, len(rows))
	var missing tuples
	var waiting []int
	everyone := v.router.sets.everyone()
	for i, row := range rows {
		if !counts(row) {
			continue
		}
		if r.givesToAll() {
			given[i] = everyone
			continue
		}
		key, ok := r.ownLink.key(row)
		if !ok {
			continue
		}
		given[i], ok = v.known(r, key)
		if !ok {
			missing.addRow(r.ownLink, row)
			waiting = append(waiting, i)
		}
	}
	if len(waiting) == 0 {
		return given, nil
	}
	var err error
	if r.viaLink != nil {
		err = v.find(r.viaLink, &missing)
	} else {
		err = v.router.readPairs(r.List, missing.keys)
	}
	if err != nil {
		return nil, err
	}
	for _, i := range waiting {
		key, _ := r.ownLink.key(rows[i])
		given[i], _ = v.known(r, key)
	}
	return given, nil
}

func (v *view) known(r *rule, key value.Key) (*access.Audience, bool) {
	if r.viaLink != nil {
		a, ok := v.found[r.viaLink][key]
		return a, ok
	}
	if a, ok := v.router.changedPairs[r.List][key]; ok && !v.past {
		return a, true
	}
	a, ok := v.router.frozen[r.List][key]
	return a, ok || v.router.whole[r.List]
}

// A list that is asked for this often is read whole, if it has at most smallList values.
const (
	oftenAsked = 8
	smallList  = 10_000
)

func (r *Router) readPairs(list string, keys []value.Key) error {
	pairs := inner(r.frozen, list)
	r.asked[list]++
	if r.asked[list] == oftenAsked {
		size, err := r.records.RoutingRecords().CountPairs(list, smallList+1)
		if err != nil {
			return err
		}
		r.whole[list] = size <= smallList
		if r.whole[list] {
			keys = nil
		}
	}
	for _, key := range keys {
		pairs[key] = nil
	}
	return r.records.RoutingRecords().Pairs(list, keys, func(key value.Key, nodes []byte) {
		pairs[key] = r.sets.read(nodes)
	})
}

// find works out the audience of the rows that the link finds by each key.
func (v *view) find(l *link, wanted *tuples) error {
	rows, err := v.rows(l, wanted)
	if err != nil {
		return err
	}
	audiences, err := v.audiences(l.table, rows)
	if err != nil {
		return err
	}
	found := inner(v.found, l)
	for _, key := range wanted.keys {
		found[key] = nil
	}
	several := map[value.Key]map[*access.Audience]bool{}
	for i, row := range rows {
		key, _ := l.key(row)
		if first := found[key]; first == nil {
			found[key] = audiences[i]
		} else if first != audiences[i] {
			inner(several, key)[first] = true
			several[key][audiences[i]] = true
		}
	}
	for key, sets := range several {
		found[key] = v.router.sets.unite(sets)
	}
	return nil
}

// rows returns the rows that the link finds by the wanted keys.
func (v *view) rows(l *link, wanted *tuples) ([]Row, error) {
	t := l.table
	var rows []Row
	if v.past {
		if err := v.router.loadLog(t, t.routingMask); err != nil {
			return nil, err
		}
		rows = t.log.replaced(l, wanted.keys)
	}
	err := v.router.source.Select(l.choose(t.routingSelection(), wanted.values), func(row []any) error {
		if l.finds(row, wanted) && (!v.past || t.log.changes[t.keyOf(row)] == nil) {
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// inner returns the map at a key, which it makes if there is none.
func inner[A, B comparable, V any](outer map[A]map[B]V, key A) map[B]V {
	m := outer[key]
	if m == nil {
		m = map[B]V{}
		outer[key] = m
	}
	return m
}
