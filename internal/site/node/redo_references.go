package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// referenceCheck is a reference by these values that a transaction has written, or whose target it has deleted.
type referenceCheck struct {
	link    *schema.Link
	values  []any
	deleted bool
}

// noteReferences records the references that a change may break.
func (r *redoer) noteReferences(c txfile.Change) {
	for i := range r.links {
		l := &r.links[i]
		if l.Loose {
			continue
		}
		if l.Child.ID == c.Table && l.Child.Writes(c, l.Columns) {
			if values, ok := l.Child.After(c, l.Columns); ok && !slices.Contains(values, nil) {
				r.checks = append(r.checks, referenceCheck{l, values, false})
			}
		} else if l.Parent.ID == c.Table && c.Op == txfile.Delete {
			if values, ok := l.Parent.Before(c, l.Targets); ok && !slices.Contains(values, nil) {
				r.checks = append(r.checks, referenceCheck{l, values, true})
			}
		}
	}
}

// checkReference returns errUnfit if a reference dangles because of what has come down. A reference that
// the application itself left dangling, with foreign keys off, is the hub's to judge. wasOut is set
// if the transaction was out of the tables before this post-comms.
func (r *redoer) checkReference(c referenceCheck, wasOut bool) error {
	l := c.link
	if !c.deleted && !wasOut && l.ToKey && !r.writer.cameOrWent[l.Parent.Row(c.values)] {
		return nil
	}
	parents := engine.Selection{Table: l.Parent, Columns: l.Targets, By: l.Targets, Values: [][]any{c.values}}
	hasParent := false
	err := r.db.Select(parents, func([]any) error {
		hasParent = true
		return nil
	})
	if err != nil {
		return err
	}
	if hasParent {
		return nil
	}
	children := engine.Selection{
		Table: l.Child, Columns: l.Child.Key,
		By: l.Columns, Values: parents.Values, Collations: l.Parent.Collations(l.Targets),
	}
	return r.db.Select(children, func(key []any) error {
		if !c.deleted || wasOut || r.writer.cameOrWent[l.Child.Row(key)] {
			return errUnfit
		}
		return nil
	})
}

// checkInvalidated reports whether a transaction uses a row that the hub has removed since the transaction
// was written, and records that in the state. A row that has that key now, or later, is another.
func (r *redoer) checkInvalidated(tx store.Tx) (bool, error) {
	s := r.node.state
	removed := r.post.removedByHub
	at, invalidated := slices.BinarySearch(s.Invalidated, tx.Number)
	if invalidated || len(removed) == 0 {
		return invalidated, nil
	}
	err := r.eachChange(tx, func(c txfile.Change) error {
		t := r.node.schema.Table(c.Table)
		if t == nil || len(c.Key) != len(t.Key) {
			return nil
		}
		changesRemoved := c.Op != txfile.Insert && removed[t.Row(c.Key)]
		invalidated = invalidated || changesRemoved || r.refersToRemoved(t, c)
		if t.Writes(c, t.Key) {
			key, _ := t.After(c, t.Key)
			delete(removed, t.Row(key)) // later changes with this key mean this row
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	if invalidated {
		s.Invalidated = slices.Insert(s.Invalidated, at, tx.Number)
	}
	return invalidated, nil
}

// refersToRemoved reports whether a change writes a reference to a row that the hub has removed.
func (r *redoer) refersToRemoved(t *schema.Table, c txfile.Change) bool {
	return slices.ContainsFunc(r.links, func(l schema.Link) bool {
		if l.Child != t || !l.ToKey || l.Loose || !t.Writes(c, l.Columns) {
			return false
		}
		values, known := t.After(c, l.Columns)
		return known && r.post.removedByHub[l.Parent.Row(values)]
	})
}
