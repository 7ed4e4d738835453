package routing

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// A chunk of rows shares its look-ups, and bounds the memory that they take.
const chunkBytes = 4 << 20

// chunkRows is the most rows in a chunk. Tests lower it.
var chunkRows = 4096

// tablePass routes one table. It reads the rows that changed or may have moved, and routes them in chunks.
type tablePass struct {
	router *Router
	table  *routedTable
	sink   Sink
	// refilled are the nodes that get all their rows anew.
	refilled *access.Audience
	// moved has the packed values by which a link finds rows whose audience changed, under their sortable keys.
	moved map[*link]*spool.Multimap

	reader *fullRowReader
	// seen has the sortable keys of the rows that selections have found, if those rows may come again.
	seen spool.Multimap
	// seenRecords counts the records that the log has of those rows.
	seenRecords int
	// selectionsOverlap is set if the pass may make several selections of rows that have moved.
	selectionsOverlap bool
	// scratchKey and scratchValues are reused, to save allocations.
	scratchKey, scratchValues []byte

	// The other fields are the chunk, with an element for each row. values has the full rows, and before and now
	// the Rows as of the last cycle and now; each is nil where there is no row. logged is nil for a row that
	// the log lacks.
	values      [][]any
	before, now []Row
	logged      []*loggedRow
	bytes       int
}

// run routes the rows that may have moved, and then the rest of the logged rows.
func (p *tablePass) run() error {
	t := p.table
	defer p.seen.Close()
	if err := p.router.loadLog(t, 0); err != nil {
		return err
	}
	p.reader = newFullRowReader(t)
	if err := p.addMoved(); err != nil {
		return err
	}
	if p.seenRecords < t.log.records.Len() {
		if err := t.log.eachChunk(&p.seen, p.addLogged); err != nil {
			return err
		}
	}
	if len(t.links) == 0 {
		t.log.close() // no other table's past depends on it
	}
	return p.flush()
}

// addMoved adds the rows whose audience may have changed though they did not.
func (p *tablePass) addMoved() error {
	t := p.table
	resent := len(t.rules) > 0 && (t.plan.Reload || len(t.plan.Resend) > 0)
	everything := resent || !t.plan.Reload && t.plan.RulesChanged()
	values := map[*link]*spool.Multimap{}
	total := 0
	for _, r := range t.rules {
		moved := p.moved[r.viaLink]
		if moved == nil {
			moved = p.changedValues(r.List)
			defer moved.Close()
		}
		if moved.Len() > 0 {
			values[r.ownLink] = moved
			total += moved.Len()
			everything = everything || len(r.By) == 0
		}
	}
	if everything {
		return p.router.source.Select(p.reader.selection, p.addSelected)
	}
	p.selectionsOverlap = len(values) > 1 || total > chunksPerSelection*chunkRows
	for _, r := range t.rules {
		if values[r.ownLink] == nil {
			continue
		}
		if err := p.addFoundBy(r.ownLink, values[r.ownLink]); err != nil {
			return err
		}
	}
	return nil
}

// changedValues returns the values of a list whose audience this cycle changes, in the form of tablePass.moved.
func (p *tablePass) changedValues(list string) *spool.Multimap {
	values := &spool.Multimap{}
	for key, now := range p.router.changedPairs[list] {
		if p.differ(p.router.frozen[list][key], now) {
			values.Add(key.AppendSortable(nil), value.AppendRow(nil, []any{key.Value()}))
		}
	}
	return values
}

// chunksPerSelection is how many chunks' worth of values are looked for at once. Where no index serves, each
// selection reads the whole table.
const chunksPerSelection = 8

// addFoundBy adds the rows that a link finds by some values, which have the form of tablePass.moved.
func (p *tablePass) addFoundBy(l *link, values *spool.Multimap) error {
	var tuples [][]any
	var lastKey []byte
	err := values.Each(func(key, packed []byte) error {
		if bytes.Equal(key, lastKey) {
			return nil
		}
		lastKey = append(lastKey[:0], key...)
		if len(tuples) == chunksPerSelection*chunkRows {
			if err := p.router.source.Select(l.narrow(p.reader.selection, tuples), p.addSelected); err != nil {
				return err
			}
			tuples = nil
		}
		tuples = append(tuples, value.ReadRow(packed))
		return nil
	})
	if err != nil {
		return err
	}
	return p.router.source.Select(l.narrow(p.reader.selection, tuples), p.addSelected)
}

// differ reports whether two audiences differ in any node that is not filled anew.
func (p *tablePass) differ(a, b *access.Audience) bool {
	return a != b && p.router.sets.combine(a, minus, p.refilled) != p.router.sets.combine(b, minus, p.refilled)
}

// addSelected adds a row of the table as it is now, unless it has been routed.
func (p *tablePass) addSelected(values []any) error {
	now := p.reader.routingRow(values)
	p.scratchKey = p.table.keyOf(now).AppendSortable(p.scratchKey[:0])
	c, err := p.table.log.findSortable(p.scratchKey)
	if err != nil {
		return err
	}
	if c != nil || p.selectionsOverlap {
		seen, err := p.seen.Has(p.scratchKey)
		if err != nil || seen {
			return err
		}
		p.seen.Add(p.scratchKey, nil)
	}
	if c == nil {
		return p.add(values, now, now, nil)
	}
	p.seenRecords += c.records
	return p.add(values, c.before, now, c)
}

// addLogged adds some logged rows: those that the table still has, and then those that are gone. In key order,
// the rows are read faster and compress better.
func (p *tablePass) addLogged(rows []*loggedRow) error {
	t := p.table
	selection := p.reader.selection
	selection.By = t.plan.Key
	selection.Values = make([][]any, len(rows))
	for i, c := range rows {
		selection.Values[i] = c.key
	}
	byKey := t.byKey(rows)
	err := p.router.source.Select(selection, func(values []any) error {
		now := p.reader.routingRow(values)
		c := byKey[t.keyOf(now)]
		switch {
		case c == nil: // the database may hold more values equal than keys do
		case !c.routed:
			return p.add(values, c.before, now, c)
		case t.plan.KeyUndeclared || slices.Contains(c.key, nil):
			t.duplicateKey = c.key
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, c := range rows {
		if !c.routed {
			if err := p.add(nil, c.before, nil, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// add appends a row to the chunk, and routes the chunk once it is full.
func (p *tablePass) add(values []any, before, now Row, c *loggedRow) error {
	if c != nil {
		c.routed = true
	}
	p.values = append(p.values, values)
	p.logged = append(p.logged, c)
	p.before = append(p.before, before)
	p.now = append(p.now, now)
	p.bytes += value.Size(values)
	if p.bytes > chunkBytes || len(p.values) == chunkRows {
		return p.flush()
	}
	return nil
}

// flush routes the chunk, and empties it.
func (p *tablePass) flush() error {
	if err := p.router.compareReloaded(p.table, p.logged); err != nil {
		return err
	}
	had, err := p.router.then.audiences(p.table, p.before)
	if err != nil {
		return err
	}
	has, err := p.router.now.audiences(p.table, p.now)
	if err != nil {
		return err
	}
	for i := range p.values {
		err := p.send(i, had[i], has[i])
		if errors.Is(err, txfile.ErrTooLarge) && p.now[i] != nil {
			key := value.ShowKey(p.now[i][:len(p.table.plan.Key)])
			const format = "send %s %s: %w; make the row smaller, or `omit` the column"
			return fmt.Errorf(format, p.table.plan.Label, key, err)
		}
		if err != nil {
			return err
		}
		p.recordHistory(i, had[i], has[i])
		p.propagate(i, had[i], has[i])
	}
	if err := p.recordLosses(had, has); err != nil {
		return err
	}
	p.router.then.trimCacheBehind(p.table)
	p.router.now.trimCacheBehind(p.table)
	clear(p.values)
	p.values = p.values[:0]
	p.before = p.before[:0]
	p.now = p.now[:0]
	p.logged = p.logged[:0]
	p.bytes = 0
	return nil
}
