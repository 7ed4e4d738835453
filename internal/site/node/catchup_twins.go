package node

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A migration may write rows as well, at each site that runs it. The hub's run is the one that
// counts. A cycle that brings a schema has only what the hub itself wrote since the cycle before,
// so a change of the node's that such a cycle makes too, its twin, is taken for the migration's.
// A refresh that brings one has everybody's work too, so there a twin must be beyond doubt.

// release has what the cycles that bring a schema wrote, as far as the node's work is concerned.
type release struct {
	// base is the node's cycle before them, and schema the last that they bring.
	base   uint64
	schema *schema.Node
	links  []schema.Link
	// migrated is set if a journal shows a migration. Else equal numbers and generated rows may be chance.
	migrated bool
	// mixed is set if one of them is a refresh.
	mixed bool
	// values has what they wrote, and earlier what other cycles did before.
	values, earlier map[cell]any
	// inserted has the new rows, and byContent indexes them by table and columns.
	inserted  map[txfile.TableID][]txfile.Change
	byContent map[string]map[value.Key][]txfile.Change
	// gone has the rows that they deleted, and unsent those that they left out of a table that came anew.
	gone, unsent map[schema.Row]bool
	// seen has the rows that are no news to the node.
	seen map[schema.Row]bool
	// twinned has the columns in which an update had a twin, and unlike the cells in which the
	// release has another value than the node's first update, or may have its value by chance.
	twinned map[column]bool
	unlike  map[cell]bool
	// newKeys has the keys at the hub of rows that the node inserted under others.
	newKeys map[schema.Row]any
}

// concern is what a release is read for.
type concern struct {
	rows map[schema.Row]bool
	// deletes has the key of each deleted row.
	deletes map[schema.Row][]any
	inserts map[txfile.TableID]bool
	columns map[column]bool
}

func (c *catchUp) concern(s *schema.Node) concern {
	all := concern{map[schema.Row]bool{}, map[schema.Row][]any{}, map[txfile.TableID]bool{}, map[column]bool{}}
	for _, tx := range c.held {
		for _, change := range tx.changes {
			switch t := s.Table(change.Table); {
			case t == nil:
			case change.Op == txfile.Insert:
				all.inserts[t.ID] = true
			case change.Op == txfile.Delete:
				all.deletes[t.Row(change.Key)] = change.Key
			default:
				all.rows[t.Row(change.Key)] = true
			}
		}
	}
	for _, e := range c.match.Early() {
		all.inserts[e.Table.ID] = all.inserts[e.Table.ID] || e.Whole
		for _, id := range e.Columns {
			all.columns[column{e.Table.ID, id}] = !e.Whole
		}
	}
	return all
}

// readRelease must come before the cycles change the checksums.
func (c *catchUp) readRelease(chain []*download, migrated bool) (*release, error) {
	later := schemasIn(chain)
	r := &release{
		base: c.state.Cycle.Number, schema: later[len(later)-1], migrated: migrated,
		values: map[cell]any{}, earlier: map[cell]any{}, gone: map[schema.Row]bool{}, seen: map[schema.Row]bool{},
		inserted: map[txfile.TableID][]txfile.Change{}, byContent: map[string]map[value.Key][]txfile.Change{},
		unsent: map[schema.Row]bool{}, newKeys: map[schema.Row]any{},
		twinned: map[column]bool{}, unlike: map[cell]bool{},
	}
	r.links = schema.Links(r.schema.Tables)
	reader := &releaseReader{r, c.concern(r.schema), c.schema, c.db.ScratchChecksums()}
	if err := c.eachPacked(r.schema, func(row schema.Row) { r.seen[row] = true }); err != nil {
		return nil, err
	}
	version := c.schema.Version
	for _, d := range chain {
		read := reader.noteEarlier
		if s := d.control.Schema; s != nil && s.Version != version {
			version = s.Version
			r.mixed = r.mixed || d.control.Refresh
			if err := reader.noteReloads(&d.control); err != nil {
				return nil, err
			}
			read = reader.note
		}
		err := c.changes(d, func(change txfile.Change) error {
			if t := r.schema.Table(change.Table); t != nil {
				return read(t, change)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// eachPacked gives the rows that pending work which is already in files has written.
func (c *catchUp) eachPacked(s *schema.Node, each func(schema.Row)) error {
	pending, err := c.pending()
	for _, tx := range pending {
		if err != nil || tx.Number > c.state.Packed {
			break
		}
		err = c.db.IntactChanges(tx, func(change txfile.Change) error {
			if t := s.Table(change.Table); t != nil {
				each(t.Row(change.Key))
			}
			return nil
		})
	}
	return err
}

type releaseReader struct {
	*release
	concern
	// before is the node's schema, and sums its checksums.
	before *schema.Node
	sums   store.Checksums
}

func (r *releaseReader) noteEarlier(t *schema.Table, c txfile.Change) error {
	row := t.Row(c.Key)
	if r.inserts[t.ID] || r.deletes[row] != nil {
		r.seen[row] = true
	}
	for i := 0; r.rows[row] && i < len(c.New); i++ {
		if _, released := r.values[cell{row, c.Columns[i]}]; !released {
			r.earlier[cell{row, c.Columns[i]}] = c.New[i]
		}
	}
	return nil
}

// baseSums returns the checksums of a row as of the node's last cycle, or nil if it lacked that row.
func (r *releaseReader) baseSums(table txfile.TableID, key []any) (store.RowSums, error) {
	old := r.before.Table(table)
	if old == nil {
		return nil, nil
	}
	return r.sums.Get(old, key)
}

// noteReloads takes the rows of tables that come anew for unsent, until note meets them.
func (r *releaseReader) noteReloads(control *protocol.Down) error {
	for row, key := range r.deletes {
		whole := func(reload protocol.Reload) bool { return reload.Table == row.Table && reload.Buckets == nil }
		had, err := r.baseSums(row.Table, key)
		if err != nil {
			return err
		}
		r.unsent[row] = had != nil && !r.seen[row] && (control.Refresh || slices.ContainsFunc(control.Reloads, whole))
	}
	return nil
}

func (r *releaseReader) note(t *schema.Table, c txfile.Change) error {
	row := t.Row(c.Key)
	if r.deletes[row] != nil {
		r.gone[row] = c.Op == txfile.Delete && protocol.RemovalOf(c) == protocol.Deleted
		delete(r.unsent, row)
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
		_, known := r.values[at]
		if !known && r.columns[column{t.ID, id}] || r.rows[row] && r.changes(at, had, c.New[i]) {
			r.values[at] = c.New[i]
		}
	}
	if c.Op != txfile.Update && r.inserts[t.ID] && !r.seen[row] && had == nil {
		r.seen[row] = true
		c.Key, c.New = slices.Clone(c.Key), slices.Clone(c.New)
		r.inserted[t.ID] = append(r.inserted[t.ID], c)
	}
	return nil
}

// changes reports whether the hub had another value before. A table that comes anew has all its values.
func (r *releaseReader) changes(at cell, had store.RowSums, v any) bool {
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

// dropTwins takes from the held work all that has a twin. A row that is unsent may only have left
// the subset, so its delete still goes to the hub, apart from the application's work.
func (c *catchUp) dropTwins() error {
	var apart []txfile.Change
	for _, tx := range c.held {
		var kept []txfile.Change
		for _, change := range tx.changes {
			if c.release.concernsUnsent(change) {
				if change.Op == txfile.Delete {
					apart = append(apart, change)
				}
			} else if rest, left := c.release.lessTwin(change); left {
				kept = append(kept, rest)
			}
		}
		tx.changes = kept
	}
	for _, tx := range c.held {
		c.release.doubtSums(tx.changes)
	}
	if apart == nil {
		return nil
	}
	report := protocol.Report{Unlogged: &protocol.Unlogged{Migrated: true}}
	return c.holdAnother(append([]txfile.Change{report.Change()}, apart...))
}

// concernsUnsent reports whether a change deletes an unsent row, or updates it before that.
func (r *release) concernsUnsent(c txfile.Change) bool {
	t := r.schema.Table(c.Table)
	if t == nil || c.Op == txfile.Insert || !r.migrated || !r.unsent[t.Row(c.Key)] {
		return false
	}
	if c.Op == txfile.Delete {
		delete(r.unsent, t.Row(c.Key))
	}
	return true
}

// lessTwin returns what is left of a change without its twin, if anything is. No twin counts twice.
func (r *release) lessTwin(c txfile.Change) (rest txfile.Change, left bool) {
	t := r.schema.Table(c.Table)
	if t == nil {
		return c, true
	}
	now := r.withNewKeys(r.schema.InForms(c))
	row := t.Row(now.Key)
	switch c.Op {
	case txfile.Insert:
		return c, !r.takeTwinRow(t, c.Key, now)
	case txfile.Delete:
		gone := r.gone[row]
		delete(r.gone, row)
		return c, !gone
	}
	if r.gone[row] { // both sites went on to delete it
		return c, false
	}
	rest = withoutColumns(c, func(i int) bool { return r.takeTwinValue(cell{row, c.Columns[i]}, now.New[i]) })
	return rest, len(rest.Columns) > 0
}

func (r *release) takeTwinValue(at cell, v any) bool {
	theirs, written := r.values[at]
	delete(r.values, at)
	if !written || !r.migrated && isNumber(v) {
		return false
	}
	if !value.Same(theirs, v) {
		r.unlike[at] = true
		return false
	}
	r.twinned[column{at.row.Table, at.column}] = true
	if r.mixed && isNumber(v) { // two sales from one stock leave equal numbers too
		r.unlike[at] = true
		return false
	}
	return true
}

// doubtSums keeps the hub from adding, to a sum that its own migration has rewritten, what may be
// the node's run of the same. Without its old value, such an update is left to a person.
func (r *release) doubtSums(changes []txfile.Change) {
	for _, c := range changes {
		t := r.schema.Table(c.Table)
		if t == nil || c.Op != txfile.Update {
			continue
		}
		for i, id := range c.Columns {
			if !r.unlike[cell{t.Row(c.Key), id}] || !r.twinned[column{t.ID, id}] {
				continue
			}
			if sum := &t.Columns[t.ColumnByID(id)]; sum.Merge == merge.Add {
				c.Old[i] = protocol.Unknown(protocol.Checksum(sum, c.Old[i]))
			}
		}
	}
}

func isNumber(v any) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return false
}

// takeTwinRow looks for a new row of the hub's with the values of an insert. Its key may be
// another, if the database chose that.
func (r *release) takeTwinRow(t *schema.Table, key []any, insert txfile.Change) bool {
	columns := places(t, insert.Columns)
	if slices.Contains(columns, -1) {
		return false
	}
	anyKey := r.migrated && len(t.Key) == 1 && (t.Generator || insert.KeyChosen) && len(columns) > 0
	if !anyKey || r.mixed && !isUnique(t, insert) {
		columns = slices.Concat(t.Key, columns)
	}
	content := func(c txfile.Change) value.Key {
		values, _ := t.After(c, columns)
		return t.Identify(columns, values)
	}
	name := fmt.Sprint(t.ID, columns)
	if r.byContent[name] == nil {
		r.byContent[name] = map[value.Key][]txfile.Change{}
		for _, theirs := range r.inserted[t.ID] {
			r.byContent[name][content(theirs)] = append(r.byContent[name][content(theirs)], theirs)
		}
	}
	twins := r.byContent[name][content(insert)]
	if len(twins) == 0 {
		return false
	}
	r.byContent[name][content(insert)] = twins[1:]
	if len(key) == 1 {
		r.newKeys[t.Row(key)] = twins[0].Key[0]
	}
	return true
}

// isUnique reports whether an index keeps any other row from having the values of an insert.
func isUnique(t *schema.Table, insert txfile.Change) bool {
	unset := func(term schema.Term) bool {
		column := t.Column(term.Column)
		if column < 0 || slices.Contains(t.Key, column) {
			return true
		}
		values, written := t.After(insert, []int{column})
		return !written || values[0] == nil
	}
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		return index.Unique && index.Where == "" && !slices.ContainsFunc(index.Terms, unset)
	})
}

// withNewKeys returns a change with the newKeys of its row, and of those that it refers to.
func (r *release) withNewKeys(c txfile.Change) txfile.Change {
	t := r.schema.Table(c.Table)
	if t == nil || len(r.newKeys) == 0 {
		return c
	}
	c.Key, c.Old, c.New = slices.Clone(c.Key), slices.Clone(c.Old), slices.Clone(c.New)
	replace := func(parent *schema.Table, column int) {
		at := slices.Index(c.Columns, t.Columns[column].ID)
		r.replaceKey(parent, c.Key, slices.Index(t.Key, column))
		r.replaceKey(parent, c.Old, at)
		r.replaceKey(parent, c.New, at)
	}
	if len(t.Key) == 1 {
		replace(t, t.Key[0])
	}
	for _, l := range r.links {
		if l.Child == t && l.ToKey && len(l.Columns) == 1 {
			replace(l.Parent, l.Columns[0])
		}
	}
	return c
}

func (r *release) replaceKey(of *schema.Table, values []any, at int) {
	if at < 0 || at >= len(values) {
		return
	}
	if key, replaced := r.newKeys[of.Row(values[at:at+1])]; replaced {
		values[at] = key
	}
}
