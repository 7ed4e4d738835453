package node

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// decidedRow is an entry of savedRows whose change the hub has applied or discarded.
type decidedRow struct {
	row   schema.Row
	saved *store.SavedRow
	// state is the state of the change's reject, or empty if it had none.
	state rejects.State
}

// listDecided returns the decided entries, those of the oldest transaction first.
func (s *savedRows) listDecided() (all []decidedRow, err error) {
	if len(s.byTx) == 0 {
		return nil, nil
	}
	spans, err := s.db.RejectedSpans(0)
	if err != nil {
		return nil, err
	}
	for _, tx := range slices.Sorted(maps.Keys(s.byTx)) {
		for row, saved := range s.byTx[tx] {
			state := stateOfChange(spans[tx], saved.Change)
			if s.node.state.hasVerdict(tx) && (state == "" || state.Closed()) {
				all = append(all, decidedRow{row, saved, state})
			}
		}
	}
	return all, nil
}

// expectDecided comes before a cycle's rows. It has the writer expect the rows of the transactions that the
// hub has applied, and returns all decided entries, for closeDecided.
func (s *savedRows) expectDecided() ([]decidedRow, error) {
	decided, err := s.listDecided()
	if err != nil {
		return nil, err
	}
	expected := map[schema.Row]*store.SavedRow{}
	s.moving = map[schema.Row]bool{}
	for _, d := range decided {
		if d.state == rejects.Discarded || d.saved.KeyState == store.KeyShared {
			continue
		}
		expected[d.row] = d.saved
		s.writer.takenBack[d.row] = true
		if err := s.rereadMoved(d.saved); err != nil {
			return nil, err
		}
	}
	s.writer.expect(expected)
	return decided, nil
}

// rereadMoved reads an entry anew if only its row's change of key was out, since the
// application may have gone on writing to that row.
func (s *savedRows) rereadMoved(saved *store.SavedRow) error {
	t, _, err := s.find(saved)
	if err != nil {
		return err
	}
	if t == nil {
		return nil
	}
	was, err := s.db.OwnDataOf(saved)
	if err != nil {
		return err
	}
	if !was.Moved || s.isOut(t.Row(was.Key), saved.Tx) {
		return nil
	}
	there, err := s.writer.exists(t, was.Key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	s.moving[t.Row(was.Key)] = true
	own, err := s.writer.readOwnData(t, was.Key)
	if err != nil {
		return err
	}
	own.Moved = true
	return s.db.UpdateOwnData(saved, own)
}

// isOut reports whether a transaction up to that number made the row, and the row has not returned.
func (s *savedRows) isOut(row schema.Row, upTo txfile.TxNumber) bool {
	for tx, rows := range s.byTx {
		if tx <= upTo && rows[row] != nil {
			return true
		}
	}
	return false
}

// closeDecided ends the decided entries, once a cycle's rows have been applied.
func (s *savedRows) closeDecided(decided []decidedRow) error {
	for _, d := range decided {
		if err := s.close(d); err != nil {
			return err
		}
		if len(s.byTx[d.saved.Tx]) == 0 {
			delete(s.byTx, d.saved.Tx)
		}
	}
	s.writer.expect(nil)
	return nil
}

// close ends one entry. If the row of a reject has not come back, what was attached to it is
// copied to satchel_overwritten.
func (s *savedRows) close(d decidedRow) error {
	saved := d.saved
	expected := s.writer.expected[d.row] == saved
	returned := s.writer.returned[saved] || saved.KeyState == store.KeyShared
	if !returned && expected && s.node.state.Refused != nil && saved.KeyState == store.KeyVacant {
		return nil // the row may be among those set aside
	}
	// The hub sends a row that was deleted and saved again as an update.
	cameAsUpdate := expected && (saved.KeyState == store.KeyReplaced || saved.KeyState == store.KeyReplacedAndOut)
	if !returned && (d.state != "" || cameAsUpdate) {
		if err := s.placeOrCopy(saved, cameAsUpdate); err != nil {
			return err
		}
	}
	delete(s.byTx[saved.Tx], d.row)
	return s.db.DropSavedRow(saved)
}

// placeOrCopy puts an entry's values into the row with its key, if place is set and
// there is such a row, and otherwise into satchel_overwritten.
func (s *savedRows) placeOrCopy(saved *store.SavedRow, place bool) error {
	own, err := s.db.OwnDataOf(saved)
	if err != nil {
		return err
	}
	t, there, err := s.find(saved)
	if err != nil {
		return err
	}
	if place && there {
		if err := s.writer.setOwnOrCopy(t, saved.Key, own); err != nil {
			return err
		}
		if saved.KeyState == store.KeyReplaced {
			return nil // findReplacing has attached the referrers
		}
		return s.writer.attach(t, saved.Key, own)
	}
	if own.Moved && (t == nil || !s.moving[t.Row(own.Key)]) {
		return nil // the row has kept its key, and all that it had
	}
	name := fmt.Sprint("#", saved.Table)
	if t != nil {
		name = t.Name
	}
	return s.writer.copyOwn(name, saved.Key, own)
}
