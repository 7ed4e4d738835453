package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// catchUp is the part of a post-comms that brings changes of schema which the node's own
// migration has made already. It takes those changes back, so that the cycles apply as usual.
// Before the pending work is redone, it gives that the values of early columns and tables, and
// takes from it what the migration wrote at the hub too.
type catchUp struct {
	*postComms
	match store.SchemaMatch
	// held has the transactions that are in no file yet, oldest first.
	held    []*heldTx
	release *release
	// emptied has the foreign keys whose ON DELETE a rebuild may have set off, parents first.
	emptied []schema.Link
}

// heldTx is a pending transaction that may still be edited.
type heldTx struct {
	number  uint64
	changes []txfile.Change
}

// schemasIn returns those that a chain brings. After a restore, they may not follow the node's by ids.
func schemasIn(chain []*download) (later []*schema.Node) {
	for _, d := range chain {
		if d.control.ByNames {
			return nil
		}
		if d.control.Schema != nil {
			later = append(later, d.control.Schema)
		}
	}
	return later
}

// lookAhead is look for a post-comms. It returns nil unless the node has to catch up.
func (p *postComms) lookAhead(chain []*download) (*catchUp, error) {
	later := schemasIn(chain)
	if len(later) == 0 || p.schema.Version == 0 {
		return nil, p.look()
	}
	if err := p.checkJournals(later...); err != nil {
		return nil, err
	}
	awaited, err := p.awaited()
	if err != nil {
		return nil, err
	}
	match, err := p.db.MatchSchemas(p.schema, later, len(awaited) > 0)
	if err != nil {
		return nil, err
	}
	if !match.Any() {
		return nil, p.look()
	}
	c := &catchUp{postComms: p, match: match}
	p.applied.CaughtUp, p.applied.Urgent = true, true
	cut := func() error { return p.db.Cut(p.schema, p.state.Cycle.Number) }
	read := func() (err error) {
		c.release, err = c.readRelease(chain, len(awaited) > 0)
		return err
	}
	return c, steps.Run(match.Realign, cut, c.gather, c.readHeld, c.findEmptied, read)
}

// gather makes one transaction of what has been written since the node last looked, if any of
// that went unlogged. There is no telling to which logged one such a write belongs.
func (c *catchUp) gather() error {
	verified, err := c.db.Verified()
	if err != nil {
		return err
	}
	s := c.newSearch()
	s.migrated, s.dropped = true, c.match.Dropped
	defer s.found.Close()
	if verified.Checksums {
		err = s.run(verified.Request)
	} else {
		err = c.askComparison()
	}
	hasRows := func(e *store.Early) bool { return len(e.Rows) > 0 }
	if err != nil || s.count() == 0 && !slices.ContainsFunc(c.match.Early(), hasRows) {
		return err
	}
	logged, err := s.liveAfter(max(verified.Tx, c.state.Packed))
	if err != nil {
		return err
	}
	return s.keep(logged)
}

func (c *catchUp) readHeld() error {
	txs, err := c.db.Txs(c.state.Packed)
	if err != nil {
		return err
	}
	for _, tx := range txs {
		if tx.State == store.TxReport {
			continue
		}
		held := &heldTx{number: tx.Number}
		err := c.db.Changes(tx, false, func(change txfile.Change) error {
			held.changes = append(held.changes, change)
			return nil
		})
		if err == nil {
			c.held = append(c.held, held)
		} else if !errors.Is(err, store.ErrLogDamaged) {
			return err
		}
	}
	return nil
}

// finish comes between the cycles and the redoing of pending work. c may be nil.
func (c *catchUp) finish() error {
	if c == nil {
		return nil
	}
	if err := c.tighten(); err != nil {
		return err
	}
	for _, tx := range c.held {
		tx.changes = c.withoutDropped(tx.changes)
	}
	early, err := c.placeEarly()
	if err != nil {
		return err
	}
	if err := c.hold(early); err != nil {
		return err
	}
	c.fillRequired()
	work := c.held // dropTwins may hold more
	setAside := func() error { return c.setAsideEmptying(work) }
	return steps.Run(c.dropTwins, setAside, c.rekeyEarlyRows, c.followGeneric, c.store)
}

func (c *catchUp) tighten() error {
	if err := c.tables.unfence(); err != nil {
		return err
	}
	misfits, lost, err := c.match.RestoreConstraints(c.schema)
	if err != nil {
		return err
	}
	c.warnings = append(c.warnings, lost...)
	c.state.Altered = nil // the application has run its migration
	if misfits {
		c.tables.missed = true
		if err := c.db.Checksums().Rebuild(c.schema); err != nil {
			return err
		}
	}
	return c.tables.open()
}

// withoutDropped returns changes less what they wrote to the tables and columns that the node's
// own migration then dropped.
func (c *catchUp) withoutDropped(changes []txfile.Change) (kept []txfile.Change) {
	for _, change := range changes {
		if c.match.DroppedTable(change.Table) {
			continue
		}
		if c.schema.Table(change.Table) != nil {
			dropped := func(i int) bool { return c.match.Dropped(change.Table, change.Columns[i]) }
			change = withoutColumns(change, dropped)
		}
		if change.Op != txfile.Update || len(change.Columns) > 0 {
			kept = append(kept, change)
		}
	}
	return kept
}

// withoutColumns returns a change less some of its columns, which leave is asked about by their places.
func withoutColumns(c txfile.Change, leave func(i int) bool) txfile.Change {
	kept := c
	kept.Columns, kept.Old, kept.New = nil, nil, nil
	for i, id := range c.Columns {
		if leave(i) {
			continue
		}
		kept.Columns = append(kept.Columns, id)
		if c.Old != nil {
			kept.Old = append(kept.Old, c.Old[i])
		}
		if c.New != nil {
			kept.New = append(kept.New, c.New[i])
		}
	}
	return kept
}

// hold adds changes to the last transaction if that is the one that gather made, and else to a new one.
func (c *catchUp) hold(changes []txfile.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if last := len(c.held) - 1; last >= 0 && slices.ContainsFunc(c.held[last].changes, isMigrated) {
		c.held[last].changes = append(c.held[last].changes, changes...)
		return nil
	}
	return c.holdAnother(changes)
}

func (c *catchUp) holdAnother(changes []txfile.Change) error {
	number, err := c.db.AppendOne(c.schema, c.release.base, changes[0])
	c.held = append(c.held, &heldTx{number, changes})
	return err
}

// isMigrated reports whether a change is the report that starts the work after a migration.
func isMigrated(c txfile.Change) bool {
	if c.Op != txfile.Report {
		return false
	}
	report, err := protocol.ReadReport(c)
	return err == nil && report.Migrated()
}

// store saves the edits, with the keys that rows have at the hub.
func (c *catchUp) store() error {
	for _, tx := range c.held {
		for i, change := range tx.changes {
			tx.changes[i] = c.release.withNewKeys(change)
		}
		if err := c.db.RewriteTx(tx.number, tx.changes); err != nil {
			return err
		}
	}
	return nil
}
