package node

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// savedRows holds what the node has attached to the rows that its transactions made, from the taking
// back of those rows until they return: by redo, with the hub's verdict, or when a reject is applied.
// An entry goes by the transaction as well as the key, so that it follows a renumbering, and never
// goes to another row with that key.
type savedRows struct {
	node   *Node
	db     store.DB
	writer *writer
	byTx   map[txfile.TxNumber]map[schema.Row]*store.SavedRow
	// added has the entries that this post-comms has stored.
	added []*store.SavedRow
	// named has the added entries for which the application named the key of a row that it had deleted.
	named map[*store.SavedRow]bool
	// moving has the rows whose change of key by the node comes back with the cycle in hand.
	moving map[schema.Row]bool
}

func loadSavedRows(n *Node) (*savedRows, error) {
	all, err := n.db.SavedRows()
	if err != nil {
		return nil, err
	}
	s := &savedRows{
		node:  n,
		db:    n.db,
		byTx:  map[txfile.TxNumber]map[schema.Row]*store.SavedRow{},
		named: map[*store.SavedRow]bool{},
	}
	for _, saved := range all {
		s.index(saved)
	}
	return s, nil
}

// start sets the writer, and reserves the referrers of the rows that are out.
func (s *savedRows) start(w *writer) error {
	s.writer = w
	for _, rows := range s.byTx {
		for _, saved := range rows {
			t := s.node.schema.Table(saved.Table)
			if t == nil || !w.links.LeadTo(t) {
				continue
			}
			own, err := s.db.OwnDataOf(saved)
			if err != nil {
				return err
			}
			s.reserve(saved, own)
		}
	}
	return nil
}

// reserve keeps the referrers of a row that is out from being taken for those of another row with its key.
func (s *savedRows) reserve(saved *store.SavedRow, own *store.OwnData) {
	if (saved.KeyState == store.KeyVacant || saved.KeyState == store.KeyReplacedAndOut) && !own.Moved {
		s.writer.links.Reserve(own)
	}
}

// rowOf names the row of an entry. If its table has gone, or has another key, it returns false,
// and a name that no row has.
func (s *savedRows) rowOf(saved *store.SavedRow) (schema.Row, bool) {
	if t := s.node.schema.Table(saved.Table); t != nil && len(t.Key) == len(saved.Key) {
		return t.Row(saved.Key), true
	}
	return schema.Row{Key: value.Kind{}.Key(saved.ID)}, false
}

// index files an entry in byTx.
func (s *savedRows) index(saved *store.SavedRow) {
	if s.byTx[saved.Tx] == nil {
		s.byTx[saved.Tx] = map[schema.Row]*store.SavedRow{}
	}
	row, _ := s.rowOf(saved)
	s.byTx[saved.Tx][row] = saved
}

// unindexAll empties byTx, and returns its entries. Keys may swap, so all entries leave before any is filed anew.
func (s *savedRows) unindexAll() (all []*store.SavedRow) {
	for _, rows := range s.byTx {
		all = slices.AppendSeq(all, maps.Values(rows))
	}
	clear(s.byTx)
	return all
}

// add stores what is attached to a row, if anything is. Where a transaction made a row
// twice, the first to be taken back is the one that lasted.
func (s *savedRows) add(saved *store.SavedRow, own *store.OwnData) error {
	if row, _ := s.rowOf(saved); own.Empty() || s.byTx[saved.Tx][row] != nil {
		return nil
	}
	s.index(saved)
	s.reserve(saved, own)
	s.added = append(s.added, saved)
	return s.db.AddSavedRow(saved, own)
}

// find returns the table of an entry, or nil, and whether that table has a row with the entry's key.
func (s *savedRows) find(saved *store.SavedRow) (t *localTable, there bool, err error) {
	if _, named := s.rowOf(saved); !named {
		return nil, false, nil
	}
	t, err = s.writer.table(saved.Table)
	if err != nil {
		return nil, false, err
	}
	there, err = s.writer.exists(t, saved.Key)
	return t, there, err
}

// findReplacing notes, once all is taken back, the rows that were deleted and saved again.
// deleted has the rows that pending work had deleted.
func (s *savedRows) findReplacing(deleted map[schema.Row]bool) error {
	for _, saved := range s.added {
		t, there, err := s.find(saved)
		if err != nil {
			return err
		}
		if !deleted[t.Row(saved.Key)] {
			continue
		}
		saved.KeyState = store.KeyReplacedAndOut
		if there {
			saved.KeyState = store.KeyReplaced
		}
		if err := s.db.UpdateSavedRow(saved); err != nil {
			return err
		}
		own, err := s.db.OwnDataOf(saved)
		if err != nil {
			return err
		}
		if !there || own.Moved { // a moved row has taken its referrers back with it
			continue
		}
		if err := s.writer.attach(t, saved.Key, own); err != nil {
			return err
		}
	}
	return nil
}

// deletedValues returns the own values of a row that a transaction deleted. Capture lacks them until the first
// sync after such a column was added; if the row was saved again, the values of the new row stand in.
func (s *savedRows) deletedValues(tx txfile.TxNumber, row schema.Row) (*store.OwnData, error) {
	own, err := s.db.DeletedValues(tx, row)
	if err != nil {
		return nil, err
	}
	saved := s.byTx[tx][row]
	if !own.Empty() || saved == nil || !s.named[saved] {
		return own, nil
	}
	again, err := s.db.OwnDataOf(saved)
	if err != nil {
		return nil, err
	}
	return &store.OwnData{Names: again.Names, Values: again.Values}, nil
}

// dropTx ends the entries of a transaction that is back in the tables.
func (s *savedRows) dropTx(tx txfile.TxNumber) error {
	for _, saved := range s.byTx[tx] {
		if err := s.db.DropSavedRow(saved); err != nil {
			return err
		}
	}
	delete(s.byTx, tx)
	return nil
}
