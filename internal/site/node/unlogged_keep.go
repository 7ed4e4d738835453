package node

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// inseparable returns the logged transactions that an unlogged write may be a part of:
// all since the last search, but for those that certainly ended before the lapse began.
//
// A table that has lost its triggers still had them when its last change was logged, and
// at any row of satchel_begin that found the schema unchanged. Of other lapses, the
// start is not known.
func (s *search) inseparable(verified store.Verification, dropped map[txfile.TableID]bool) ([]store.Tx, error) {
	first := uint64(math.MaxUint64)
	err := s.eachFound(func(c txfile.Change) error {
		if dropped[c.Table] {
			first = min(first, max(s.lastLogged[c.Table], verified.Begun))
		} else {
			first = 0
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if first <= verified.Tx || len(s.priors) > 0 {
		first = verified.Tx + 1
	}
	return s.liveAfter(first - 1)
}

// liveAfter returns the transactions after that number which are in the tables as they were logged.
func (s *search) liveAfter(number uint64) ([]store.Tx, error) {
	txs, err := s.db.Txs(number)
	return slices.DeleteFunc(txs, func(tx store.Tx) bool { return tx.State != store.TxLive }), err
}

// keep stores what was found as one transaction, which takes in the logged ones. Changes
// that empty whole columns and tables get another, so that an operator can apply the
// edits, and not the effects of a migration that was undone.
func (s *search) keep(logged []store.Tx) error {
	each := func(add func(txfile.Change) error) error {
		if err := s.eachLogged(logged, add); err != nil {
			return err
		}
		return s.eachPart(false, add)
	}
	suspects, err := s.db.GuessTriggerEffects(s.schema)
	if err != nil {
		return err
	}
	if err := each(func(c txfile.Change) error {
		suspects.Note(c)
		return nil
	}); err != nil {
		return err
	}
	edits, err := s.queueUnlogged(false, func(add func(txfile.Change) error) error {
		return each(func(c txfile.Change) error { return add(suspects.Mark(c)) })
	})
	if err != nil {
		return err
	}
	if s.migrated {
		s.state.Migrated = max(s.state.Migrated, edits)
	}
	for _, tx := range logged {
		if err := s.db.JoinTx(tx.Number, edits, protocol.Report{Joined: &tx.Changes}.Change()); err != nil {
			return err
		}
	}
	_, err = s.queueUnlogged(true, func(add func(txfile.Change) error) error { return s.eachPart(true, add) })
	return err
}

// queueUnlogged makes a transaction of the changes that each gives, if it gives any, and
// returns its number.
func (s *search) queueUnlogged(emptied bool, each func(func(txfile.Change) error) error) (uint64, error) {
	rows := aside{rows: map[schema.Row]bool{}}
	count := 0
	err := each(func(c txfile.Change) error {
		count++
		t := s.schema.Table(c.Table)
		if t == nil {
			return nil
		}
		if s.migrated && c.Op == txfile.Insert {
			return nil // the node can take it back by itself
		}
		s.cover(rows.rows, t.Row(c.Key))
		if s.migrated {
			return nil
		}
		return s.copyValues(t, c)
	})
	if err != nil || count == 0 {
		return 0, err
	}
	report := protocol.Report{Unlogged: &protocol.Unlogged{Scope: rows.scope(), Emptied: emptied, Migrated: s.migrated}}
	return s.queue(store.TxUnlogged, func(add func(txfile.Change) error) error {
		if err := add(report.Change()); err != nil {
			return err
		}
		return each(add)
	})
}

// cover adds a row to a scope, with the keys that it gets back if its moves are rejected.
func (s *search) cover(scope map[schema.Row]bool, row schema.Row) {
	if scope[row] {
		return
	}
	scope[row] = true
	for _, former := range s.former[row] {
		s.cover(scope, former)
	}
}

// eachLogged gives the changes of some logged transactions, with all the priors in their places.
func (s *search) eachLogged(logged []store.Tx, give func(txfile.Change) error) error {
	priors := s.priors
	givePriors := func(upTo place) error {
		for ; len(priors) > 0 && !upTo.precedes(priors[0].before); priors = priors[1:] {
			if err := give(*priors[0].change); err != nil {
				return err
			}
		}
		return nil
	}
	for _, tx := range logged {
		at := place{tx: tx.Number}
		err := s.db.IntactChanges(tx, func(c txfile.Change) error {
			at.index++
			if err := givePriors(at); err != nil {
				return err
			}
			c.Pause = 0 // an unlogged write may belong on either side
			return give(c)
		})
		if err != nil {
			return err
		}
	}
	return givePriors(place{tx: math.MaxUint64})
}

func (p place) precedes(other place) bool {
	return p.tx < other.tx || p.tx == other.tx && p.index < other.index
}

// eachFound gives the unlogged changes but the priors, in an order in which the hub can
// apply them: a delete may free a unique value, but must not cascade to rows that were moved away.
func (s *search) eachFound(give func(txfile.Change) error) error {
	parents := map[txfile.TableID]bool{}
	for _, l := range schema.Links(s.schema.Tables) {
		parents[l.Parent.ID] = true
	}
	deletes := func(ofParents bool) error {
		for _, c := range slices.Backward(s.deletes) {
			if parents[c.Table] != ofParents {
				continue
			}
			if err := give(c); err != nil {
				return err
			}
		}
		return nil
	}
	if err := deletes(false); err != nil {
		return err
	}
	if err := txfile.Each(s.found.Read, give); err != nil {
		return err
	}
	return deletes(true)
}

// eachPart is eachFound for the parts of changes that empty a column or a table, or for the rest.
func (s *search) eachPart(emptied bool, give func(txfile.Change) error) error {
	return s.eachFound(func(c txfile.Change) error {
		if part, found := s.part(c, emptied); found {
			return give(part)
		}
		return nil
	})
}

func (s *search) part(c txfile.Change, emptied bool) (txfile.Change, bool) {
	if s.migrated { // a migration puts nothing back empty
		return c, !emptied
	}
	switch c.Op {
	case txfile.Delete:
		t := s.schema.Table(c.Table)
		return c, s.intact[column{t.ID, t.Columns[t.Key[0]].ID}] != emptied
	case txfile.Update:
		part := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
		for i, id := range c.Columns {
			empties := c.New[i] == nil && !s.intact[column{c.Table, id}]
			if empties == emptied {
				part.Columns = append(part.Columns, id)
				part.Old, part.New = append(part.Old, c.Old[i]), append(part.New, c.New[i])
			}
		}
		return part, part.Columns != nil
	}
	return c, !emptied
}
