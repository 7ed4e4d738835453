package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// This file turns the old and the new audience of each row in a tablePass's chunk into calls of the Sink.
// i is the row's index in the chunk; had is its audience as of the last cycle, and has its audience now.

// send gives newcomers the row, leavers a removal, and the rest what changed.
func (p *tablePass) send(i int, had, has *access.Audience) error {
	keys := len(p.table.plan.Key)
	var changed engine.Mask
	replaced := false
	if c := p.logged[i]; c != nil {
		changed = c.changed
		replaced = c.trail.WasReplaced()
	}
	sets := &p.router.sets
	newcomers, stayers := sets.combine(has, minus, had), sets.combine(has, intersect, had)
	// What a node keeps beside a row must not pass to another that has taken its key.
	if stayers != nil && replaced {
		for _, c := range []txfile.Change{p.removal(i), p.reader.wholeChange(txfile.Insert, p.values[i])} {
			if err := p.sink.Send(stayers, c); err != nil {
				return err
			}
		}
		stayers = nil
	}
	// An Insert replaces a row, and so also sets a key that is spelled anew.
	if stayers != nil && !slices.EqualFunc(p.before[i][:keys], p.now[i][:keys], value.Same) {
		newcomers, stayers = has, nil
	}
	if newcomers != nil {
		if err := p.sink.Send(newcomers, p.reader.wholeChange(txfile.Insert, p.values[i])); err != nil {
			return err
		}
	}
	if stayers != nil {
		if update, ok := p.reader.updateChange(p.values[i], changed); ok {
			if err := p.sink.Send(stayers, update); err != nil {
				return err
			}
		}
	}
	if leavers := sets.combine(had, minus, has); leavers != nil {
		return p.sink.Send(leavers, p.removal(i))
	}
	return nil
}

// removal returns the change that takes row i from a node, with the reason why.
func (p *tablePass) removal(i int) txfile.Change {
	why := protocol.Left
	if c := p.logged[i]; c != nil {
		edits := c.trail.Edits(p.now[i] != nil)
		end := slices.IndexFunc(edits, history.Edit.Ends)
		switch {
		case end < 0:
		case edits[end].Kind == history.Moved:
			why = protocol.Rekeyed
		default:
			why = protocol.Deleted
		}
	}
	keys := len(p.table.plan.Key)
	return why.Change(p.table.plan.ID, p.before[i][:keys:keys])
}

func (p *tablePass) key(i int) value.Key {
	if c := p.logged[i]; c != nil {
		return p.table.keyOf(c.key)
	}
	return p.table.keyOf(p.now[i])
}

// recordHistory records who changed the row, and that a node which inserted the row may change it until the node is
// told that the row is not its own.
func (p *tablePass) recordHistory(i int, had, has *access.Audience) {
	t := p.table
	key := p.key(i)
	newcomers := p.router.sets.combine(has, minus, had)
	if !t.plan.Reload && p.before[i] != nil && newcomers != nil {
		p.sink.MarkArrival(newcomers)
		for _, e := range arrivalEdits(newcomers) {
			p.sink.RecordEdit(t.plan.ID, key, e)
			if e.Writer.Node == 0 {
				p.sink.RecordGain(access.ArrivalSubject(t.plan.ID), key, newcomers)
			}
		}
	}
	c := p.logged[i]
	if c == nil {
		return
	}
	for _, edit := range c.trail.Edits(p.now[i] != nil) {
		p.sink.RecordEdit(t.plan.ID, key, edit)
	}
	for _, node := range c.inserters {
		if !has.Has(node) {
			p.sink.RecordLoss(access.TableSubject(t.plan.ID), key, p.router.sets.of(node), rules.All)
		}
	}
}

// propagate has the rows that go by row i routed again, if row i has moved.
func (p *tablePass) propagate(i int, had, has *access.Audience) {
	before, now := p.before[i], p.now[i]
	for _, l := range p.table.links {
		var old, current value.Key
		if before != nil {
			old, _ = l.key(before)
		}
		if now != nil {
			current, _ = l.key(now)
		}
		if l.isKey() && now != nil {
			p.router.now.cache(l, current, has)
		}
		if p.table.plan.Reload {
			continue
		}
		if !p.differ(had, has) && old == current {
			continue
		}
		p.markMoved(l, before)
		if before == nil || old != current {
			p.markMoved(l, now)
		}
	}
}

// markMoved adds a row's values in a link's columns to p.moved. The row may be nil.
func (p *tablePass) markMoved(l *link, row Row) {
	if row == nil {
		return
	}
	key, ok := l.key(row)
	if !ok {
		return
	}
	if p.moved[l] == nil {
		p.moved[l] = &spool.Multimap{}
	}
	p.scratchKey = key.AppendSortable(p.scratchKey[:0])
	p.scratchValues = value.AppendRow(p.scratchValues[:0], l.values(row))
	p.moved[l].Add(p.scratchKey, p.scratchValues)
}

// recordLosses keeps what nodes could do with the chunk's rows and no longer can.
func (p *tablePass) recordLosses(had, has []*access.Audience) error {
	t := p.table
	lose := func(had, has []*access.Audience, rights access.Rights) {
		for i := range had {
			if lost := p.router.sets.combine(had[i], minus, has[i]); lost != nil {
				p.sink.RecordLoss(access.TableSubject(t.plan.ID), p.key(i), lost, rights)
			}
		}
	}
	narrows := func(r rule) bool { return r.Accept != rules.All }
	if !slices.ContainsFunc(t.oldRules, narrows) && !slices.ContainsFunc(t.rules, narrows) {
		lose(had, has, rules.All)
		return nil
	}
	for i := range t.oldRules {
		r := &t.oldRules[i]
		had, err := p.router.then.byRule(t, r, p.before)
		if err != nil {
			return err
		}
		has := make([]*access.Audience, len(had))
		if !t.plan.RulesChanged() {
			has, err = p.router.now.byRule(t, &t.rules[i], p.now)
			if err != nil {
				return err
			}
		}
		lose(had, has, r.Accept)
	}
	return nil
}
