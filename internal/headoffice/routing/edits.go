package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Undistributed returns the edits that the log has of the rows with these keys, or
// with nil, of all rows.
func (r *Router) Undistributed(planned *plan.Table, keys [][]any) (edits map[value.Key][]history.Edit, err error) {
	err = r.eachUndistributed(r.tables[planned.ID], keys, func(key value.Key, ofRow []history.Edit) {
		if edits == nil {
			edits = map[value.Key][]history.Edit{}
		}
		edits[key] = ofRow
	})
	return edits, err
}

// eachUndistributed is Undistributed, a row at a time.
func (r *Router) eachUndistributed(t *routedTable, keys [][]any, each func(value.Key, []history.Edit)) error {
	log := tableLog{table: t}
	defer log.close()
	captured := t.plan.CapturedWithSums()
	captured.Keys = keys
	captured.Tests = nil
	if err := log.read(r.source, captured, 0); err != nil {
		return err
	}
	return log.eachChunk(&spool.Multimap{}, func(rows []*loggedRow) error {
		if err := r.compareReloaded(t, rows); err != nil {
			return err
		}
		present, err := r.stillPresent(t, rows)
		if err != nil {
			return err
		}
		for _, c := range rows {
			key := t.keyOf(c.key)
			each(key, c.trail.Edits(present[key]))
		}
		return nil
	})
}

// compareReloaded tells the trail of each row that was put back how the row differs. Any of the rows may be nil.
func (r *Router) compareReloaded(t *routedTable, rows []*loggedRow) error {
	captured := t.plan.Captured()
	var putBack []*loggedRow
	for _, c := range rows {
		if c != nil && c.trail.WasPutBack() {
			putBack = append(putBack, c)
			captured.Keys = append(captured.Keys, c.key)
			c.trail.SetDifferences(engine.AllColumns) // unless the engine knows better
		}
	}
	if len(putBack) == 0 {
		return nil
	}
	unmarked, err := r.records.RoutingRecords().LogIsUnmarked()
	if err != nil {
		return err
	}
	if unmarked {
		for _, c := range putBack {
			c.trail.MarkUnclear()
		}
		return nil
	}
	changes := t.byKey(putBack)
	if err := r.markReplacedByParents(t, changes, captured.Keys); err != nil {
		return err
	}
	return r.source.PutBack(captured, func(key []any, differ engine.Columns) error {
		if c := changes[t.keyOf(key)]; c != nil {
			c.trail.SetDifferences(differ)
		}
		return nil
	})
}

// markReplacedByParents finds, among the rows with these keys, which were put back, each row whose parent's key has
// gone to another row. That makes it a new row too.
func (r *Router) markReplacedByParents(t *routedTable, changes map[value.Key]*loggedRow, keys [][]any) error {
	if t.followingParents {
		return nil // keys that hold each other go round in a circle
	}
	t.followingParents = true
	defer func() { t.followingParents = false }()
	for _, l := range t.identifying {
		if err := r.markReplacedByParent(t, l, changes, keys); err != nil {
			return err
		}
	}
	return nil
}

// markReplacedByParent is markReplacedByParents for one reference.
func (r *Router) markReplacedByParent(
	t *routedTable, l schema.Link, changes map[value.Key]*loggedRow, keys [][]any,
) error {
	parent := r.tables[l.Parent.ID]
	parents := make([][]any, len(keys))
	var sought [][]any
	for i, key := range keys {
		values, _ := t.plan.Before(txfile.Change{Key: key}, l.Columns)
		var err error
		parents[i], err = r.canonicalKey(parent, values)
		if err == nil {
			sought = append(sought, parents[i])
		} else if engine.IgnoreRefusal(err) != nil {
			return err
		}
	}
	if len(sought) == 0 {
		return nil
	}
	edits, err := r.Undistributed(parent.plan, sought)
	if err != nil {
		return err
	}
	for i, key := range keys {
		if parents[i] != nil && slices.ContainsFunc(edits[parent.keyOf(parents[i])], history.Edit.Ends) {
			changes[t.keyOf(key)].trail.MarkReplaced()
		}
	}
	return nil
}

// canonicalKey returns a key as the table would hold it.
func (r *Router) canonicalKey(t *routedTable, key []any) ([]any, error) {
	canonical := make([]any, len(key))
	for i, column := range t.plan.Key {
		var err error
		canonical[i], err = r.types.Canonical(&t.plan.Columns[column], key[i])
		if err != nil {
			return nil, err
		}
	}
	return canonical, nil
}

// stillPresent finds the rows that the log only may have deleted, and that are still there.
func (r *Router) stillPresent(t *routedTable, changes []*loggedRow) (map[value.Key]bool, error) {
	s := engine.Selection{Table: t.plan.Table, Columns: t.plan.Key, By: t.plan.Key}
	for _, c := range changes {
		if c.trail.MayBeGone() {
			s.Values = append(s.Values, c.key)
		}
	}
	if len(s.Values) == 0 {
		return nil, nil
	}
	found := map[value.Key]bool{}
	err := r.source.Select(s, func(key []any) error {
		found[t.keyOf(key)] = true
		return nil
	})
	return found, err
}

// recordAllEdits records the edits of a table whose rows are sent anew, whatever its log says.
func (r *Router) recordAllEdits(t *routedTable, sink Sink) error {
	return r.eachUndistributed(t, nil, func(key value.Key, edits []history.Edit) {
		for _, e := range edits {
			sink.RecordEdit(t.plan.ID, key, e)
		}
	})
}

// maxNamedArrivals is the most nodes that history names as a row's newcomers.
const maxNamedArrivals = 4

// arrivalEdits returns the edits for a row that has reached some nodes.
func arrivalEdits(newcomers *access.Audience) []history.Edit {
	if newcomers.Except || len(newcomers.Nodes) > maxNamedArrivals {
		return []history.Edit{{Kind: history.Arrived}}
	}
	edits := make([]history.Edit, len(newcomers.Nodes))
	for i, node := range newcomers.Nodes {
		edits[i] = history.Edit{Kind: history.Arrived, Writer: engine.Writer{Node: node}}
	}
	return edits
}
