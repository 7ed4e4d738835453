package node

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// keyChanges follows the rows to which one cycle gives other keys, so that what the node had
// attached to them can follow. A change of key comes as a Delete and an Insert, in either order.
type keyChanges struct {
	// rekeyed has the rows that were deleted under their old keys.
	rekeyed []*departure
	// inserted has the keys that may be their new ones.
	inserted map[*localTable][][]any
}

// remove deletes a row that is no longer in the node's subset.
func (p *postComms) remove(t *localTable, key []any, why protocol.Removal) error {
	row := t.Row(key)
	if p.writer.cameOrWent != nil && !p.madeByPending[row] {
		p.removedByHub[row] = true
	}
	if !p.writer.mayHaveOwnData(t) {
		return p.writer.remove(t, key)
	}
	own, err := p.writer.takeOut(t, key)
	if err != nil {
		return err
	}
	if own.Row == nil {
		return nil // there was no such row, or nothing attached to it
	}
	d := &departure{table: t, own: own}
	if why != protocol.Rekeyed {
		p.writer.departed[row] = d
	}
	switch {
	case why == protocol.Left:
		// The row still exists at the hub, so its referrers stay.
	case p.deletedByPending[row] || p.madeByPending[row] || p.saved.moving[row]:
		// The removal is the application's own doing, and the application has seen to the referrers.
	case why == protocol.Rekeyed:
		p.keyChanges.rekeyed = append(p.keyChanges.rekeyed, d)
	default:
		d.own.Referrers = nil
		return p.cascade(t, key)
	}
	return nil
}

// removeUnsent is remove for a row that a reload lacks. The row may only have another key, so what
// the node had attached to it is copied.
func (p *postComms) removeUnsent(t *localTable, key []any) error {
	if err := p.remove(t, key, protocol.Left); err != nil {
		return err
	}
	d := p.writer.departed[t.Row(key)]
	if d == nil || p.deletedByPending[t.Row(key)] || p.saved.moving[t.Row(key)] {
		return nil
	}
	return p.writer.copyOwn(t.Name, key, d.own)
}

// cascade runs the ON DELETE actions of the node's own foreign keys.
func (p *postComms) cascade(t *localTable, key []any) error {
	if p.writer.quiet[t.ID] { // the actions have rolled everything back, or may
		return nil
	}
	orphans, err := p.writer.links.Cascade(t.sent, key)
	if err != nil {
		return p.writer.restartIfRolledBack(t.ID, err)
	}
	p.dangling += orphans.Dangling
	return p.writer.copyReferrers(orphans.Deleted)
}

// put makes a row of the hub's, and notes its key if the row may be a rekeyed one.
func (p *postComms) put(t *localTable, row txfile.Change) error {
	if p.writer.mayHaveOwnData(t) && p.writer.expected[t.Row(row.Key)] == nil {
		if p.keyChanges.inserted == nil {
			p.keyChanges.inserted = map[*localTable][][]any{}
		}
		p.keyChanges.inserted[t] = append(p.keyChanges.inserted[t], row.Key)
	}
	return p.writer.put(t, row)
}

// rowContents names the rows of a table that are alike but for their keys.
type rowContents struct {
	table  txfile.TableID
	values value.Key
}

func contentsOf(row txfile.Change) rowContents {
	values := make([]value.Key, len(row.New))
	for i, v := range row.New {
		values[i] = value.Kind{}.Key(v)
	}
	return rowContents{row.Table, value.Join(values)}
}

// followRekeyed ends a cycle. It gives what was attached to each rekeyed row to the one inserted
// row that has the same other values. Where there is no telling, it copies what was attached.
func (p *postComms) followRekeyed() error {
	if err := p.addUnreturned(); err != nil {
		return err
	}
	changes := p.keyChanges
	p.keyChanges = keyChanges{}
	deleted := map[rowContents]int{}
	for _, d := range changes.rekeyed {
		deleted[contentsOf(*d.own.Row)]++
	}
	inserted, err := p.findInserted(changes, deleted)
	if err != nil {
		return err
	}
	for _, d := range changes.rekeyed {
		contents := contentsOf(*d.own.Row)
		var err error
		switch {
		case deleted[contents] == 1 && len(inserted[contents]) == 1:
			err = p.moveOwnData(d, inserted[contents][0])
		case d.saved == nil: // savedRows.close sees to a saved row
			p.dangling += len(d.own.Referrers) - len(d.own.Gone())
			err = p.writer.copyOwn(d.table.Name, d.own.Key, d.own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addUnreturned counts as rekeyed the rows of accepted work that have not come back. The
// hub may have moved them at once, as ON UPDATE CASCADE does where a key holds a parent's key.
func (p *postComms) addUnreturned() error {
	for _, saved := range p.writer.expected {
		if p.writer.returned[saved] || saved.KeyState != store.KeyVacant {
			continue
		}
		t, _, err := p.saved.find(saved)
		if err != nil {
			return err
		}
		own, err := p.db.OwnDataOf(saved)
		if err != nil {
			return err
		}
		if t == nil || own.Row == nil || own.Moved {
			continue
		}
		// The row may also have left the subset, so one without values would be mistaken too easily.
		if slices.ContainsFunc(own.Row.New, func(v any) bool { return v != nil }) {
			p.keyChanges.rekeyed = append(p.keyChanges.rekeyed, &departure{t, own, saved})
		}
	}
	return nil
}

// findInserted returns the keys of the inserted rows that have any of the wanted contents.
func (p *postComms) findInserted(changes keyChanges, wanted map[rowContents]int) (map[rowContents][][]any, error) {
	found := map[rowContents][][]any{}
	if len(wanted) == 0 {
		return found, nil
	}
	for t, keys := range changes.inserted {
		for _, key := range keys {
			row, there, err := p.writer.readWhole(t, key)
			if err != nil {
				return nil, err
			}
			if contents := contentsOf(row); there && wanted[contents] > 0 {
				found[contents] = append(found[contents], key)
			}
		}
	}
	return found, nil
}

// moveOwnData gives what was attached to a row to the same row under its new key.
func (p *postComms) moveOwnData(d *departure, key []any) error {
	if d.saved != nil {
		p.writer.returned[d.saved] = true
	}
	if err := p.writer.setOwnOrCopy(d.table, key, d.own); err != nil {
		return err
	}
	return p.writer.attach(d.table, key, d.own)
}

// warnOfLosses warns of the node's own values and rows that have lost the sent row that they belonged to.
func (p *postComms) warnOfLosses() {
	if p.writer.copied > 0 {
		p.warn(fmt.Errorf("values of the node's own have lost their row or column, "+
			"and are copied to satchel_overwritten (values: %d)", p.writer.copied))
	}
	if p.dangling > 0 {
		p.warn(fmt.Errorf("rows of the node's own refer to keys that the hub has deleted or changed, "+
			"and may give to other rows (rows: %d); mend them; an ON DELETE action sees to deleted rows, "+
			"but not to changed keys",
			p.dangling))
	}
}
