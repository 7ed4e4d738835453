package apply

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// mayRenumber reports whether the table's colliding rows get new keys in tx.
// A key that is also a foreign key takes its new value from its parent alone.
func (t *table) mayRenumber(tx *Transaction) bool {
	return (t.Renumber || tx.correction.Renumber) && t.hasOwnKeys()
}

// hasOwnKeys reports whether new keys can be leased for the table's rows.
func (t *table) hasOwnKeys() bool {
	return t.Bits != 0 && len(t.Key) == 1 &&
		!slices.ContainsFunc(t.parents, func(l parentLink) bool { return slices.Contains(l.Columns, t.Key[0]) })
}

// giveKeys records the keys that the operator chose for the transaction in hand
// and, with renumber, gives new ones to the rows that would collide.
func (a *attempt) giveKeys(renumber bool) error {
	if a.tx.patch != nil {
		for _, k := range a.tx.patch.Rekeyed {
			if err := a.giveKey(k.Table, k.Old, k.New); err != nil {
				return err
			}
		}
		if err := a.tellCorrectedKeys(); err != nil {
			return err
		}
	}
	if !renumber {
		return nil
	}
	// A row is named by the node's key, and collides by the key it would get.
	type insert struct{ written, key any }
	inserts := map[*table][]insert{}
	met := map[schema.Row]bool{}
	number := 0
	err := txfile.Each(a.tx.changes, func(c txfile.Change) error {
		number++
		t := a.catalog.tables[c.Table]
		if t == nil || len(c.Key) != 1 || !t.mayRenumber(a.tx) || a.tx.skips(number) {
			return nil
		}
		key := a.work.corrected(a.tx, number, c).Key
		if !met[t.Row(key)] && c.Op == txfile.Insert {
			inserts[t] = append(inserts[t], insert{c.Key[0], key[0]})
		}
		met[t.Row(key)] = true
		return nil
	})
	if err != nil {
		return err
	}
	for _, planned := range a.session.Plan.Tables {
		t := a.catalog.tables[planned.ID]
		var keys [][]any
		for _, row := range inserts[t] {
			keys = append(keys, []any{row.key})
		}
		taken := map[schema.Row]bool{}
		err := a.readRows(t, t.Key, t.Key, keys, func(r *row) error {
			taken[t.Row(r.pick(t.Key))] = true
			return nil
		})
		if err != nil {
			return err
		}
		if err := a.addRefusedKeys(t, keys, taken); err != nil {
			return err
		}
		var free sequence.Block
		for _, row := range inserts[t] {
			if !taken[t.Row([]any{row.key})] {
				continue
			}
			for ; free.Size() == 0 || met[t.Row([]any{free.Next})]; free.Next++ {
				if free.Size() > 0 {
					continue
				}
				free, err = a.ledger.Leases().Take(planned, 0, int64(len(taken)))
				if errors.Is(err, sequence.ErrNoKeys) {
					return t.fail(rejects.Collision, []any{row.written}, "another row at the hub has that key, and no new keys are left")
				}
				if err != nil {
					return err
				}
				free.Next--
			}
			if err := a.giveKey(t.ID, row.written, free.Next); err != nil {
				return err
			}
			a.traceLease(free.Next)
			free.Next++
		}
	}
	return nil
}

// tellCorrectedKeys tells the node which keys of several columns the operator has changed,
// so that its own columns find their rows.
func (a *attempt) tellCorrectedKeys() error {
	number := 0
	return txfile.Each(a.tx.changes, func(c txfile.Change) error {
		number++
		t := a.catalog.tables[c.Table]
		if t == nil || len(t.Key) < 2 || len(c.Key) != len(t.Key) || !wellFormed(c) || !t.Writes(c, t.Key) {
			return nil
		}
		c = a.work.renumbering.Apply(a.tx.writer, c)
		old, _ := t.After(c, t.Key)
		key, _ := t.After(a.tx.patch.Apply(number, c), t.Key)
		if slices.EqualFunc(old, key, value.Same) {
			return nil
		}
		return a.work.notifyAbout(a.tx.writer, protocol.Notice{Renumbered: &protocol.Renumbered{
			Table: t.ID, Old: protocol.EncodeKey(old), New: protocol.EncodeKey(key), Tx: a.tx.writer.Tx, Until: a.tx.until,
		}})
	})
}

func (a *attempt) giveKey(table txfile.TableID, old, key any) error {
	return a.giveKeyWith(ledger.Notice{}, table, old, key)
}

// giveKeyWith records a row's new key, and tells the node in that notice.
func (a *attempt) giveKeyWith(notice ledger.Notice, table txfile.TableID, old, key any) error {
	w := a.tx.writer
	k := renumber.NewKey{Mark: depend.Mark{Incarnation: w.Incarnation, Tx: w.Tx, Until: a.tx.until}, Table: table, Old: old, New: key}
	a.work.renumbering.Add(k)
	if err := a.ledger.NewKeys().Save(a.node.ID, k); err != nil {
		return err
	}
	told := protocol.Renumbered{Table: table, Tx: k.Tx, Until: k.Until, ByTrigger: notice.ByTrigger}
	var err error
	told.Old, err = json.Marshal(value.JSON(old))
	if err != nil {
		return err
	}
	told.New, err = json.Marshal(value.JSON(key))
	if err != nil {
		return err
	}
	notice.Renumbered = &told
	return a.work.notify(w, notice)
}
