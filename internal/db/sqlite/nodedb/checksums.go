package nodedb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// Checksums has four bytes for each value of the node's subset as of its last cycle.
// With the pending work on top, they say what the tables should hold, and so tell
// a write that capture missed from a row that is merely out of date.
//
// A row's entry is the length of its key, its key, and the checksum of each column
// in the order of Summed. Entries are stored many to a page. Changes stay in
// memory until Save.
type Checksums struct {
	d      *DB
	pages  map[pageID]*page
	size   int
	tables map[*schema.Table][]int
	// table and columns are the entry of tables that was last used.
	table   *schema.Table
	columns []int
	// key and last are the stored key and the page of the row in hand, and sums is room for its checksums.
	key  []byte
	last *page
	sums store.RowSums
	// inMemory is set if nothing is stored before Save, and first if nothing was before.
	inMemory, first bool
}

type pageID struct {
	table  txfile.TableID
	number int64
}

type page struct {
	id      pageID
	entries []byte
	changed bool
}

const (
	// Integer keys share a page with their neighbours, and others by a hash.
	neighbourBits = 6
	hashedPages   = 1024
	// maxCached is how many bytes of pages may wait for Save.
	maxCached = 32 << 20
)

// Checksums returns the node's, to be kept up to date.
func (d *DB) Checksums() store.Checksums { return d.newChecksums() }

func (d *DB) newChecksums() *Checksums {
	return &Checksums{d: d, pages: map[pageID]*page{}, tables: map[*schema.Table][]int{}}
}

// ScratchChecksums returns a copy of the node's, whose changes are never stored.
func (d *DB) ScratchChecksums() store.Checksums {
	c := d.newChecksums()
	c.inMemory = true
	return c
}

// FirstChecksums returns those of a new node. Until Save they do not use the
// database, so another goroutine may Add to them.
func (d *DB) FirstChecksums() store.Checksums {
	c := d.newChecksums()
	c.inMemory, c.first = true, true
	return c
}

// Summed returns the columns of a sent table that have checksums: its key, and
// then the others that travel.
func (c *Checksums) Summed(t *schema.Table) []int {
	if t == c.table {
		return c.columns
	}
	columns, known := c.tables[t]
	if !known {
		columns = slices.DeleteFunc(shapeOf(t).slots, func(column int) bool { return column == rowidSlot })
		c.tables[t] = columns
	}
	c.table, c.columns = t, columns
	return columns
}

// Place returns where a column is in Summed, or -1. guess is tried first.
func (c *Checksums) Place(t *schema.Table, id txfile.ColumnID, guess int) int {
	return placeAmong(t, c.Summed(t), id, guess)
}

func placeAmong(t *schema.Table, columns []int, id txfile.ColumnID, guess int) int {
	if guess < len(columns) && t.Columns[columns[guess]].ID == id {
		return guess
	}
	return slices.Index(columns, t.ColumnByID(id))
}

// Apply makes a change to the checksums of a sent table. An Insert must have all
// columns. An Update or a Delete of a row that has none does nothing.
func (c *Checksums) Apply(t *schema.Table, change txfile.Change) error {
	if change.Op == txfile.Insert && slices.Contains(change.Key, nil) {
		return c.Add(t, change) // any number of rows may share such a key
	}
	sums, err := c.Take(t, change.Key)
	switch {
	case err != nil:
		return err
	case change.Op == txfile.Insert:
		return c.Add(t, change)
	case change.Op == txfile.Delete || sums == nil:
		return nil
	}
	c.set(t, sums, change)
	key, _ := t.After(change, t.Key)
	return c.add(t, key, sums)
}

// Add is Apply for a whole row that is known to have no checksums.
func (c *Checksums) Add(t *schema.Table, row txfile.Change) error {
	c.sums = append(c.sums[:0], make(store.RowSums, 4*len(c.Summed(t)))...)
	for i, column := range t.Key {
		c.sums.Set(i, protocol.Checksum(&t.Columns[column], row.Key[i]))
	}
	c.set(t, c.sums, row)
	return c.add(t, row.Key, c.sums)
}

// set gives sums those of the values that a change writes.
func (c *Checksums) set(t *schema.Table, sums store.RowSums, change txfile.Change) {
	columns := c.Summed(t)
	for i, id := range change.Columns {
		if at := placeAmong(t, columns, id, len(t.Key)+i); at >= 0 {
			sums.Set(at, protocol.Checksum(&t.Columns[columns[at]], change.New[i]))
		}
	}
}

// Get returns the checksums of a row, until the next change, or nil.
func (c *Checksums) Get(t *schema.Table, key []any) (store.RowSums, error) {
	p, err := c.pageOf(t, key)
	if err != nil {
		return nil, err
	}
	_, sums, _ := c.find(t, p)
	return sums, nil
}

// Take is Get, and removes them.
func (c *Checksums) Take(t *schema.Table, key []any) (store.RowSums, error) {
	p, err := c.pageOf(t, key)
	if err != nil {
		return nil, err
	}
	start, sums, end := c.find(t, p)
	if sums == nil {
		return nil, nil
	}
	sums = slices.Clone(sums)
	p.entries, p.changed = slices.Delete(p.entries, start, end), true
	return sums, nil
}

func (c *Checksums) add(t *schema.Table, key []any, sums store.RowSums) error {
	p, err := c.pageOf(t, key)
	if err != nil {
		return err
	}
	p.entries = binary.AppendUvarint(p.entries, uint64(len(c.key)))
	p.entries = append(append(p.entries, c.key...), sums...)
	p.changed = true
	c.size += len(c.key) + len(sums)
	if c.size > maxCached && !c.inMemory {
		return c.Save()
	}
	return nil
}

// find looks in a page for the key that pageOf was last given.
func (c *Checksums) find(t *schema.Table, p *page) (start int, sums store.RowSums, end int) {
	width := 4 * len(c.Summed(t))
	for start < len(p.entries) {
		key, sums, size := firstEntry(p.entries[start:], width)
		if bytes.Equal(key, c.key) {
			return start, sums, start + size
		}
		start += size
	}
	return 0, nil, 0
}

// firstEntry reads the entry that a page starts with. One that is cut short has no key.
func firstEntry(entries []byte, width int) (key []byte, sums store.RowSums, size int) {
	length, n := binary.Uvarint(entries)
	if n <= 0 || length > uint64(len(entries)) || n+int(length)+width > len(entries) {
		return nil, nil, len(entries)
	}
	end := n + int(length)
	return entries[n:end], entries[end : end+width], end + width
}

// pageOf returns the page for a key, and leaves the key's stored form in c.key.
func (c *Checksums) pageOf(t *schema.Table, key []any) (*page, error) {
	c.key = c.key[:0]
	var part value.Key
	for i, column := range t.Key {
		part = t.Columns[column].Kind().Key(key[i])
		c.key = part.Append(c.key)
	}
	if n, ok := part.Value().(int64); ok && len(key) == 1 {
		return c.page(pageID{t.ID, n >> neighbourBits})
	}
	return c.page(pageID{t.ID, int64(crc32.ChecksumIEEE(c.key) % hashedPages)})
}

func (c *Checksums) page(id pageID) (*page, error) {
	if c.last != nil && c.last.id == id {
		return c.last, nil
	}
	if p := c.pages[id]; p != nil {
		c.last = p
		return p, nil
	}
	p := &page{id: id}
	if c.first && c.last != nil && c.last.id.table == id.table {
		p.entries = make([]byte, 0, len(c.last.entries)) // rows mostly come in order, and fill their pages alike
	}
	if !c.first {
		row, err := c.d.conn.Row("SELECT entries FROM satchel_checksums WHERE tbl = ? AND page = ?", id.table, id.number)
		if err != nil {
			return nil, err
		}
		if row != nil {
			p.entries, _ = row[0].([]byte)
		}
	}
	c.pages[id], c.last = p, p
	c.size += len(p.entries)
	return p, nil
}

// Each gives the rows of a table that have checksums. A key comes as its columns
// compare it, which under NOCASE is in lower case.
func (c *Checksums) Each(t *schema.Table, each func(key []any, sums store.RowSums)) error {
	stored, err := c.d.conn.Rows("SELECT page FROM satchel_checksums WHERE tbl = ?", t.ID)
	if err != nil {
		return err
	}
	for _, row := range stored {
		if _, err := c.page(pageID{t.ID, integer(row[0])}); err != nil {
			return err
		}
	}
	for _, id := range c.cached() {
		if id.table != t.ID {
			continue
		}
		for rest := c.pages[id].entries; len(rest) > 0; {
			key, sums, size := firstEntry(rest, 4*len(c.Summed(t)))
			rest = rest[size:]
			if key != nil {
				each(readKey(t, key), sums)
			}
		}
	}
	return nil
}

func readKey(t *schema.Table, stored []byte) []any {
	key := make([]any, len(t.Key))
	for i, column := range t.Key {
		var part value.Key
		part, stored = value.ReadKey(stored)
		key[i] = t.Columns[column].Affinity.Convert(part.Value())
	}
	return key
}

// cached returns the pages in memory, in order.
func (c *Checksums) cached() []pageID {
	return slices.SortedFunc(maps.Keys(c.pages), func(a, b pageID) int {
		return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.number, b.number))
	})
}

// Rebuild makes and stores all checksums anew, from the rows that the tables hold.
func (c *Checksums) Rebuild(s *schema.Node) error {
	c.forget()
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
func (c *Checksums) Scan(t *schema.Table, each func(txfile.Change) error) error {
	local, _, err := c.d.LocalTable(t)
	if err != nil {
		return err
	}
	selection, keys, ids := engine.Selection{Table: local}, len(t.Key), shapeOf(t).columns
	for _, column := range c.Summed(t) {
		selection.Columns = append(selection.Columns, local.ColumnByID(t.Columns[column].ID))
	}
	return c.d.conn.Select(selection, func(row []any) error {
		return each(txfile.Change{Op: txfile.Insert, Table: t.ID, Key: row[:keys:keys], Columns: ids, New: row[keys:]})
	})
}

// Save stores the changes.
func (c *Checksums) Save() error {
	for _, id := range c.cached() {
		var err error
		switch p := c.pages[id]; {
		case !p.changed:
		case len(p.entries) == 0:
			err = c.d.exec("DELETE FROM satchel_checksums WHERE tbl = ? AND page = ?", id.table, id.number)
		default:
			err = c.d.exec(`INSERT INTO satchel_checksums VALUES (?, ?, ?)
				ON CONFLICT (tbl, page) DO UPDATE SET entries = excluded.entries`, id.table, id.number, p.entries)
		}
		if err != nil {
			return err
		}
	}
	c.forget()
	return nil
}

func (c *Checksums) forget() {
	clear(c.pages)
	c.last, c.size = nil, 0
}
