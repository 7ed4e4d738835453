package node

import (
	"errors"
	"fmt"
	"maps"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// errUnknownTable says that a cycle does not fit the node's schema.
var errUnknownTable = errors.New("the hub has sent rows of a table that the node lacks; ask for `satchel node refresh`")

// changesPerCancelCheck is how many changes are applied between two checks of the context.
const changesPerCancelCheck = 1024

// applyRowsOrSetAside applies a cycle's changes, or sets them aside whole. Among them are the rows of the
// node's transactions that the hub has applied, which get back what the node had attached to them.
func (p *postComms) applyRowsOrSetAside(d *download) error {
	decided, err := p.saved.expectDecided()
	if err != nil {
		return err
	}
	aside, err := p.setAside(d)
	if err != nil {
		return err
	}
	if aside {
		return nil
	}
	if err := p.applyRows(d); err != nil {
		return err
	}
	return p.saved.closeDecided(decided)
}

// applyRows writes a cycle's changes, and queues what the hub is to learn from them.
func (p *postComms) applyRows(d *download) error {
	c := newComparison(p, &d.control)
	defer c.close()
	c.remainder = p.remainderOf(d)
	if failed, err := p.writeChanges(d, c); err != nil {
		return p.cycleError(d, failed, err)
	}
	maps.DeleteFunc(p.unlogged, func(row schema.Row, _ bool) bool { return c.replaces(row) })
	if err := p.followRekeyed(); err != nil {
		return err
	}
	if err := c.queueFindings(); err != nil {
		return err
	}
	return p.endRefusal(&d.control)
}

// writeChanges makes the tables as a cycle leaves them. With an error, it returns the change that failed.
func (p *postComms) writeChanges(d *download, c *comparison) (current txfile.Change, err error) {
	err = p.eachChange(d, c.remainder, func(change txfile.Change) error {
		p.applied.Changes++
		if p.applied.Changes%changesPerCancelCheck == 0 && p.ctx.Err() != nil {
			return p.ctx.Err()
		}
		current = change
		return p.applyChange(c, change)
	})
	if err != nil {
		return current, err
	}
	if err := c.removeUnsentRows(func(removal txfile.Change) { current = removal }); err != nil {
		return current, err
	}
	return p.writer.insertWaiting()
}

// eachChange gives the changes of a download, or only those of its remainder if it has one.
func (p *postComms) eachChange(d *download, r *remainder, each func(txfile.Change) error) error {
	if r == nil {
		return p.node.inbox.eachChange(d, each)
	}
	p.applied.Changes += r.settled
	return txfile.Each(r.changes.Read, each)
}

// cycleError says which row an error concerns. If the node's schema has refused the change, or the
// node cannot use its patch, post-comms starts again, and sets the cycle aside.
func (p *postComms) cycleError(d *download, failed txfile.Change, err error) error {
	var refused *engine.Refusal
	if errors.As(err, &refused) && !p.node.state.Adopt {
		p.exclusions.refusedCycles[d.cycle()] = &refusal{change: failed, detail: refused.Detail}
		return errRestart
	}
	if errors.Is(err, delta.ErrNoBase) {
		row := txfile.Change{Op: failed.Op, Table: failed.Table, Key: failed.Key}
		p.exclusions.refusedCycles[d.cycle()] = &refusal{change: row, detail: err.Error(), lacksBase: true}
		return errRestart
	}
	t := p.node.schema.Table(failed.Table)
	if t == nil || errors.Is(err, errRestart) {
		return err
	}
	return fmt.Errorf("apply cycle %d to %s %s: %w", d.cycle(), t.Name, value.ShowKey(failed.Key), err)
}

// applyChange applies one change of the hub's.
func (p *postComms) applyChange(c *comparison, change txfile.Change) error {
	t, err := p.writer.table(change.Table)
	if err != nil {
		return err
	}
	if t == nil || len(change.Key) != len(t.Key) {
		return fmt.Errorf("%w: %w", ErrSchema, errUnknownTable)
	}
	p.net.noteSent(t, change)
	if change.Patched {
		change, err = p.expand(c, t, change)
		if err != nil {
			return err
		}
	}
	if change.Op == txfile.Update || change.Op == txfile.Delete {
		if err := p.salvageSent(t, change); err != nil {
			return err
		}
	}
	switch change.Op {
	case txfile.Update:
		return p.writer.update(t, change)
	case txfile.Delete:
		return p.removeAsSpelled(t, change.Key, protocol.RemovalOf(change))
	}
	if r := c.reloadOf(t, change.Key); r != nil {
		return c.applyRow(t, r, change)
	}
	if p.node.state.Lapsed { // an unlogged insert may have taken the key
		return c.applyRow(t, &reload{compare: protocol.Repair, salvage: true}, change)
	}
	return p.put(t, change)
}

// removeAsSpelled is remove for a Delete. Under an application's collation, a key that
// is spelled anew comes as an insert and a removal, in either order, and both find the same row.
func (p *postComms) removeAsSpelled(t *localTable, key []any, why protocol.Removal) error {
	if hasCustomKey(t.Table) {
		found, err := p.writer.read(t, key, nil)
		if err != nil {
			return err
		}
		if found != nil && t.Row(found) != t.Row(key) {
			return nil // the row has its new spelling already
		}
	}
	return p.remove(t, key, why)
}
