package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// unloggedSearch finds the writes that capture missed. It plays the pending work onto the
// checksums, and compares the outcome with the tables.
type unloggedSearch struct {
	node *Node
	db   store.DB
	sums store.Checksums
	// priors has the unlogged writes that logged changes started from, in the order of those changes.
	priors []priorWrite
	// found has the other unlogged inserts, updates and requests.
	found *spool.Changes
	// deletes has the other unlogged deletes.
	deletes []txfile.Change
	// partialInserts has, by their rows' present keys, the priors that insert a row and may still lack
	// some of its values.
	partialInserts map[schema.Row]*txfile.Change
	// requests has the ids of the requests that logged work queued.
	requests map[int64]bool
	// lastLogged has the last transaction that logged a change to each table.
	lastLogged map[txfile.TableID]txfile.TxNumber
	// formerKeys has the keys from which pending work has moved rows, by where it moved them.
	formerKeys map[schema.Row][]schema.Row
	// intact has the columns in which some value other than NULL is as it was.
	intact map[tableColumn]bool
	// migrated is set if the application's own migration has ended capture.
	migrated bool
	// dropped reports whether that migration has dropped a column.
	dropped func(txfile.TableID, txfile.ColumnID) bool
	// among, unless it is nil, has the only rows that are searched. Those of the pending work are added.
	among *rowList
}

// priorWrite is an unlogged write that came before a logged change to its row.
type priorWrite struct {
	before changePosition
	change *txfile.Change
}

// changePosition is the place of a change in the pending work.
type changePosition struct {
	tx    txfile.TxNumber
	index int
}

func (p changePosition) precedes(other changePosition) bool {
	return p.tx < other.tx || p.tx == other.tx && p.index < other.index
}

// newUnloggedSearch returns a search that the caller closes.
func newUnloggedSearch(n *Node) *unloggedSearch {
	return &unloggedSearch{
		node:           n,
		db:             n.db,
		sums:           n.db.ScratchChecksums(),
		found:          spool.NewChanges(),
		partialInserts: map[schema.Row]*txfile.Change{},
		requests:       map[int64]bool{},
		lastLogged:     map[txfile.TableID]txfile.TxNumber{},
		formerKeys:     map[schema.Row][]schema.Row{},
		intact:         map[tableColumn]bool{},
		dropped:        func(txfile.TableID, txfile.ColumnID) bool { return false },
	}
}

func (s *unloggedSearch) close() { s.found.Close() }

// count returns how many changes the search has found.
func (s *unloggedSearch) count() int { return len(s.priors) + s.found.Len() + len(s.deletes) }

// run finds the unlogged writes. Requests with ids above lastRequest should be in the log.
func (s *unloggedSearch) run(lastRequest int64) error {
	if err := s.followPending(); err != nil {
		return err
	}
	for _, t := range parentsFirst(s.node.schema.Tables) {
		if err := s.compare(t); err != nil {
			return err
		}
	}
	// A row that was both made and deleted unlogged is only partly known, so its insert is left out.
	partial := map[*txfile.Change]bool{}
	for _, insert := range s.partialInserts {
		partial[insert] = true
	}
	s.priors = slices.DeleteFunc(s.priors, func(p priorWrite) bool { return partial[p.change] })
	return s.findRequests(lastRequest)
}

// findsAnyAmong reports whether run would find a request, or a write to one of some rows or to a
// row of the pending work. It reads only those rows, and adds the latter to rows.
func (s *unloggedSearch) findsAnyAmong(rows *rowList) (bool, error) {
	verified, err := s.db.Verified()
	if err != nil {
		return false, err
	}
	s.among = rows
	if err := s.run(verified.Request); err != nil {
		return false, err
	}
	return s.count()+len(s.partialInserts) > 0, nil
}

// followPending brings the checksums up to what the tables should hold.
func (s *unloggedSearch) followPending() error {
	if err := s.db.EachUndo(s.apply); err != nil && !errors.Is(err, store.ErrLogDamaged) {
		return err
	}
	pending, err := s.node.pendingTxs()
	if err != nil {
		return err
	}
	for _, tx := range pending {
		var err error
		switch tx.State {
		case store.TxLive:
			at := changePosition{tx: tx.Number}
			err = s.db.IntactChanges(tx, func(c txfile.Change) error {
				at.index++
				return s.follow(at, c)
			})
		case store.TxUnlogged:
			err = s.db.IntactChanges(tx, s.apply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// apply plays one change of the pending work onto the checksums.
func (s *unloggedSearch) apply(c txfile.Change) error {
	if c.Op == txfile.Request {
		id, _ := c.Key[0].(int64)
		s.requests[id] = true
	}
	t := s.node.schema.Table(c.Table)
	if t == nil {
		return nil
	}
	if s.among != nil {
		s.among.addChanged(s.node.schema, c)
	}
	if c.Op == txfile.Update && t.Writes(c, t.Key) {
		key, _ := t.After(c, t.Key)
		s.formerKeys[t.Row(key)] = append(s.formerKeys[t.Row(key)], t.Row(c.Key))
	}
	return s.sums.Apply(t, c)
}

// follow applies a logged change, and finds the unlogged write that it started from, if any.
func (s *unloggedSearch) follow(at changePosition, c txfile.Change) error {
	t := s.node.schema.Table(c.Table)
	if t == nil {
		return s.apply(c)
	}
	sums, err := s.sums.Get(t, c.Key)
	if err != nil {
		return err
	}
	var earlier *txfile.Change
	switch {
	case c.Op == txfile.Insert:
		if sums != nil && !slices.Contains(c.Key, nil) {
			earlier = s.deletion(t, c.Key, sums)
		}
	case sums == nil:
		earlier = s.followUnknown(t, c)
	default:
		earlier = s.update(t, sums, txfile.Change{Key: c.Key, Columns: c.Columns, New: c.Old})
	}
	if earlier != nil {
		s.priors = append(s.priors, priorWrite{at, earlier})
	}
	s.lastLogged[t.ID] = at.tx
	return s.apply(c)
}

// followUnknown learns, from a logged update or delete, how an unlogged insert made its
// row. It returns that insert, unless an earlier change has shown it.
func (s *unloggedSearch) followUnknown(t *schema.Table, c txfile.Change) (first *txfile.Change) {
	insert := s.partialInserts[t.Row(c.Key)]
	if insert == nil {
		insert = &txfile.Change{Op: txfile.Insert, Table: t.ID, Key: c.Key}
		first = insert
	}
	delete(s.partialInserts, t.Row(c.Key))
	completeInsert(t, insert, c.Columns, c.Old)
	if c.Op == txfile.Update {
		key, _ := t.After(c, t.Key)
		s.partialInserts[t.Row(key)] = insert
	}
	return first
}

// completeInsert gives an Insert those of the values that it lacks.
func completeInsert(t *schema.Table, insert *txfile.Change, columns []txfile.ColumnID, values []any) {
	for i, id := range columns {
		if !slices.Contains(insert.Columns, id) && !slices.Contains(t.Key, t.ColumnByID(id)) {
			insert.Columns = append(insert.Columns, id)
			insert.New = append(insert.New, values[i])
		}
	}
}

// update returns the unlogged update of a row: the values in row.New that are not as the
// row's checksums say. It returns nil if there are none.
func (s *unloggedSearch) update(t *schema.Table, sums store.RowSums, row txfile.Change) *txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: row.Key}
	summed := s.sums.Summed(t)
	compare := func(at int, v any) {
		c := &t.Columns[summed[at]]
		switch {
		case protocol.Checksum(c, v) == sums.At(at):
			if v != nil {
				s.intact[tableColumn{t.ID, c.ID}] = true
			}
		case !slices.Contains(update.Columns, c.ID) && !s.dropped(t.ID, c.ID):
			update.Columns = append(update.Columns, c.ID)
			update.Old = append(update.Old, protocol.UnknownValue(sums.At(at)))
			update.New = append(update.New, v)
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
	return &update
}

// deletion returns the unlogged delete of a row.
func (s *unloggedSearch) deletion(t *schema.Table, key []any, sums store.RowSums) *txfile.Change {
	c := &txfile.Change{Op: txfile.Delete, Table: t.ID, Key: key}
	for at, column := range s.sums.Summed(t) {
		if at >= len(key) {
			c.Columns = append(c.Columns, t.Columns[column].ID)
			c.Old = append(c.Old, protocol.UnknownValue(sums.At(at)))
		}
	}
	return c
}

// compare sets a table's rows against their checksums, which it uses up.
func (s *unloggedSearch) compare(t *schema.Table) error {
	if s.dropped(t.ID, t.Columns[t.Key[0]].ID) {
		return nil
	}
	if s.among != nil {
		return s.compareSome(t, s.among.keys[t.ID])
	}
	if err := s.sums.Scan(t, func(row txfile.Change) error { return s.compareRow(t, row) }); err != nil {
		return err
	}
	// The checksums that are left have lost their rows.
	return s.sums.Each(t, func(key []any, sums store.RowSums) {
		s.deletes = append(s.deletes, *s.deletion(t, key, sums))
	})
}

// compareSome is compare for the rows with some keys.
func (s *unloggedSearch) compareSome(t *schema.Table, keys [][]any) error {
	if err := s.sums.ScanSome(t, keys, func(row txfile.Change) error { return s.compareRow(t, row) }); err != nil {
		return err
	}
	for _, key := range keys {
		sums, err := s.sums.Take(t, key)
		if err != nil {
			return err
		}
		if sums != nil {
			s.deletes = append(s.deletes, *s.deletion(t, key, sums))
		}
	}
	return nil
}

func (s *unloggedSearch) compareRow(t *schema.Table, row txfile.Change) error {
	sums, err := s.sums.Take(t, row.Key)
	if err != nil {
		return err
	}
	if sums != nil {
		if update := s.update(t, sums, row); update != nil {
			return s.found.Write(*update)
		}
		return nil
	}
	insert := s.partialInserts[t.Row(row.Key)]
	if insert == nil {
		return s.found.Write(row)
	}
	completeInsert(t, insert, row.Columns, row.New)
	delete(s.partialInserts, t.Row(row.Key))
	return nil
}

// findRequests finds the pending requests above an id that no logged work has queued.
func (s *unloggedSearch) findRequests(after int64) error {
	return s.db.PendingRequests(after, func(id int64, request txfile.Change) error {
		if s.requests[id] {
			return nil
		}
		return s.found.Write(request)
	})
}
