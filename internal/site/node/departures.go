package node

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// departures follows what the node had attached to the rows that one cycle removes.
type departures struct {
	// rekeyed has the rows that the hub has given other keys, and inserted the keys that
	// may be those. A change of key comes as a Delete and an Insert, in either order.
	rekeyed  []*departure
	inserted map[*table][][]any
}

// remove deletes a row that is no longer in the node's subset.
func (p *postComms) remove(t *table, key []any, why protocol.Removal) error {
	name := t.Row(key)
	if p.tables.moved != nil && !p.made[name] {
		p.removed[name] = true
	}
	if !p.tables.attachable(t) {
		return p.tables.remove(t, key)
	}
	d, err := p.depart(t, key)
	if d == nil {
		return err
	}
	if why != protocol.Rekeyed {
		p.tables.departed[name] = d
	}
	switch {
	case why == protocol.Left:
	case p.ended[name] || p.made[name] || p.own.moving[name]:
		// It is the application's own doing, and the application has seen to the rest.
	case why == protocol.Rekeyed:
		p.rekeyed = append(p.rekeyed, d)
	default:
		d.own.Referrers = nil
		return p.cascade(t, key)
	}
	return nil
}

// sweepOut is remove for a row that a reload lacks. It may only have another key.
func (p *postComms) sweepOut(t *table, key []any) error {
	if err := p.remove(t, key, protocol.Left); err != nil {
		return err
	}
	d := p.tables.departed[t.Row(key)]
	if d == nil || p.ended[t.Row(key)] || p.own.moving[t.Row(key)] {
		return nil
	}
	return p.tables.copyOwn(t.Name, key, d.own)
}

// depart takes a row out, and returns nil if there was none, or nothing attached to it.
func (p *postComms) depart(t *table, key []any) (*departure, error) {
	own, err := p.tables.takeOut(t, key)
	if err != nil || own.Row == nil {
		return nil, err
	}
	return &departure{table: t, own: own}, nil
}

// cascade runs the ON DELETE actions of the node's own foreign keys.
func (p *postComms) cascade(t *table, key []any) error {
	if p.tables.quiet[t.ID] { // they have rolled everything back, or may
		return nil
	}
	orphans, err := p.tables.links.Cascade(t.sent, key)
	if err != nil {
		return p.tables.unlessEnded(t.ID, err)
	}
	p.dangling += orphans.Dangling
	return p.tables.copyReferrers(orphans.Deleted)
}

// put makes a row of the hub's, and notes it if it may be a rekeyed one.
func (p *postComms) put(t *table, row txfile.Change) error {
	if p.tables.attachable(t) && p.tables.owed[t.Row(row.Key)] == nil {
		if p.inserted == nil {
			p.inserted = map[*table][][]any{}
		}
		p.inserted[t] = append(p.inserted[t], row.Key)
	}
	return p.tables.put(t, row)
}

// contents names the rows of a table that are alike but for their keys.
type contents struct {
	table  txfile.TableID
	values value.Key
}

func contentsOf(row txfile.Change) contents {
	values := make([]value.Key, len(row.New))
	for i, v := range row.New {
		values[i] = value.Kind{}.Key(v)
	}
	return contents{row.Table, value.Join(values)}
}

// followRekeyed ends a cycle. It gives the attachments of each rekeyed row to the one
// inserted row that has its other values. Where there is no telling, it copies them.
func (p *postComms) followRekeyed() error {
	if err := p.addUnreturned(); err != nil {
		return err
	}
	cycle := p.departures
	p.departures = departures{}
	left := map[contents]int{}
	for _, d := range cycle.rekeyed {
		left[contentsOf(*d.own.Row)]++
	}
	came, err := p.findInserted(cycle, left)
	if err != nil {
		return err
	}
	for _, d := range cycle.rekeyed {
		alike := contentsOf(*d.own.Row)
		var err error
		switch {
		case left[alike] == 1 && len(came[alike]) == 1:
			err = p.carry(d, came[alike][0])
		case d.kept == nil: // the keeper sees to the others
			p.dangling += len(d.own.Referrers) - len(d.own.Gone())
			err = p.tables.copyOwn(d.table.Name, d.own.Key, d.own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addUnreturned takes the rows of accepted work that have not come back for rekeyed ones. The
// hub may have moved them at once, as ON UPDATE CASCADE does where a key holds a parent's.
func (p *postComms) addUnreturned() error {
	for _, kept := range p.tables.owed {
		if p.tables.returned[kept] || kept.KeyState != store.KeyVacant {
			continue
		}
		t, _, err := p.own.find(kept)
		if err != nil {
			return err
		}
		own, err := p.db.OwnDataOf(kept)
		if err != nil {
			return err
		}
		if t == nil || own.Row == nil || own.Moved {
			continue
		}
		// The row may also have left the subset, so one without values would be mistaken too easily.
		if slices.ContainsFunc(own.Row.New, func(v any) bool { return v != nil }) {
			p.rekeyed = append(p.rekeyed, &departure{t, own, kept})
		}
	}
	return nil
}

// findInserted returns the keys of the inserted rows that have any of the wanted contents.
func (p *postComms) findInserted(cycle departures, wanted map[contents]int) (map[contents][][]any, error) {
	found := map[contents][][]any{}
	if len(wanted) == 0 {
		return found, nil
	}
	for t, keys := range cycle.inserted {
		for _, key := range keys {
			row, there, err := p.tables.whole(t, key)
			if err != nil {
				return nil, err
			}
			if alike := contentsOf(row); there && wanted[alike] > 0 {
				found[alike] = append(found[alike], key)
			}
		}
	}
	return found, nil
}

// carry gives what was attached to a row to the same row under its new key.
func (p *postComms) carry(d *departure, key []any) error {
	if d.kept != nil {
		p.tables.returned[d.kept] = true
	}
	if err := p.tables.setOwnOrCopy(d.table, key, d.own); err != nil {
		return err
	}
	return p.tables.attach(d.table, key, d.own)
}

// warnOfLosses says what of the node's own has not found its row.
func (p *postComms) warnOfLosses() {
	if p.tables.copied > 0 {
		p.warnings = append(p.warnings, fmt.Errorf(
			"values of the node's own have lost their row or column, and are copied to satchel_overwritten (values: %d)",
			p.tables.copied))
	}
	if p.dangling > 0 {
		p.warnings = append(p.warnings, fmt.Errorf(
			"rows of the node's own refer to keys that the hub has deleted or changed, "+
				"and may give to other rows (rows: %d); mend them, or give their foreign keys an ON DELETE action",
			p.dangling))
	}
}
