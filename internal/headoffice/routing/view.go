package routing

import (
	"maps"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
)

// view is the hub at one time: its rows, its lists and its rules. The past is
// the present with the log taken back.
type view struct {
	router *Router
	past   bool
	// audienceByKey has the audience of all the rows that a link finds by a key.
	audienceByKey map[*link]map[value.Key]*access.Audience
}

// newPastView returns the hub as of the last cycle, with nothing cached.
func (r *Router) newPastView() *view {
	return &view{router: r, past: true, audienceByKey: map[*link]map[value.Key]*access.Audience{}}
}

// newPresentView returns the hub as it is, with nothing cached.
func (r *Router) newPresentView() *view {
	return &view{router: r, audienceByKey: map[*link]map[value.Key]*access.Audience{}}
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

// ledTo returns whom the rule's values lead to, in each row for which counts is true.
func (v *view) ledTo(r *rule, rows []Row, counts func(Row) bool) ([]*access.Audience, error) {
	given := make([]*access.Audience, len(rows))
	var missing tupleSet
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
		given[i], ok = v.cachedAudience(r, key)
		if !ok {
			missing.addRow(r.ownLink, row)
			waiting = append(waiting, i)
		}
	}
	if len(waiting) == 0 {
		return given, nil
	}
	if err := v.load(r, &missing); err != nil {
		return nil, err
	}
	for _, i := range waiting {
		key, _ := r.ownLink.key(rows[i])
		given[i], _ = v.cachedAudience(r, key)
	}
	return given, nil
}

// load caches whom a rule leads to by each of the wanted keys.
func (v *view) load(r *rule, wanted *tupleSet) error {
	if r.viaLink != nil {
		return v.loadAudiences(r.viaLink, wanted)
	}
	return v.router.readPairs(r.List, wanted.keys)
}

// cachedAudience returns whom a rule gives the rows that have a key in its columns, or false if that has
// yet to be read.
func (v *view) cachedAudience(r *rule, key value.Key) (*access.Audience, bool) {
	if r.viaLink != nil {
		a, ok := v.audienceByKey[r.viaLink][key]
		return a, ok
	}
	if a, ok := v.router.changedPairs[r.List][key]; ok && !v.past {
		return a, true
	}
	a, ok := v.router.frozen[r.List][key]
	return a, ok || v.router.listIsCached[r.List]
}

// loadAudiences works out the audience of the rows that the link finds by each key.
func (v *view) loadAudiences(l *link, wanted *tupleSet) error {
	found := make(map[value.Key]*access.Audience, len(wanted.keys))
	for _, key := range wanted.keys {
		found[key] = nil
	}
	several := map[value.Key]map[*access.Audience]bool{}
	rows := func(each func(Row) error) error { return v.findRows(l, wanted, each) }
	err := v.eachAudience(l.table, rows, func(row Row, audience *access.Audience) {
		key, _ := l.key(row)
		if first := found[key]; first == nil {
			found[key] = audience
		} else if first != audience {
			innerMap(several, key)[first] = true
			several[key][audience] = true
		}
	})
	if err != nil {
		return err
	}
	for key, sets := range several {
		found[key] = v.router.sets.unite(sets)
	}
	maps.Copy(innerMap(v.audienceByKey, l), found)
	return nil
}

// eachAudience gives each of any number of rows with its audience.
func (v *view) eachAudience(
	t *routedTable, rows func(each func(Row) error) error, each func(Row, *access.Audience),
) error {
	var chunk []Row
	flush := func() error {
		audiences, err := v.audiences(t, chunk)
		for i, audience := range audiences {
			each(chunk[i], audience)
		}
		chunk = chunk[:0]
		return err
	}
	err := rows(func(row Row) error {
		if len(chunk) == chunkRows {
			if err := flush(); err != nil {
				return err
			}
			v.trimCacheBehind(t)
		}
		chunk = append(chunk, row)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// findRows gives the rows that the link finds by the wanted keys.
func (v *view) findRows(l *link, wanted *tupleSet, each func(Row) error) error {
	t := l.table
	if v.past {
		if err := v.router.loadLog(t, t.routingMask); err != nil {
			return err
		}
		if err := t.log.pastRows(l, wanted.keys, each); err != nil {
			return err
		}
	}
	return v.router.source.Select(l.narrow(t.routingSelection(), wanted.values), func(row []any) error {
		if !l.matches(row, wanted) {
			return nil
		}
		if !v.past {
			return each(row)
		}
		changed, err := t.log.has(t.keyOf(row))
		if err != nil || changed {
			return err
		}
		return each(row)
	})
}

// keysVia returns the keys of the rows that one link finds by a row's values in another.
func (v *view) keysVia(from, to *link, row Row) (keys [][]any, err error) {
	var wanted tupleSet
	wanted.addRow(from, row)
	if len(wanted.keys) == 0 {
		return nil, nil
	}
	err = v.findRows(to, &wanted, func(found Row) error {
		keys = append(keys, found[:len(to.table.plan.Key)])
		return nil
	})
	return keys, err
}

// cachedChunks is how many chunks' worth of audiences a view keeps for a link.
const cachedChunks = 12

// cache keeps the audience of the rows that a link finds by a key, if there is room.
func (v *view) cache(l *link, key value.Key, audience *access.Audience) {
	if cached := innerMap(v.audienceByKey, l); len(cached) < cachedChunks*chunkRows {
		cached[key] = audience
	} else {
		delete(cached, key)
	}
}

// trimCacheBehind empties the caches that routing a table's rows has filled too far.
func (v *view) trimCacheBehind(t *routedTable) {
	for _, r := range v.rulesOf(t) {
		if r.viaLink == nil {
			v.router.trimFrozen(r.List)
			continue
		}
		if len(v.audienceByKey[r.viaLink]) > (cachedChunks+1)*chunkRows {
			delete(v.audienceByKey, r.viaLink)
		}
		v.trimCacheBehind(r.viaLink.table)
	}
}

// innerMap returns the map at a key, which it makes if there is none.
func innerMap[A, B comparable, V any](outer map[A]map[B]V, key A) map[B]V {
	m := outer[key]
	if m == nil {
		m = map[B]V{}
		outer[key] = m
	}
	return m
}
