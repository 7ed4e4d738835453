package nodedb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

type pageID struct {
	table  txfile.TableID
	number int64
}

// page is a row of satchel_checksums.
type page struct {
	id      pageID
	entries []byte
	changed bool
}

const (
	// Integer keys share a page with their neighbours, and others by a hash.
	neighbourBits = 6
	hashedPages   = 1024
	// maxCachedBytes is how many bytes of pages may wait for Save.
	maxCachedBytes = 32 << 20
)

// addEntry appends a row's entry to its page.
func (c *checksums) addEntry(t *schema.Table, key []any, sums store.RowSums) error {
	p, err := c.pageOf(t, key)
	if err != nil {
		return err
	}
	p.entries = binary.AppendUvarint(p.entries, uint64(len(c.key)))
	p.entries = append(append(p.entries, c.key...), sums...)
	p.changed = true
	c.size += len(c.key) + len(sums)
	if c.size > maxCachedBytes && !c.inMemory {
		return c.Save()
	}
	return nil
}

// find returns the checksums of c.key in a page, and where its entry starts and ends. sums is nil if it has none.
func (c *checksums) find(t *schema.Table, p *page) (start int, sums store.RowSums, end int) {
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

// firstEntry reads the first of some entries, whose checksums take width bytes each. An entry
// that is cut short has no key.
func firstEntry(entries []byte, width int) (key []byte, sums store.RowSums, size int) {
	length, n := binary.Uvarint(entries)
	if n <= 0 || length > uint64(len(entries)) || n+int(length)+width > len(entries) {
		return nil, nil, len(entries)
	}
	end := n + int(length)
	return entries[n:end], entries[end : end+width], end + width
}

// decodeKey reads the stored form of a key.
func decodeKey(t *schema.Table, stored []byte) []any {
	key := make([]any, len(t.Key))
	for i, column := range t.Key {
		var part value.Key
		part, stored = value.ReadKey(stored)
		key[i] = t.Columns[column].Affinity.Convert(part.Value())
	}
	return key
}

// pageOf returns the page for a key, and leaves the key's stored form in c.key.
func (c *checksums) pageOf(t *schema.Table, key []any) (*page, error) {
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

// page returns a page, which it reads or makes if it is not in memory.
func (c *checksums) page(id pageID) (*page, error) {
	if c.last != nil && c.last.id == id {
		return c.last, nil
	}
	if p := c.pages[id]; p != nil {
		c.last = p
		return p, nil
	}
	p := &page{id: id}
	if c.first && c.last != nil && c.last.id.table == id.table {
		// Rows mostly come in order, and fill their pages alike.
		p.entries = make([]byte, 0, len(c.last.entries))
	}
	if !c.first {
		const sql = "SELECT entries FROM satchel_checksums WHERE tbl = ? AND page = ?"
		row, err := c.d.conn.Row(sql, id.table, id.number)
		if err != nil {
			return nil, err
		}
		if row != nil {
			p.entries, _ = row[0].([]byte)
		}
	}
	c.pages[id] = p
	c.last = p
	c.size += len(p.entries)
	return p, nil
}

func (c *checksums) savePage(p *page) error {
	switch {
	case !p.changed:
		return nil
	case len(p.entries) == 0:
		return c.d.exec("DELETE FROM satchel_checksums WHERE tbl = ? AND page = ?", p.id.table, p.id.number)
	}
	return c.d.exec(`INSERT INTO satchel_checksums VALUES (?, ?, ?)
		ON CONFLICT (tbl, page) DO UPDATE SET entries = excluded.entries`, p.id.table, p.id.number, p.entries)
}

// cachedPageIDs returns the ids of the pages in memory, in order.
func (c *checksums) cachedPageIDs() []pageID {
	return slices.SortedFunc(maps.Keys(c.pages), func(a, b pageID) int {
		return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.number, b.number))
	})
}

func (c *checksums) clearCache() {
	clear(c.pages)
	c.last = nil
	c.size = 0
}
