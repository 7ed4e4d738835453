package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// hubMigration has what the cycles that bring a schema wrote, as far as the node's work is concerned.
type hubMigration struct {
	// base is the node's cycle before those cycles.
	base txfile.Cycle
	// schema is the last schema that they bring, and links are its foreign keys.
	schema *schema.NodeSchema
	links  []schema.Link
	// journaled is set if a journal shows a migration. Otherwise equal numbers and generated rows may be chance.
	journaled bool
	// hasRefresh is set if one of the cycles is a refresh.
	hasRefresh bool
	// values has the values that the cycles wrote.
	values map[cell]any
	// inserted has the new rows, and byContent indexes them by table and columns.
	inserted  map[txfile.TableID][]txfile.Change
	byContent map[string]map[value.Key][]txfile.Change
	// gone has the rows that the cycles deleted.
	gone map[schema.Row]bool
	// unsent has the rows that the cycles left out of a table that came anew.
	unsent map[schema.Row]bool

	// duplicated has the columns in which an update of the node's was a duplicate.
	duplicated map[tableColumn]bool
	// doubtful has the cells in which the hub wrote another value than the node's first update, or may
	// have written the same value by chance.
	doubtful map[cell]bool
	// newKeys has the keys at the hub of rows that the node inserted under other keys.
	newKeys map[schema.Row]any
}

// workScope is what the unpacked work touches, and so what the hub's cycles are read for.
type workScope struct {
	// updated has the updated rows, and deleted the key of each deleted row.
	updated map[schema.Row]bool
	deleted map[schema.Row][]any
	// inserts has the tables with inserts, and the early tables.
	inserts map[txfile.TableID]bool
	// early has the early columns of other tables.
	early map[tableColumn]bool
}

func (c *catchUp) workScope(s *schema.NodeSchema) workScope {
	scope := workScope{
		updated: map[schema.Row]bool{},
		deleted: map[schema.Row][]any{},
		inserts: map[txfile.TableID]bool{},
		early:   map[tableColumn]bool{},
	}
	for _, tx := range c.unpacked {
		for _, change := range tx.changes {
			switch t := s.Table(change.Table); {
			case t == nil:
			case change.Op == txfile.Insert:
				scope.inserts[t.ID] = true
			case change.Op == txfile.Delete:
				scope.deleted[t.Row(change.Key)] = change.Key
			default:
				scope.updated[t.Row(change.Key)] = true
			}
		}
	}
	for _, e := range c.match.Early() {
		if e.Whole {
			scope.inserts[e.Table.ID] = true
		}
		for _, id := range e.Columns {
			scope.early[tableColumn{e.Table.ID, id}] = !e.Whole
		}
	}
	return scope
}

// readHubMigration sets c.hub. It must come before the cycles change the checksums.
func (c *catchUp) readHubMigration(chain []*download, journaled bool) error {
	later := schemasIn(chain)
	last := later[len(later)-1]
	c.hub = &hubMigration{
		base:       c.node.state.cycle(),
		schema:     last,
		links:      schema.Links(last.Tables),
		journaled:  journaled,
		values:     map[cell]any{},
		inserted:   map[txfile.TableID][]txfile.Change{},
		byContent:  map[string]map[value.Key][]txfile.Change{},
		gone:       map[schema.Row]bool{},
		unsent:     map[schema.Row]bool{},
		duplicated: map[tableColumn]bool{},
		doubtful:   map[cell]bool{},
		newKeys:    map[schema.Row]any{},
	}
	r := &hubMigrationReader{
		hub:     c.hub,
		work:    c.workScope(last),
		before:  c.node.schema,
		sums:    c.db.ScratchChecksums(),
		version: c.node.schema.Version,
		earlier: map[cell]any{},
		seen:    map[schema.Row]bool{},
	}
	if err := c.eachPacked(last, func(row schema.Row) { r.seen[row] = true }); err != nil {
		return err
	}
	for _, d := range chain {
		if err := r.read(c.node.inbox, d); err != nil {
			return err
		}
	}
	return nil
}

// eachPacked gives the rows that pending work which is already in files has written.
func (c *catchUp) eachPacked(s *schema.NodeSchema, each func(schema.Row)) error {
	pending, err := c.node.pendingTxs()
	if err != nil {
		return err
	}
	for _, tx := range pending {
		if tx.Number > c.node.state.Packed {
			break
		}
		err := c.db.IntactChanges(tx, func(change txfile.Change) error {
			if t := s.Table(change.Table); t != nil {
				each(t.Row(change.Key))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hubMigrationReader fills a hubMigration from the downloads of a chain.
type hubMigrationReader struct {
	hub  *hubMigration
	work workScope
	// before is the node's schema, and sums are the node's checksums.
	before *schema.NodeSchema
	sums   store.Checksums
	// version is the schema's version as of the last download that was read.
	version uint32
	// earlier has the values that cycles without a new schema wrote.
	earlier map[cell]any
	// seen has the rows that are not new to the node.
	seen map[schema.Row]bool
}

func (r *hubMigrationReader) read(in inbox, d *download) error {
	note := r.noteEarlier
	if s := d.control.Schema; s != nil && s.Version != r.version {
		r.version = s.Version
		if d.control.Refresh {
			r.hub.hasRefresh = true
		}
		if err := r.noteReloads(&d.control); err != nil {
			return err
		}
		note = r.noteMigrated
	}
	return in.eachChange(d, func(change txfile.Change) error {
		if t := r.hub.schema.Table(change.Table); t != nil {
			return note(t, change)
		}
		return nil
	})
}

// noteEarlier takes a change of a cycle that brings no new schema.
func (r *hubMigrationReader) noteEarlier(t *schema.Table, c txfile.Change) error {
	row := t.Row(c.Key)
	if r.work.inserts[t.ID] || r.work.deleted[row] != nil {
		r.seen[row] = true
	}
	if !r.work.updated[row] {
		return nil
	}
	for i, v := range c.New {
		at := cell{row, c.Columns[i]}
		if _, migrated := r.hub.values[at]; !migrated {
			r.earlier[at] = v
		}
	}
	return nil
}

// noteReloads counts as unsent the deleted rows of tables that come anew, until noteMigrated meets them.
func (r *hubMigrationReader) noteReloads(control *protocol.Down) error {
	for row, key := range r.work.deleted {
		had, err := r.baseSums(row.Table, key)
		if err != nil {
			return err
		}
		reloadsTable := func(reload protocol.Reload) bool { return reload.Table == row.Table && reload.Buckets == nil }
		comesAnew := control.Refresh || slices.ContainsFunc(control.Reloads, reloadsTable)
		r.hub.unsent[row] = had != nil && !r.seen[row] && comesAnew
	}
	return nil
}

// noteMigrated takes a change of a cycle that brings a new schema.
func (r *hubMigrationReader) noteMigrated(t *schema.Table, c txfile.Change) error {
	row := t.Row(c.Key)
	if r.work.deleted[row] != nil {
		r.hub.gone[row] = c.Op == txfile.Delete && protocol.RemovalOf(c) == protocol.Deleted
		delete(r.hub.unsent, row)
	}
	if c.Op == txfile.Delete {
		return nil
	}
	had, err := r.baseSums(t.ID, c.Key)
	if err != nil {
		return err
	}
	for i, id := range c.Columns {
		at := cell{row, id}
		_, known := r.hub.values[at]
		isFirstEarlyValue := !known && r.work.early[tableColumn{t.ID, id}]
		if isFirstEarlyValue || r.work.updated[row] && r.isNewValue(at, had, c.New[i]) {
			r.hub.values[at] = c.New[i]
		}
	}
	if c.Op != txfile.Update && r.work.inserts[t.ID] && !r.seen[row] && had == nil {
		r.seen[row] = true
		c.Key = slices.Clone(c.Key)
		c.New = slices.Clone(c.New)
		r.hub.inserted[t.ID] = append(r.hub.inserted[t.ID], c)
	}
	return nil
}

// baseSums returns the checksums of a row as of the node's last cycle, or nil if the node lacked that row.
func (r *hubMigrationReader) baseSums(table txfile.TableID, key []any) (store.RowSums, error) {
	old := r.before.Table(table)
	if old == nil {
		return nil, nil
	}
	return r.sums.Get(old, key)
}

// isNewValue reports whether the hub had another value in a cell before. A table that comes anew
// brings all its values, changed or not.
func (r *hubMigrationReader) isNewValue(at cell, had store.RowSums, v any) bool {
	if before, written := r.earlier[at]; written {
		return !value.Same(before, v)
	}
	old := r.before.Table(at.row.Table)
	if had == nil || old.ColumnByID(at.column) < 0 {
		return false
	}
	place := r.sums.Place(old, at.column, 0)
	return place >= 0 && had.At(place) != protocol.Checksum(&old.Columns[old.ColumnByID(at.column)], v)
}
