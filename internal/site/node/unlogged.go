package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// search finds the writes that capture missed. It plays the pending work onto the
// checksums, and compares the outcome with the tables.
type search struct {
	*Node
	sums store.Checksums
	// priors has the unlogged writes that logged changes started from, in the order of those.
	priors []prior
	// found has the other unlogged inserts, updates and requests, and deletes the other deletes.
	found   *spool.Changes
	deletes []txfile.Change
	// origins has, by their present keys, the priors that insert a row and may still lack
	// some of its values.
	origins map[schema.Row]*txfile.Change
	// requests has those that logged work queued, and lastLogged the last transaction
	// that logged a change to each table.
	requests   map[int64]bool
	lastLogged map[txfile.TableID]uint64
	// former has the keys from which pending work has moved rows, by where it moved them.
	former map[schema.Row][]schema.Row
	// intact has the columns in which a value other than NULL is as it was.
	intact map[column]bool
	// migrated is set if the application's own migration has ended capture, and dropped tells
	// the columns that it has dropped.
	migrated bool
	dropped  func(txfile.TableID, txfile.ColumnID) bool
}

// prior is an unlogged write that came before a logged change to its row.
type prior struct {
	before place
	change *txfile.Change
}

// place is that of a change in the pending work.
type place struct {
	tx    uint64
	index int
}

type column struct {
	table txfile.TableID
	id    txfile.ColumnID
}

// keepUnlogged makes a pending transaction of all that was written past capture,
// for the hub to keep as a reject. dropped has the tables that had lost their triggers.
func (n *Node) keepUnlogged(dropped map[txfile.TableID]bool) error {
	verified, err := n.db.Verified()
	if err != nil {
		return err
	}
	followsMigration, err := n.migrationTest(dropped)
	if err != nil {
		return err
	}
	s := n.newSearch()
	defer s.found.Close()
	if err := s.run(verified.Request); err != nil {
		return err
	}
	if s.count() == 0 {
		return nil
	}
	joined, err := s.inseparable(verified, dropped)
	if err != nil {
		return err
	}
	s.migrated, err = s.allPass(followsMigration)
	if err != nil {
		return err
	}
	if !s.migrated {
		n.Warn(fmt.Errorf("capture had lapsed, and is mended; what was written meanwhile goes to the hub as a reject "+
			"(changes not logged: %d; logged transactions that they may belong to: %d)", s.count(), len(joined)))
	}
	return s.keep(joined)
}

// newSearch returns one whose found the caller closes.
func (n *Node) newSearch() *search {
	return &search{
		Node: n, sums: n.db.ScratchChecksums(), found: spool.NewChanges(), origins: map[schema.Row]*txfile.Change{},
		requests: map[int64]bool{}, lastLogged: map[txfile.TableID]uint64{}, intact: map[column]bool{},
		former: map[schema.Row][]schema.Row{}, dropped: func(txfile.TableID, txfile.ColumnID) bool { return false },
	}
}

// count returns how many changes it has found.
func (s *search) count() int { return len(s.priors) + s.found.Len() + len(s.deletes) }

// allPass reports whether all that it has found passes a test.
func (s *search) allPass(test func(txfile.Change) bool) (bool, error) {
	all := !slices.ContainsFunc(s.priors, func(p prior) bool { return !test(*p.change) })
	err := s.eachFound(func(c txfile.Change) error {
		all = all && test(c)
		return nil
	})
	return all, err
}

// run searches. Requests above lastRequest should be in the log.
func (s *search) run(lastRequest int64) error {
	if err := s.followPending(); err != nil {
		return err
	}
	for _, t := range parentsFirst(s.schema.Tables) {
		if err := s.compare(t); err != nil {
			return err
		}
	}
	// A row that was both made and deleted unlogged cannot be told whole.
	partial := map[*txfile.Change]bool{}
	for _, origin := range s.origins {
		partial[origin] = true
	}
	s.priors = slices.DeleteFunc(s.priors, func(p prior) bool { return partial[p.change] })
	return s.findRequests(lastRequest)
}

// followPending brings the checksums up to what the tables should hold.
func (s *search) followPending() error {
	if err := s.db.EachUndo(s.apply); err != nil && !errors.Is(err, store.ErrLogDamaged) {
		return err
	}
	pending, err := s.pending()
	if err != nil {
		return err
	}
	for _, tx := range pending {
		var err error
		switch tx.State {
		case store.TxLive:
			at := place{tx: tx.Number}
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

func (s *search) apply(c txfile.Change) error {
	if c.Op == txfile.Request {
		id, _ := c.Key[0].(int64)
		s.requests[id] = true
	}
	t := s.schema.Table(c.Table)
	if t == nil {
		return nil
	}
	if c.Op == txfile.Update && t.Writes(c, t.Key) {
		key, _ := t.After(c, t.Key)
		s.former[t.Row(key)] = append(s.former[t.Row(key)], t.Row(c.Key))
	}
	return s.sums.Apply(t, c)
}

// follow applies a logged change, and finds the unlogged write that it started from, if any.
func (s *search) follow(at place, c txfile.Change) error {
	t := s.schema.Table(c.Table)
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
		s.priors = append(s.priors, prior{at, earlier})
	}
	s.lastLogged[t.ID] = at.tx
	return s.apply(c)
}

// followUnknown learns, from a logged update or delete, how an unlogged insert made its
// row. It returns that insert, unless an earlier change has shown it.
func (s *search) followUnknown(t *schema.Table, c txfile.Change) (first *txfile.Change) {
	origin := s.origins[t.Row(c.Key)]
	if origin == nil {
		origin = &txfile.Change{Op: txfile.Insert, Table: t.ID, Key: c.Key}
		first = origin
	}
	delete(s.origins, t.Row(c.Key))
	complete(t, origin, c.Columns, c.Old)
	if c.Op == txfile.Update {
		key, _ := t.After(c, t.Key)
		s.origins[t.Row(key)] = origin
	}
	return first
}

// complete gives an Insert those of the values that it lacks.
func complete(t *schema.Table, insert *txfile.Change, columns []txfile.ColumnID, values []any) {
	for i, id := range columns {
		if !slices.Contains(insert.Columns, id) && !slices.Contains(t.Key, t.ColumnByID(id)) {
			insert.Columns, insert.New = append(insert.Columns, id), append(insert.New, values[i])
		}
	}
}

// update returns the unlogged update of those of a row's values, in New, that are not as
// its checksums say, or nil.
func (s *search) update(t *schema.Table, sums store.RowSums, row txfile.Change) *txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: row.Key}
	summed := s.sums.Summed(t)
	compare := func(at int, v any) {
		c := &t.Columns[summed[at]]
		switch {
		case protocol.Checksum(c, v) == sums.At(at):
			if v != nil {
				s.intact[column{t.ID, c.ID}] = true
			}
		case !slices.Contains(update.Columns, c.ID) && !s.dropped(t.ID, c.ID):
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
	return &update
}

// deletion returns the unlogged delete of a row.
func (s *search) deletion(t *schema.Table, key []any, sums store.RowSums) *txfile.Change {
	c := &txfile.Change{Op: txfile.Delete, Table: t.ID, Key: key}
	for at, column := range s.sums.Summed(t) {
		if at >= len(key) {
			c.Columns, c.Old = append(c.Columns, t.Columns[column].ID), append(c.Old, protocol.Unknown(sums.At(at)))
		}
	}
	return c
}

// compare sets a table's rows against their checksums, which it uses up.
func (s *search) compare(t *schema.Table) error {
	if s.dropped(t.ID, t.Columns[t.Key[0]].ID) {
		return nil
	}
	err := s.sums.Scan(t, func(row txfile.Change) error {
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
		origin := s.origins[t.Row(row.Key)]
		if origin == nil {
			return s.found.Write(row)
		}
		complete(t, origin, row.Columns, row.New)
		delete(s.origins, t.Row(row.Key))
		return nil
	})
	if err != nil {
		return err
	}
	return s.sums.Each(t, func(key []any, sums store.RowSums) { s.deletes = append(s.deletes, *s.deletion(t, key, sums)) })
}

func (s *search) findRequests(after int64) error {
	return s.db.PendingRequests(after, func(id int64, request txfile.Change) error {
		if s.requests[id] {
			return nil
		}
		return s.found.Write(request)
	})
}
