package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// renumber gives the entries the new keys of their rows. added has the keys that the node has just recorded.
func (s *savedRows) renumber(added []store.NewKey) error {
	if len(added) == 0 || len(s.byTx) == 0 {
		return nil
	}
	keys, err := s.renumberingBy(added)
	if err != nil {
		return err
	}
	for _, saved := range s.unindexAll() {
		renumbered := func(key []any) []any {
			insert := txfile.Change{Op: txfile.Insert, Table: saved.Table, Key: key}
			return keys.Apply(depend.Writer{Tx: saved.Tx, Base: saved.Base}, insert).Key
		}
		own, err := s.db.OwnDataOf(saved)
		if err != nil {
			return err
		}
		if own.Moved {
			own.Key = renumbered(own.Key)
			if err := s.db.UpdateOwnData(saved, own); err != nil {
				return err
			}
		}
		if err := s.rekey(saved, renumbered(saved.Key)); err != nil {
			return err
		}
	}
	return nil
}

// renumberingBy maps the keys that the entries have now to the added keys. The hub names a row by the key that
// the node wrote, which an entry no longer has if it has followed an earlier new key for the same old one.
func (s *savedRows) renumberingBy(added []store.NewKey) (*renumber.Map, error) {
	earlier, err := s.earlierKeys(added)
	if err != nil {
		return nil, err
	}
	keys := renumber.NewMap(depend.NewSchema(s.node.schema.Tables))
	for _, key := range added {
		addNewKey(keys, key)
		for _, followed := range earlier[s.oldRowOf(key)] {
			if followed.Tx > key.Tx {
				continue // the key of the later transaction stands
			}
			again := key
			again.Old = followed.New
			again.Until = min(key.Until, followed.Until)
			addNewKey(keys, again)
		}
	}
	return keys, nil
}

// earlierKeys returns, by old row, the new keys that the entries may have followed before those were added.
func (s *savedRows) earlierKeys(added []store.NewKey) (map[schema.Row][]store.NewKey, error) {
	base := s.node.state.cycle()
	for _, rows := range s.byTx {
		for _, saved := range rows {
			base = min(base, saved.Base)
		}
	}
	recorded, err := s.db.NewKeysAfter(base)
	if err != nil {
		return nil, err
	}
	earlier := map[schema.Row][]store.NewKey{}
	for _, key := range recorded {
		row := s.oldRowOf(key)
		earlier[row] = append(earlier[row], key)
	}
	for _, key := range added {
		row := s.oldRowOf(key)
		earlier[row] = slices.DeleteFunc(earlier[row], func(k store.NewKey) bool {
			return k.Tx == key.Tx && value.Same(k.New, key.New)
		})
	}
	return earlier, nil
}

// oldRowOf names a renumbered row by its old key. It returns no name if the table has gone, or has another key.
func (s *savedRows) oldRowOf(key store.NewKey) schema.Row {
	if t := s.node.schema.Table(key.Table); t != nil && len(t.Key) == 1 {
		return t.Row([]any{key.Old})
	}
	return schema.Row{}
}

// respell files each entry under its key in the schema's forms.
func (s *savedRows) respell() error {
	for _, saved := range s.unindexAll() {
		key := keyInForms(s.node.schema, saved.Table, saved.Key)
		unchanged := slices.EqualFunc(key, saved.Key, value.Same)
		saved.Key = key
		s.index(saved)
		if unchanged {
			continue
		}
		if err := s.db.UpdateSavedRow(saved); err != nil {
			return err
		}
	}
	return nil
}

// correctKey follows an operator's correction of a key of several columns.
func (s *savedRows) correctKey(tx txfile.TxNumber, row schema.Row, key []any) error {
	saved := s.byTx[tx][row]
	if saved == nil {
		return nil
	}
	delete(s.byTx[tx], row)
	return s.rekey(saved, key)
}

// rekey files an entry under a key, which may be the one that it has.
func (s *savedRows) rekey(saved *store.SavedRow, key []any) error {
	if slices.EqualFunc(key, saved.Key, value.Same) {
		s.index(saved)
		return nil
	}
	if err := s.unshare(saved); err != nil {
		return err
	}
	saved.Key = key
	s.index(saved)
	return s.db.UpdateSavedRow(saved)
}

// unshare takes the own values of an adopted row off the hub's row, which has proved to be another.
func (s *savedRows) unshare(saved *store.SavedRow) error {
	if saved.KeyState != store.KeyShared {
		return nil
	}
	saved.KeyState = store.KeyVacant
	t, there, err := s.find(saved)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	defaults := &store.OwnData{Names: t.Names(t.own), Values: make([]any, len(t.own))}
	for i, column := range t.own {
		// A default that is no expression leaves NULL.
		if v, err := s.db.Evaluate(t.Columns[column].Default); err == nil {
			defaults.Values[i] = v
		}
	}
	return engine.IgnoreRefusal(s.writer.setOwn(t, saved.Key, defaults))
}
