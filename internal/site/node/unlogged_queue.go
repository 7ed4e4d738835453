package node

import (
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// queueUnloggedWrites makes a pending transaction of all that was written past capture,
// for the hub to keep as a reject. rebuilt has the tables that had lost their triggers.
func (n *Node) queueUnloggedWrites(rebuilt map[txfile.TableID]bool) error {
	verified, err := n.db.Verified()
	if err != nil {
		return err
	}
	rebuilds, err := n.migrations.recordRebuilds(rebuilt)
	if err != nil {
		return err
	}
	s := newUnloggedSearch(n)
	defer s.close()
	if err := s.run(verified.Request); err != nil {
		return err
	}
	if s.count() == 0 {
		return nil
	}
	related, err := s.relatedTxs(verified, rebuilt)
	if err != nil {
		return err
	}
	s.migrated, err = s.allPass(rebuilds.followsMigration)
	if err != nil {
		return err
	}
	if !s.migrated {
		n.warn(fmt.Errorf("capture had lapsed, and is mended; what was written meanwhile goes to the hub as a reject "+
			"(changes not logged: %d; logged transactions that they may belong to: %d)", s.count(), len(related)))
	}
	return s.queue(related)
}

// allPass reports whether all the changes that the search has found pass a test.
func (s *unloggedSearch) allPass(test func(txfile.Change) bool) (bool, error) {
	all := !slices.ContainsFunc(s.priors, func(p priorWrite) bool { return !test(*p.change) })
	err := s.eachFound(func(c txfile.Change) error {
		all = all && test(c)
		return nil
	})
	return all, err
}

// relatedTxs returns the logged transactions that an unlogged write may be a part of:
// all since the last search, but for those that certainly ended before the lapse began.
//
// A rebuilt table still had its triggers when its last change was logged, and at the start of any
// transaction that found the schema unchanged. Of other lapses, the start is not known.
func (s *unloggedSearch) relatedTxs(verified store.Verification, rebuilt map[txfile.TableID]bool) ([]store.Tx, error) {
	first := txfile.TxNumber(math.MaxUint64)
	err := s.eachFound(func(c txfile.Change) error {
		if rebuilt[c.Table] {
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
func (s *unloggedSearch) liveAfter(number txfile.TxNumber) ([]store.Tx, error) {
	txs, err := s.db.Txs(number)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(txs, func(tx store.Tx) bool { return tx.State != store.TxLive }), nil
}

// queue stores what was found as one transaction, which takes in the logged transactions. Changes
// that empty whole columns and tables get a second transaction, so that an operator can apply the
// edits, and not the effects of a migration that was undone.
func (s *unloggedSearch) queue(logged []store.Tx) error {
	edits, err := s.withTriggerEffects(func(each func(txfile.Change) error) error {
		if err := s.eachLogged(logged, each); err != nil {
			return err
		}
		return s.eachPart(false, each)
	})
	if err != nil {
		return err
	}
	number, err := s.queueUnlogged(false, edits)
	if err != nil {
		return err
	}
	if s.migrated {
		s.node.state.LastMigratedTx = max(s.node.state.LastMigratedTx, number)
	}
	for _, tx := range logged {
		if err := s.db.JoinTx(tx.Number, number, protocol.Report{Joined: &tx.Changes}.Change()); err != nil {
			return err
		}
	}
	emptying := func(each func(txfile.Change) error) error { return s.eachPart(true, each) }
	_, err = s.queueUnlogged(true, emptying)
	return err
}

// withTriggerEffects returns the same changes, with those marked that the node's triggers may have made.
func (s *unloggedSearch) withTriggerEffects(changes changeStream) (changeStream, error) {
	effects, err := s.db.GuessTriggerEffects(s.node.schema)
	if err != nil {
		return nil, err
	}
	err = changes(func(c txfile.Change) error {
		effects.Note(c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return func(each func(txfile.Change) error) error {
		return changes(func(c txfile.Change) error { return each(effects.Mark(c)) })
	}, nil
}

// queueUnlogged makes a transaction of some changes, and returns its number, or 0 if there are none.
// Its report names the rows that the hub must send with the verdict.
func (s *unloggedSearch) queueUnlogged(emptied bool, changes changeStream) (txfile.TxNumber, error) {
	rows := newRowSet()
	count := 0
	err := changes(func(c txfile.Change) error {
		count++
		t := s.node.schema.Table(c.Table)
		if t == nil {
			return nil
		}
		if s.migrated && c.Op == txfile.Insert {
			return nil // the node can take the insert back by itself
		}
		s.cover(rows.rows, t.Row(c.Key))
		if s.migrated {
			return nil
		}
		return s.node.copyValues(t, c)
	})
	if err != nil {
		return 0, err
	}
	if count == 0 {
		return 0, nil
	}
	unlogged := &protocol.Unlogged{Scope: rows.scope(), Emptied: emptied, Migrated: s.migrated}
	return s.node.queueTx(store.TxUnlogged, withReport(protocol.Report{Unlogged: unlogged}, changes))
}

// cover adds a row to a scope, with the keys that it gets back if its moves are rejected.
func (s *unloggedSearch) cover(scope map[schema.Row]bool, row schema.Row) {
	if scope[row] {
		return
	}
	scope[row] = true
	for _, former := range s.formerKeys[row] {
		s.cover(scope, former)
	}
}

// eachLogged gives the changes of some logged transactions, with all the priors in their places.
func (s *unloggedSearch) eachLogged(logged []store.Tx, give func(txfile.Change) error) error {
	priors := s.priors
	givePriors := func(upTo changePosition) error {
		for ; len(priors) > 0 && !upTo.precedes(priors[0].before); priors = priors[1:] {
			if err := give(*priors[0].change); err != nil {
				return err
			}
		}
		return nil
	}
	for _, tx := range logged {
		at := changePosition{tx: tx.Number}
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
	return givePriors(changePosition{tx: math.MaxUint64})
}

// eachFound gives the unlogged changes but the priors, in an order in which the hub can
// apply them: a delete may free a unique value, but must not cascade to rows that were moved away.
func (s *unloggedSearch) eachFound(give func(txfile.Change) error) error {
	parents := map[txfile.TableID]bool{}
	for _, l := range schema.Links(s.node.schema.Tables) {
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

// eachPart is eachFound for the parts of changes that empty a column or a table, or without emptied, for the rest.
func (s *unloggedSearch) eachPart(emptied bool, give func(txfile.Change) error) error {
	return s.eachFound(func(c txfile.Change) error {
		if part, found := s.part(c, emptied); found {
			return give(part)
		}
		return nil
	})
}

// part returns the part of a change that eachPart gives, and whether there is any.
func (s *unloggedSearch) part(c txfile.Change, emptied bool) (txfile.Change, bool) {
	if s.migrated { // a migration puts nothing back empty
		return c, !emptied
	}
	switch c.Op {
	case txfile.Delete:
		t := s.node.schema.Table(c.Table)
		return c, s.intact[tableColumn{t.ID, t.Columns[t.Key[0]].ID}] != emptied
	case txfile.Update:
		part := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
		for i, id := range c.Columns {
			empties := c.New[i] == nil && !s.intact[tableColumn{c.Table, id}]
			if empties == emptied {
				part.Columns = append(part.Columns, id)
				part.Old = append(part.Old, c.Old[i])
				part.New = append(part.New, c.New[i])
			}
		}
		return part, part.Columns != nil
	}
	return c, !emptied
}
