package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// rows applies a cycle's changes, or sets them aside whole, and reports whether it applied them.
func (p *postComms) rows(d *download) (bool, error) {
	if aside, err := p.setAside(d); aside || err != nil {
		return false, err
	}
	return true, p.applyRows(d)
}

func (p *postComms) applyRows(d *download) error {
	c := newComparison(p, d.control.Reloads)
	defer c.close()
	var current txfile.Change
	err := p.changes(d, func(change txfile.Change) error {
		p.applied.Changes++
		if p.applied.Changes%1024 == 0 && p.ctx.Err() != nil {
			return p.ctx.Err()
		}
		current = change
		return p.change(c, change)
	})
	if err == nil {
		err = c.sweep(func(removal txfile.Change) { current = removal })
	}
	if err == nil {
		current, err = p.tables.settle()
	}
	var refused *engine.Refusal
	if errors.As(err, &refused) && !p.state.Adopt {
		p.lessons.refused[d.Position.Number] = &refusal{current, refused.Detail}
		return errAgain
	}
	if t := p.schema.Table(current.Table); err != nil && t != nil && !errors.Is(err, errAgain) {
		return fmt.Errorf("apply cycle %d to %s %s: %w", d.Position.Number, t.Name, value.ShowKey(current.Key), err)
	} else if err != nil {
		return err
	}
	maps.DeleteFunc(p.unlogged, func(row schema.Row, _ bool) bool { return c.replaces(row) })
	return steps.Run(p.followRekeyed, c.report, func() error { return p.madeUp(&d.control) })
}

func (p *postComms) change(c *comparison, change txfile.Change) error {
	t, err := p.tables.table(change.Table)
	if err != nil {
		return err
	}
	if t == nil || len(change.Key) != len(t.Key) {
		return fmt.Errorf("%w: the hub has sent rows of a table that the node lacks; ask for `satchel node refresh`", ErrSchema)
	}
	if change.Op == txfile.Update || change.Op == txfile.Delete {
		if err := p.salvageSent(t, change); err != nil {
			return err
		}
	}
	switch change.Op {
	case txfile.Update:
		return p.tables.update(t, change)
	case txfile.Delete:
		return p.removeAsSpelled(t, change.Key, protocol.RemovalOf(change))
	}
	if r := c.reloadOf(t, change.Key); r != nil {
		return c.take(t, r, change)
	} else if p.state.Lapsed { // an unlogged insert may have taken the key
		return c.take(t, &reload{compare: protocol.Repair, salvage: true}, change)
	}
	return p.put(t, change)
}

// removeAsSpelled is remove for a Delete. Under an application's collation, a key that
// is spelled anew comes as an insert and a removal, in either order, and both find the same row.
func (p *postComms) removeAsSpelled(t *table, key []any, why protocol.Removal) error {
	if slices.ContainsFunc(t.Key, func(c int) bool { return t.Columns[c].Kind().Foreign() }) {
		if found, err := p.tables.read(t, key, nil); err != nil || found != nil && t.Row(found) != t.Row(key) {
			return err
		}
	}
	return p.remove(t, key, why)
}

// checkDigests tells the hub in which buckets the node's rows differ from its own.
func (p *postComms) checkDigests(theirs map[txfile.TableID]protocol.Digests) error {
	if theirs == nil {
		return nil
	}
	differing := []protocol.Reload{}
	for _, sent := range p.schema.Tables {
		t, err := p.tables.table(sent.ID)
		if err != nil {
			return err
		}
		var digester protocol.Digester
		err = p.tables.scan(t, true, func(row []any) error {
			digester.Add(t.Identify(t.Key, row), row)
			return nil
		})
		if err != nil {
			return err
		}
		if digests := theirs[t.ID]; digests.Buckets() > 0 {
			if buckets := digests.Differing(digester.Digests(digests.Buckets())); len(buckets) > 0 {
				differing = append(differing, protocol.Reload{Table: t.ID, Of: digests.Buckets(), Buckets: buckets})
			}
		}
	}
	p.state.Lapsed, p.state.Surveyed, p.applied.Urgent = p.state.Lapsed && len(differing) > 0, true, true
	return p.report(protocol.Report{Differs: &differing})
}

// scan gives the key of each row of a table, and with fields, all else that travels.
func (w *writer) scan(t *table, fields bool, each engine.Each) error {
	s := engine.Selection{Table: t.Table, Columns: append([]int{}, t.Key...)}
	if fields {
		s.Columns = append(s.Columns, places(t.Table, t.fields)...)
	}
	return w.node.db.Select(s, each)
}
