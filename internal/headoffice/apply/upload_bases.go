package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/txfile"
)

// This file keeps and finds the values that a node's patches build on. A node gets the use of a value only if it can
// have seen that value, so that it can neither obtain nor confirm any other by naming its digest.

// keepValues stores a copy of the large values that a node's change writes, whether or not it will be applied.
func (in *intake) keepValues(c txfile.Change) error {
	if c.Op != txfile.Insert && c.Op != txfile.Update {
		return nil
	}
	for _, v := range c.New {
		if !delta.IsLarge(v) {
			continue
		}
		if err := in.keepValue(v); err != nil {
			return err
		}
	}
	return nil
}

func (in *intake) keepValue(v any) error {
	if err := in.work.ensureTransaction(); err != nil {
		return err
	}
	store := in.ledger.Copies()
	digest := delta.DigestOf(v)
	written := ledger.Copy{Digest: digest, Node: in.work.node.ID, Checked: in.session.State.Cycle + 1, Outdated: true}
	if err := store.Save(written); err != nil {
		return err
	}
	storedSize, err := store.Size(digest)
	if err != nil || storedSize == delta.Size(v) {
		return err
	}
	for place, piece := range delta.Pieces(v) {
		if err := store.SavePiece(digest, place, piece); err != nil {
			return err
		}
	}
	return nil
}

// findBase returns the old value of a patched change's column, or nil. Without a copy it tries the hub's row: a hub
// has no copies of what it sent in format 1.
func (in *intake) findBase(tx *Transaction, c txfile.Change, id txfile.ColumnID) (any, error) {
	if err := in.work.ensureTransaction(); err != nil {
		return nil, err
	}
	in.work.authority.Base = max(in.baseOf(tx), in.incarnation.Base)
	digest := delta.OldDigest(c, id)
	copies, err := in.ledger.Copies().Of(digest, in.work.node.ID, c.Table, id)
	if err != nil {
		return nil, err
	}
	seen, err := in.hasSeenAny(copies)
	if err != nil {
		return nil, err
	}
	if seen {
		content, err := in.ledger.Copies().Read(digest)
		if content != nil || err != nil {
			return content, err
		}
	}
	return in.heldValue(c, id)
}

// isRevoked reports whether the upload's key has ended. Its node then holds nothing, but neither does it hear what
// becomes of its work.
func (in *intake) isRevoked() bool {
	return in.work.node.Revocation(ledger.KeyID(in.incarnation.ID)) != nil
}

// hasSeenAny reports whether the node has written a value, or has held a row since the value was sent in it.
func (in *intake) hasSeenAny(copies []ledger.Copy) (bool, error) {
	authority := in.work.authority
	for _, c := range copies {
		if c.Node != 0 || in.isRevoked() {
			return true, nil
		}
		t := in.catalog.tables[c.Table]
		if t == nil || len(c.Key) != len(t.Key) || c.Sent > authority.Base {
			continue
		}
		key, found, err := in.readRowAt(t, c.Key, t.alwaysRead)
		if err != nil {
			return false, err
		}
		if key == nil {
			continue
		}
		var routed routing.Row
		if found != nil {
			routed = t.routed(found)
		}
		holds, err := authority.Holds(t.Table, key, routed, 0)
		if holds || err != nil {
			return holds, err
		}
	}
	return false, nil
}

// heldValue returns a value of a change's row in the form that nodes have, if the rules give it to the node now.
func (in *intake) heldValue(c txfile.Change, id txfile.ColumnID) (any, error) {
	t := in.catalog.tableOf(c)
	if t == nil || t.Query != nil || t.field(id) == nil || t.field(id).Column < 0 {
		return nil, nil
	}
	column := t.field(id).Column
	key, found, err := in.readRowAt(t, c.Key, withColumns(slices.Clone(t.alwaysRead), column))
	if err != nil || found == nil {
		return nil, err
	}
	if !in.isRevoked() {
		holds, err := in.work.authority.HoldsNow(t.Table, key, t.routed(found))
		if err != nil || !holds {
			return nil, err
		}
	}
	return in.catalog.plan.AtNode(t.ID, id, found.values[column]), nil
}

// readRowAt returns the canonical form of a node's key, or nil if it has none, and the hub's row there, or nil.
func (in *intake) readRowAt(t *table, nodeKey []any, columns []int) (key []any, found *row, err error) {
	key, err = in.catalog.canonicalKey(t, nodeKey)
	if err != nil {
		return nil, nil, engine.IgnoreRefusal(err)
	}
	err = in.work.newAttempt().readRows(t, columns, t.Key, [][]any{key}, func(r *row) error {
		found = r
		return nil
	})
	return key, found, engine.IgnoreRefusal(err)
}
