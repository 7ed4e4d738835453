package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/spool"
	"github.com/satchel/satchel/internal/sqlite/nodedb"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// search finds the writes that capture missed. It plays the pending work onto the
// checksums, and compares the outcome with the tables.
type search struct {
	*Node
	sums *nodedb.Checksums
	// found has the unlogged inserts and updates, and deletes the unlogged deletes.
	found   *spool.Changes
	deletes []txfile.Change
	// origins has, by their present keys, the rows that logged work changed although
	// no logged work made them: as much of each one's Insert as is known so far.
	origins map[schema.Row]*txfile.Change
	// vacated has the rows that logged work deleted, and requests those it queued.
	vacated  map[schema.Row]bool
	requests map[int64]bool
	// intact has the columns in which a value other than NULL is as it was.
	intact map[column]bool
	// builtOn is the first transaction known to have followed an unlogged write, or 0.
	builtOn uint64
}

type column struct {
	table txfile.TableID
	id    txfile.ColumnID
}

// keepUnlogged makes a pending transaction of all that was written past capture,
// for the hub to keep as a reject. Requests above lastRequest should be in the log.
// The transactions from fresh on have only just been cut.
func (n *Node) keepUnlogged(fresh uint64, lastRequest int64) error {
	s := &search{
		Node: n, sums: n.db.ScratchChecksums(), found: spool.NewChanges(), origins: map[schema.Row]*txfile.Change{},
		vacated: map[schema.Row]bool{}, requests: map[int64]bool{}, intact: map[column]bool{},
	}
	defer s.found.Close()
	if err := s.followPending(); err != nil {
		return err
	}
	for _, t := range parentsFirst(n.schema.Tables) {
		if err := s.compare(t); err != nil {
			return err
		}
	}
	if err := s.findRequests(lastRequest); err != nil {
		return err
	}
	count := s.found.Len() + len(s.deletes)
	if count == 0 {
		return nil
	}
	n.Warn(fmt.Errorf("capture had lapsed, and is mended; "+
		"what was written meanwhile goes to the hub as a reject (changes: %d)", count))
	if err := s.findBuiltOn(fresh); err != nil {
		return err
	}
	if kept, err := s.keep(false); err != nil {
		return err
	} else if kept && s.builtOn != 0 {
		// The hub holds what builds on a reject only if that comes first.
		if err := n.db.MoveLast(max(s.builtOn, fresh)); err != nil {
			return err
		}
	}
	_, err := s.keep(true)
	return err
}

// followPending brings the checksums up to what the tables should hold.
func (s *search) followPending() error {
	if err := s.db.Remembered(s.apply); err != nil && !errors.Is(err, nodedb.ErrLogDamaged) {
		return err
	}
	pending, err := s.pending()
	if err != nil {
		return err
	}
	for _, tx := range pending {
		var err error
		switch tx.State {
		case nodedb.Live:
			err = s.db.Changes(tx, false, func(c txfile.Change) error { return s.follow(tx.Number, c) })
		case nodedb.Unlogged:
			err = s.db.Changes(tx, false, s.apply)
		}
		if err != nil && !errors.Is(err, nodedb.ErrLogDamaged) {
			return err
		}
	}
	return nil
}

func (s *search) apply(c txfile.Change) error {
	if c.Op == txfile.Request {
		id, _ := c.Key[0].(int64)
		s.requests[id] = true
	}
	if t := s.schema.Table(c.Table); t != nil {
		return s.sums.Apply(t, c)
	}
	return nil
}

// follow applies a logged change, and finds the unlogged write that it started from, if any.
func (s *search) follow(tx uint64, c txfile.Change) error {
	t := s.schema.Table(c.Table)
	if t == nil {
		return s.apply(c)
	}
	sums, err := s.sums.Get(t, c.Key)
	if err != nil {
		return err
	}
	before := s.found.Len() + len(s.origins)
	switch {
	case c.Op == txfile.Insert:
		if sums != nil && !slices.Contains(c.Key, nil) {
			err = s.found.Write(s.deletion(t, c.Key, sums))
		}
	case sums == nil:
		err = s.followUnknown(t, c)
	default:
		err = s.noteUpdate(t, sums, txfile.Change{Key: c.Key, Columns: c.Columns, New: c.Old})
	}
	if err != nil {
		return err
	}
	if s.builtOn == 0 && s.found.Len()+len(s.origins) > before {
		s.builtOn = tx
	}
	if c.Op == txfile.Delete || c.Op == txfile.Update && t.Writes(c, t.Key) {
		s.vacated[t.Row(c.Key)] = true
	}
	return s.sums.Apply(t, c)
}

// followUnknown learns, from a logged update or delete, how an unlogged insert made its row.
func (s *search) followUnknown(t *schema.Table, c txfile.Change) error {
	origin := s.origins[t.Row(c.Key)]
	if origin == nil {
		origin = &txfile.Change{Op: txfile.Insert, Table: t.ID, Key: c.Key}
	}
	delete(s.origins, t.Row(c.Key))
	complete(t, origin, c.Columns, c.Old)
	if c.Op == txfile.Delete {
		return s.found.Write(*origin)
	}
	key, _ := t.After(c, t.Key)
	s.origins[t.Row(key)] = origin
	return nil
}

// complete gives an Insert those of the values that it lacks.
func complete(t *schema.Table, insert *txfile.Change, columns []txfile.ColumnID, values []any) {
	for i, id := range columns {
		if !slices.Contains(insert.Columns, id) && !slices.Contains(t.Key, t.ColumnByID(id)) {
			insert.Columns, insert.New = append(insert.Columns, id), append(insert.New, values[i])
		}
	}
}

// noteUpdate finds an unlogged update where a row's values, in New, are not as its checksums say.
func (s *search) noteUpdate(t *schema.Table, sums nodedb.Sums, row txfile.Change) error {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: row.Key}
	summed := s.sums.Summed(t)
	compare := func(at int, v any) {
		c := &t.Columns[summed[at]]
		switch {
		case protocol.Checksum(c, v) == sums.At(at):
			if v != nil {
				s.intact[column{t.ID, c.ID}] = true
			}
		case !slices.Contains(update.Columns, c.ID):
			update.Columns = append(update.Columns, c.ID)
			update.Old, update.New = append(update.Old, protocol.Unknown(sums.At(at))), append(update.New, v)
		}
	}
	for at, v := range row.Key {
		compare(at, v)
	}
	for i, id := range row.Columns {
		if at := s.sums.Place(t, id, len(row.Key)+i); at >= 0 {
			compare(at, row.New[i])
		}
	}
	if update.Columns == nil {
		return nil
	}
	return s.found.Write(update)
}

func (s *search) deletion(t *schema.Table, key []any, sums nodedb.Sums) txfile.Change {
	c := txfile.Change{Op: txfile.Delete, Table: t.ID, Key: key}
	for at, column := range s.sums.Summed(t) {
		if at >= len(key) {
			c.Columns, c.Old = append(c.Columns, t.Columns[column].ID), append(c.Old, protocol.Unknown(sums.At(at)))
		}
	}
	return c
}

// compare sets a table's rows against their checksums, which it uses up.
func (s *search) compare(t *schema.Table) error {
	err := s.sums.Scan(t, func(row txfile.Change) error {
		sums, err := s.sums.Take(t, row.Key)
		if err != nil {
			return err
		}
		if sums != nil {
			return s.noteUpdate(t, sums, row)
		}
		if origin := s.origins[t.Row(row.Key)]; origin != nil {
			complete(t, origin, row.Columns, row.New)
			row = *origin
		}
		return s.found.Write(row)
	})
	if err != nil {
		return err
	}
	return s.sums.Each(t, func(key []any, sums nodedb.Sums) { s.deletes = append(s.deletes, s.deletion(t, key, sums)) })
}

func (s *search) findRequests(after int64) error {
	const sql = "SELECT id, name, args FROM satchel_requests WHERE id > ? AND state = 'pending' ORDER BY id"
	return s.conn.Query(sql, func(row []any) error {
		if s.requests[row[0].(int64)] {
			return nil
		}
		return s.found.Write(txfile.Change{Op: txfile.Request, Key: row[:1], Columns: []txfile.ColumnID{0, 1}, New: row[1:]})
	}, after)
}

// findBuiltOn looks, among the fresh transactions, for one that refers to an unlogged insert.
func (s *search) findBuiltOn(fresh uint64) error {
	index, blocker := rejects.NewIndex(rejects.NewShape(s.schema.Tables)), &rejects.Blocker{}
	err := txfile.Each(s.found.Read, func(c txfile.Change) error {
		if c.Op == txfile.Insert && !s.vacated[s.schema.Table(c.Table).Row(c.Key)] {
			index.Add(blocker, c)
		}
		return nil
	})
	if err != nil {
		return err
	}
	txs, err := s.db.Txs(fresh - 1)
	if err != nil {
		return err
	}
	for _, tx := range txs {
		if s.builtOn != 0 && s.builtOn <= tx.Number {
			break
		}
		err := s.db.Changes(tx, false, func(c txfile.Change) error {
			if index.Find(rejects.Writer{Tx: tx.Number}, c, nil) != nil {
				s.builtOn = tx.Number
			}
			return nil
		})
		if err != nil && !errors.Is(err, nodedb.ErrLogDamaged) {
			return err
		}
	}
	return nil
}

// keep stores a transaction of the changes that empty whole columns and tables, or
// of the others, and reports whether there were any. They are kept apart so that an
// operator can apply the edits, and not the effects of a migration that was undone.
func (s *search) keep(emptied bool) (bool, error) {
	rows := aside{rows: map[schema.Row]bool{}}
	count := 0
	err := s.each(emptied, func(c txfile.Change) error {
		count++
		if t := s.schema.Table(c.Table); t != nil {
			rows.rows[t.Row(c.Key)] = true
			return s.copyValues(t, c)
		}
		return nil
	})
	if err != nil || count == 0 {
		return false, err
	}
	report := protocol.Report{Unlogged: &protocol.Unlogged{Scope: rows.scope(), Emptied: emptied}}
	_, err = s.queue(nodedb.Unlogged, func(add func(txfile.Change) error) error {
		if err := add(report.Change()); err != nil {
			return err
		}
		return s.each(emptied, add)
	})
	return true, err
}

// each gives the changes for keep, in an order in which the hub can apply them: a
// delete may free a unique value, but must not cascade to rows that were moved away.
func (s *search) each(emptied bool, give func(txfile.Change) error) error {
	parents := map[txfile.TableID]bool{}
	for _, l := range schema.Links(s.schema.Tables) {
		parents[l.Parent.ID] = true
	}
	pick := func(c txfile.Change) error {
		if c, ok := s.part(c, emptied); ok {
			return give(c)
		}
		return nil
	}
	deletes := func(ofParents bool) error {
		for _, c := range slices.Backward(s.deletes) {
			if parents[c.Table] != ofParents {
				continue
			}
			if err := pick(c); err != nil {
				return err
			}
		}
		return nil
	}
	if err := deletes(false); err != nil {
		return err
	}
	if err := txfile.Each(s.found.Read, pick); err != nil {
		return err
	}
	return deletes(true)
}

// part returns the part of a change that empties a column or a table, or the rest.
func (s *search) part(c txfile.Change, emptied bool) (txfile.Change, bool) {
	switch c.Op {
	case txfile.Delete:
		t := s.schema.Table(c.Table)
		return c, s.intact[column{t.ID, t.Columns[t.Key[0]].ID}] != emptied
	case txfile.Update:
		part := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
		for i, id := range c.Columns {
			if empties := c.New[i] == nil && !s.intact[column{c.Table, id}]; empties == emptied {
				part.Columns = append(part.Columns, id)
				part.Old, part.New = append(part.Old, c.Old[i]), append(part.New, c.New[i])
			}
		}
		return part, part.Columns != nil
	}
	return c, !emptied
}
