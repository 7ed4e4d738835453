package nodedb

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// checksums implements store.Checksums over the table satchel_checksums.
//
// A row's entry is the length of its key, its key, and the checksum of each column in the order
// of Summed. Entries are stored many to a page. Changes stay in memory until Save.
type checksums struct {
	d *DB
	// inMemory is set if nothing is stored before Save.
	inMemory bool
	// first is set if the database has no pages yet.
	first bool

	// pages has the pages in memory, and size is about how many bytes they take.
	pages map[pageID]*page
	size  int
	// tables caches Summed. table and columns are its entry that was last used.
	tables  map[*schema.Table][]int
	table   *schema.Table
	columns []int

	// key is the stored form of the key that pageOf was last given.
	key []byte
	// last is the page that was last used.
	last *page
	// sums is room for the checksums of one row.
	sums store.RowSums
}

// Checksums returns the node's checksums, to be kept up to date.
func (d *DB) Checksums() store.Checksums { return d.newChecksums() }

// ScratchChecksums returns a copy of the node's checksums, whose changes are never stored.
func (d *DB) ScratchChecksums() store.Checksums {
	c := d.newChecksums()
	c.inMemory = true
	return c
}

// FirstChecksums returns the checksums of a new node. Until Save they do not use the
// database, so another goroutine may Add to them.
func (d *DB) FirstChecksums() store.Checksums {
	c := d.newChecksums()
	c.inMemory = true
	c.first = true
	return c
}

func (d *DB) newChecksums() *checksums {
	return &checksums{d: d, pages: map[pageID]*page{}, tables: map[*schema.Table][]int{}}
}

// Summed returns the columns of a sent table that have checksums: its key, and
// then the others that travel.
func (c *checksums) Summed(t *schema.Table) []int {
	if t == c.table {
		return c.columns
	}
	columns, known := c.tables[t]
	if !known {
		columns = slices.DeleteFunc(layoutOf(t).slots, func(column int) bool { return column == rowidSlot })
		c.tables[t] = columns
	}
	c.table = t
	c.columns = columns
	return columns
}

// Place returns where a column is in Summed, or -1. guess is tried first.
func (c *checksums) Place(t *schema.Table, id txfile.ColumnID, guess int) int {
	return placeAmong(t, c.Summed(t), id, guess)
}

// placeAmong returns the index in columns of the column with that id, or -1. guess is tried first.
func placeAmong(t *schema.Table, columns []int, id txfile.ColumnID, guess int) int {
	if guess < len(columns) && t.Columns[columns[guess]].ID == id {
		return guess
	}
	return slices.Index(columns, t.ColumnByID(id))
}

// Apply makes a change to the checksums of a sent table. An Insert must have all
// columns. An Update or a Delete of a row that has none does nothing.
func (c *checksums) Apply(t *schema.Table, change txfile.Change) error {
	if change.Op == txfile.Insert && slices.Contains(change.Key, nil) {
		return c.Add(t, change) // any number of rows may share such a key
	}
	sums, err := c.Take(t, change.Key)
	if err != nil {
		return err
	}
	switch {
	case change.Op == txfile.Insert:
		return c.Add(t, change)
	case change.Op == txfile.Delete || sums == nil:
		return nil
	}
	c.setSums(t, sums, change)
	key, _ := t.After(change, t.Key)
	return c.addEntry(t, key, sums)
}

// Add is Apply for a whole row that is known to have no checksums.
func (c *checksums) Add(t *schema.Table, row txfile.Change) error {
	return c.addEntry(t, row.Key, c.Of(t, row))
}

// Of returns the checksums that a whole row would get, valid until the next call.
func (c *checksums) Of(t *schema.Table, row txfile.Change) store.RowSums {
	c.sums = append(c.sums[:0], make(store.RowSums, 4*len(c.Summed(t)))...)
	for i, column := range t.Key {
		c.sums.Set(i, protocol.Checksum(&t.Columns[column], row.Key[i]))
	}
	c.setSums(t, c.sums, row)
	return c.sums
}

// setSums puts the checksums of the values that a change writes into sums.
func (c *checksums) setSums(t *schema.Table, sums store.RowSums, change txfile.Change) {
	columns := c.Summed(t)
	for i, id := range change.Columns {
		if at := placeAmong(t, columns, id, len(t.Key)+i); at >= 0 {
			sums.Set(at, protocol.Checksum(&t.Columns[columns[at]], change.New[i]))
		}
	}
}

// Get returns the checksums of a row, valid until the next change, or nil.
func (c *checksums) Get(t *schema.Table, key []any) (store.RowSums, error) {
	p, err := c.pageOf(t, key)
	if err != nil {
		return nil, err
	}
	_, sums, _ := c.find(t, p)
	return sums, nil
}

// Take is Get, and removes the row's checksums.
func (c *checksums) Take(t *schema.Table, key []any) (store.RowSums, error) {
	p, err := c.pageOf(t, key)
	if err != nil {
		return nil, err
	}
	start, sums, end := c.find(t, p)
	if sums == nil {
		return nil, nil
	}
	sums = slices.Clone(sums)
	p.entries = slices.Delete(p.entries, start, end)
	p.changed = true
	return sums, nil
}

// Each gives the rows of a table that have checksums. A key comes as its columns
// compare it, which under NOCASE is in lower case.
func (c *checksums) Each(t *schema.Table, each func(key []any, sums store.RowSums)) error {
	stored, err := c.d.conn.Rows("SELECT page FROM satchel_checksums WHERE tbl = ?", t.ID)
	if err != nil {
		return err
	}
	for _, row := range stored {
		if _, err := c.page(pageID{t.ID, integer(row[0])}); err != nil {
			return err
		}
	}
	for _, id := range c.cachedPageIDs() {
		if id.table != t.ID {
			continue
		}
		for rest := c.pages[id].entries; len(rest) > 0; {
			key, sums, size := firstEntry(rest, 4*len(c.Summed(t)))
			rest = rest[size:]
			if key != nil {
				each(decodeKey(t, key), sums)
			}
		}
	}
	return nil
}

// EachStored is Each without the changes since Save. It keeps nothing in memory, and reads in short statements.
func (c *checksums) EachStored(t *schema.Table, each func(key []any, sums store.RowSums) error) error {
	const sql = "SELECT page, entries FROM satchel_checksums WHERE page > ? AND tbl = ? ORDER BY page"
	return c.d.scanInBatches(sql, func(row []any) error {
		for rest, _ := row[1].([]byte); len(rest) > 0; {
			key, sums, size := firstEntry(rest, 4*len(c.Summed(t)))
			rest = rest[size:]
			if key == nil {
				continue
			}
			if err := each(decodeKey(t, key), sums); err != nil {
				return err
			}
		}
		return nil
	}, math.MinInt64, t.ID)
}

// Rebuild makes and stores all checksums anew, from the rows that the tables hold.
func (c *checksums) Rebuild(s *schema.NodeSchema) error {
	c.clearCache()
	if err := c.d.exec("DELETE FROM satchel_checksums"); err != nil {
		return err
	}
	for _, t := range s.Tables {
		if err := c.Scan(t, func(row txfile.Change) error { return c.Add(t, row) }); err != nil {
			return err
		}
	}
	return c.Save()
}

// Scan gives each row that a sent table holds, as an Insert in the order of Summed.
func (c *checksums) Scan(t *schema.Table, each func(txfile.Change) error) error {
	return c.scan(t, nil, each)
}

// ScanSome is Scan for the rows with some keys, which must be distinct.
func (c *checksums) ScanSome(t *schema.Table, keys [][]any, each func(txfile.Change) error) error {
	if len(keys) == 0 {
		return nil
	}
	return c.scan(t, keys, each)
}

// scan gives the rows with the chosen keys, or all rows if chosen is nil.
func (c *checksums) scan(t *schema.Table, chosen [][]any, each func(txfile.Change) error) error {
	local, _, err := c.d.LocalTable(t)
	if err != nil {
		return err
	}
	keys := len(t.Key)
	ids := layoutOf(t).columns
	selection := engine.Selection{Table: local}
	if chosen != nil {
		selection.By = local.Key
		selection.Values = chosen
	}
	for _, column := range c.Summed(t) {
		selection.Columns = append(selection.Columns, local.ColumnByID(t.Columns[column].ID))
	}
	return c.d.conn.Select(selection, func(row []any) error {
		return each(txfile.Change{Op: txfile.Insert, Table: t.ID, Key: row[:keys:keys], Columns: ids, New: row[keys:]})
	})
}

// Save stores the changes.
func (c *checksums) Save() error {
	for _, id := range c.cachedPageIDs() {
		if err := c.savePage(c.pages[id]); err != nil {
			return err
		}
	}
	c.clearCache()
	return nil
}
