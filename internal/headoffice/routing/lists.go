package routing

import (
	"maps"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/value"
)

// Freeze takes a list as it is now, and returns how it differs from the last
// cycle's. run calls pair for each of its rows; a list of nodes alone has nil
// values. A value that the column cannot hold pairs with no row.
func (r *Router) Freeze(
	l *plan.List, sink Sink, run func(pair func(node engine.NodeID, v any)) error,
) ([]access.Pairing, error) {
	paired, err := r.collectPairs(l, run)
	if err != nil {
		return nil, err
	}
	var changed []access.Pairing
	err = r.records.RoutingRecords().Pairs(l.ID, nil, func(key value.Key, stored []byte) {
		before, now := r.sets.read(stored), r.sets.of(paired[key]...)
		if before != now {
			changed = append(changed, access.Pairing{Value: key, Before: before, Now: now})
		}
		delete(paired, key)
	})
	if err != nil {
		return nil, err
	}
	for key, nodes := range paired {
		changed = append(changed, access.Pairing{Value: key, Now: r.sets.of(nodes...)})
	}
	if r.changedPairs == nil {
		r.changedPairs = map[string]map[value.Key]*access.Audience{}
	}
	for _, p := range changed {
		innerMap(r.frozen, l.ID)[p.Value] = p.Before
		innerMap(r.changedPairs, l.ID)[p.Value] = p.Now
		if lost := r.sets.combine(p.Before, minus, p.Now); lost != nil {
			sink.RecordLoss(access.ListSubject(l.ID), p.Value, lost, rules.All)
		}
	}
	return changed, nil
}

// collectPairs runs a list, and returns the nodes of each value.
func (r *Router) collectPairs(
	l *plan.List, run func(pair func(node engine.NodeID, v any)) error,
) (map[value.Key][]engine.NodeID, error) {
	paired := map[value.Key][]engine.NodeID{}
	var failure error
	err := run(func(node engine.NodeID, v any) {
		var key value.Key
		if failure != nil {
			return
		}
		if l.Column != nil {
			canonical, err := r.types.Canonical(l.Column, v)
			failure = engine.IgnoreRefusal(err)
			if err != nil || canonical == nil {
				return
			}
			key = l.Column.RuleKind().Key(canonical)
		}
		paired[key] = append(paired[key], node)
	})
	if err != nil {
		return nil, err
	}
	return paired, failure
}

// A list is read whole at its oftenAsked-th read, if it has at most smallList values.
const (
	oftenAsked = 8
	smallList  = 10_000
)

// readPairs caches the frozen audiences of some values of a list.
func (r *Router) readPairs(list string, keys []value.Key) error {
	pairs := innerMap(r.frozen, list)
	r.listReads[list]++
	if r.listReads[list] == oftenAsked {
		size, err := r.records.RoutingRecords().CountPairs(list, smallList+1)
		if err != nil {
			return err
		}
		r.listIsCached[list] = size <= smallList
		if r.listIsCached[list] {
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

// trimFrozen forgets what readPairs has cached of a list, if that is much. The values that this cycle changes stay.
func (r *Router) trimFrozen(list string) {
	changed := r.changedPairs[list]
	if r.listIsCached[list] || len(r.frozen[list]) <= 2*len(changed)+cachedChunks*chunkRows {
		return
	}
	maps.DeleteFunc(r.frozen[list], func(key value.Key, _ *access.Audience) bool {
		_, isChanged := changed[key]
		return !isChanged
	})
}
