package routing

import (
	"bytes"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// tableLog is what has been read of a table's log since the last cycle. A log may be of any length, so it is kept
// packed, and a loggedRow is made when one is asked for.
type tableLog struct {
	table *routedTable
	// records has the records of each row, by the sortable form of its key.
	records spool.Multimap
	// byLink has the keys of records by a link's key before the change, for the links that have been asked about.
	// A row may also stand under a key that no longer fits it, or twice.
	byLink map[*link]*spool.Multimap
	// current is set until the log may have grown past cursor.
	current bool
	cursor  engine.Cursor
	// key and record are reused, to save allocations.
	key, record []byte
}

// close frees what the log holds, and leaves it as if nothing had been read.
func (log *tableLog) close() {
	log.records.Close()
	for _, index := range log.byLink {
		index.Close()
	}
	*log = tableLog{table: log.table}
}

// loadLog reads what is new in the table's log, unless that is current.
func (r *Router) loadLog(t *routedTable, only engine.Mask) error {
	log := &t.log
	if log.current {
		return nil
	}
	captured := t.plan.CapturedWithSums()
	captured.Since = &log.cursor
	if err := log.read(r.source, captured, only); err != nil {
		log.cursor = 0 // an entry that is read twice says the same of who held its row
		return err
	}
	log.current = true
	return nil
}

// read adds the entries that captured asks for.
func (log *tableLog) read(source Tables, captured engine.Captured, only engine.Mask) error {
	t := log.table
	return source.Entries(captured, only, func(e engine.Entry) error {
		sums := t.sumsOf(e, captured.Columns)
		var before Row
		if e.Op == txfile.Insert {
			e.Row = e.Row[:len(t.plan.Key)]
		} else {
			e.Row = slices.Delete(e.Row, len(t.plan.Routing), len(captured.Columns))
			before = e.Row
		}
		log.record = appendEntry(log.record[:0], e, sums)
		log.add(t.keyOf(e.Row), log.record, before)
		return nil
	})
}

// addPastRow adds to the past a row whose change may not be in the log yet, unless the
// log knows better.
func (log *tableLog) addPastRow(row Row) {
	log.record = appendPastRow(log.record[:0], row)
	log.add(log.table.keyOf(row), log.record, row)
}

// add adds a record. before is the row just before it, or nil.
func (log *tableLog) add(key value.Key, record []byte, before Row) {
	log.key = key.AppendSortable(log.key[:0])
	log.records.Add(log.key, record)
	if before == nil {
		return
	}
	for l, index := range log.byLink {
		if linkKey, ok := l.key(before); ok {
			index.Add(linkKey.AppendSortable(nil), log.key)
		}
	}
}

// has reports whether the log says anything of a key.
func (log *tableLog) has(key value.Key) (bool, error) {
	log.key = key.AppendSortable(log.key[:0])
	return log.records.Has(log.key)
}

// find returns what the log says of a key, or nil.
func (log *tableLog) find(key value.Key) (*loggedRow, error) {
	log.key = key.AppendSortable(log.key[:0])
	return log.findSortable(log.key)
}

func (log *tableLog) findSortable(key []byte) (c *loggedRow, err error) {
	err = log.records.Find(key, func(record []byte) error {
		if c == nil {
			c = &loggedRow{}
		}
		c.add(log.table, record)
		return nil
	})
	return c, err
}

// eachChunk gives the logged rows in the order of their keys, a chunk at a time. It leaves out the rows whose
// sortable keys are in skip.
func (log *tableLog) eachChunk(skip *spool.Multimap, each func([]*loggedRow) error) error {
	var chunk []*loggedRow
	var lastKey []byte
	var skipped bool
	err := log.records.Each(func(key, record []byte) (err error) {
		if !bytes.Equal(key, lastKey) {
			if len(chunk) == chunkRows {
				if err := each(chunk); err != nil {
					return err
				}
				chunk = nil
			}
			lastKey = append(lastKey[:0], key...)
			skipped, err = skip.Has(key)
			if err != nil {
				return err
			}
			if !skipped {
				chunk = append(chunk, &loggedRow{})
			}
		}
		if !skipped {
			chunk[len(chunk)-1].add(log.table, record)
		}
		return nil
	})
	if err != nil || len(chunk) == 0 {
		return err
	}
	return each(chunk)
}

// byKey returns some logged rows by their keys.
func (t *routedTable) byKey(rows []*loggedRow) map[value.Key]*loggedRow {
	found := make(map[value.Key]*loggedRow, len(rows))
	for _, c := range rows {
		found[t.keyOf(c.key)] = c
	}
	return found
}

// sumsOf returns the old values of the sums that an entry with these columns changes or deletes.
func (t *routedTable) sumsOf(e engine.Entry, columns []int) (sums []history.Sum) {
	for _, column := range t.plan.Sums {
		id := t.plan.Columns[column].ID
		if e.Op != txfile.Insert && e.Changed.Has(id) {
			was := e.Row[slices.Index(columns, column)]
			sums = append(sums, history.Sum{Column: id, Old: value.Kind{Affinity: value.None}.Key(was)})
		}
	}
	return sums
}

// index returns the log's index for a link, which it makes if there is none.
func (log *tableLog) index(l *link) (*spool.Multimap, error) {
	if log.byLink[l] != nil {
		return log.byLink[l], nil
	}
	index := &spool.Multimap{}
	err := log.eachChunk(&spool.Multimap{}, func(rows []*loggedRow) error {
		for _, c := range rows {
			if key, ok := c.pastKey(l); ok {
				index.Add(key.AppendSortable(nil), log.table.keyOf(c.key).AppendSortable(nil))
			}
		}
		return nil
	})
	if err != nil {
		index.Close()
		return nil, err
	}
	if log.byLink == nil {
		log.byLink = map[*link]*spool.Multimap{}
	}
	log.byLink[l] = index
	return index, nil
}

// pastRows gives the rows that a link found by these keys as of the last cycle,
// and that have changed since.
func (log *tableLog) pastRows(l *link, keys []value.Key, each func(Row) error) error {
	index, err := log.index(l)
	if err != nil {
		return err
	}
	for _, key := range keys {
		err := index.Find(key.AppendSortable(nil), func(rowKey []byte) error {
			c, err := log.findSortable(rowKey)
			if err != nil {
				return err
			}
			if was, ok := c.pastKey(l); !ok || was != key {
				return nil
			}
			return each(c.before)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// invalidateLogs has the past take in, as it is needed, what has been logged since it was read.
func (r *Router) invalidateLogs() {
	for _, t := range r.tables {
		t.log.current = false
	}
	r.then = r.newPastView()
}
