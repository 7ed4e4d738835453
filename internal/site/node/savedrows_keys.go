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

// renumber gives the entries the new keys of their rows.
func (s *savedRows) renumber(keys *renumber.Map) error {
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
