package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// catchUp is the part of a post-comms that brings changes of schema which the node's own
// migration has made already. It takes those changes back, so that the cycles apply as usual.
// Before the pending work is redone, it gives that work the values of early columns and tables, and
// takes from it what the migration wrote at the hub too. See store.SchemaMatch for "early".
type catchUp struct {
	node  *Node
	db    store.DB
	post  *postComms
	match store.SchemaMatch
	// unpacked has the transactions that are in no file yet, oldest first.
	unpacked []*unpackedTx
	// hub has what the hub's run of the migration wrote.
	hub *hubMigration
	// emptied has the foreign keys whose ON DELETE a rebuild may have set off, parents first.
	emptied []schema.Link
}

// unpackedTx is a pending transaction that is in no file, and so may still be edited.
type unpackedTx struct {
	number  txfile.TxNumber
	changes []txfile.Change
}

// schemasIn returns the schemas that a chain brings. It returns none after a restore of the hub,
// since their ids may then not follow the node's.
func schemasIn(chain []*download) (later []*schema.NodeSchema) {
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

// matchMigration returns the changes of schema in a chain that the node's own migration has made already,
// or nil if there are none. journaled is set if a journal or the user_version shows that migration.
func (p *postComms) matchMigration(chain []*download) (match store.SchemaMatch, journaled bool, err error) {
	n := p.node
	later := schemasIn(chain)
	if len(later) == 0 || n.schema.Version == 0 {
		return nil, false, nil
	}
	if err := n.migrations.checkNotAhead(later...); err != nil {
		return nil, false, err
	}
	awaited, err := n.migrations.awaited()
	if err != nil {
		return nil, false, err
	}
	journaled = len(awaited) > 0
	match, err = p.db.MatchSchemas(n.schema, later, journaled)
	if err != nil {
		return nil, false, err
	}
	if !match.Any() {
		return nil, false, nil
	}
	return match, journaled, nil
}

// startCatchUp takes back the matched changes of schema, cuts the log, and reads all that finish needs.
func startCatchUp(p *postComms, chain []*download, match store.SchemaMatch, journaled bool) (*catchUp, error) {
	c := &catchUp{node: p.node, db: p.db, post: p, match: match}
	p.applied.CaughtUp = true
	p.applied.Urgent = true
	if err := match.Realign(); err != nil {
		return nil, err
	}
	if err := c.db.Cut(c.node.schema, c.node.state.cycle()); err != nil {
		return nil, err
	}
	if err := c.joinUnlogged(); err != nil {
		return nil, err
	}
	if err := c.readUnpacked(); err != nil {
		return nil, err
	}
	if err := c.findEmptied(); err != nil {
		return nil, err
	}
	if err := c.readHubMigration(chain, journaled); err != nil {
		return nil, err
	}
	return c, nil
}

// joinUnlogged makes one transaction of what has been written since capture was last verified, if any of
// that went unlogged. There is no telling to which logged transaction such a write belongs.
func (c *catchUp) joinUnlogged() error {
	verified, err := c.db.Verified()
	if err != nil {
		return err
	}
	s := newUnloggedSearch(c.node)
	defer s.close()
	s.migrated = true
	s.dropped = c.match.Dropped
	if verified.Checksums {
		err = s.run(verified.Request)
	} else {
		err = c.node.requestComparison()
	}
	if err != nil {
		return err
	}
	hasRows := func(e *store.Early) bool { return len(e.Rows) > 0 }
	if s.count() == 0 && !slices.ContainsFunc(c.match.Early(), hasRows) {
		return nil
	}
	logged, err := s.liveAfter(max(verified.Tx, c.node.state.Packed))
	if err != nil {
		return err
	}
	return s.queue(logged)
}

// readUnpacked reads the application's unpacked transactions into memory, but for any that is damaged.
func (c *catchUp) readUnpacked() error {
	txs, err := c.db.Txs(c.node.state.Packed)
	if err != nil {
		return err
	}
	for _, tx := range txs {
		if tx.State == store.TxReport {
			continue
		}
		unpacked := &unpackedTx{number: tx.Number}
		err := c.db.Changes(tx, false, func(change txfile.Change) error {
			unpacked.changes = append(unpacked.changes, change)
			return nil
		})
		if errors.Is(err, store.ErrLogDamaged) {
			continue
		}
		if err != nil {
			return err
		}
		c.unpacked = append(c.unpacked, unpacked)
	}
	return nil
}

// finish edits the unpacked transactions. It comes between the cycles and the redoing of pending work.
func (c *catchUp) finish() error {
	if err := c.restoreConstraints(); err != nil {
		return err
	}
	for _, tx := range c.unpacked {
		tx.changes = c.withoutDropped(tx.changes)
	}
	early, err := c.placeEarly()
	if err != nil {
		return err
	}
	if err := c.addChanges(early); err != nil {
		return err
	}
	c.fillRequired()
	work := c.unpacked // dropDuplicates may add a transaction, which is not the application's
	if err := c.dropDuplicates(); err != nil {
		return err
	}
	if err := c.setAsideEmptying(work); err != nil {
		return err
	}
	if err := c.rekeyEarlyRows(); err != nil {
		return err
	}
	if err := c.followGeneric(); err != nil {
		return err
	}
	return c.save()
}

// restoreConstraints gives the altered tables their full definitions, now that they hold only rows of the new schema.
func (c *catchUp) restoreConstraints() error {
	w := c.post.writer
	if err := w.removeFilter(); err != nil {
		return err
	}
	droppedRows, lost, err := c.match.RestoreConstraints(c.node.schema)
	if err != nil {
		return err
	}
	c.post.warnings = append(c.post.warnings, lost...)
	c.node.state.Altered = nil // the application has run its migration
	if droppedRows {
		w.missed = true
		if err := c.db.Checksums().Rebuild(c.node.schema); err != nil {
			return err
		}
	}
	return w.open()
}

// withoutDropped returns changes less what they wrote to the tables and columns that the node's
// own migration then dropped.
func (c *catchUp) withoutDropped(changes []txfile.Change) (kept []txfile.Change) {
	for _, change := range changes {
		if c.match.DroppedTable(change.Table) {
			continue
		}
		if c.node.schema.Table(change.Table) != nil {
			dropped := func(i int) bool { return c.match.Dropped(change.Table, change.Columns[i]) }
			change = withoutColumns(change, dropped)
		}
		if change.Op != txfile.Update || len(change.Columns) > 0 {
			kept = append(kept, change)
		}
	}
	return kept
}

// addChanges adds changes to the last transaction if joinUnlogged made it, and otherwise to a new one.
func (c *catchUp) addChanges(changes []txfile.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if last := len(c.unpacked) - 1; last >= 0 && slices.ContainsFunc(c.unpacked[last].changes, isMigrated) {
		c.unpacked[last].changes = append(c.unpacked[last].changes, changes...)
		return nil
	}
	return c.addTx(changes)
}

// addTx makes a new transaction. Its first change holds its place until save stores them all.
func (c *catchUp) addTx(changes []txfile.Change) error {
	number, err := c.db.AppendOne(c.node.schema, c.hub.base, changes[0])
	if err != nil {
		return err
	}
	c.unpacked = append(c.unpacked, &unpackedTx{number, changes})
	return nil
}

// save stores the edited transactions, with the keys that their rows have at the hub.
func (c *catchUp) save() error {
	for _, tx := range c.unpacked {
		for i, change := range tx.changes {
			tx.changes[i] = c.hub.withNewKeys(change)
		}
		if err := c.db.RewriteTx(tx.number, tx.changes); err != nil {
			return err
		}
	}
	return nil
}
