package apply

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// This file gives new keys to a node's rows: keys that an operator chose, and leased keys for rows that would collide.

// mayRenumber reports whether the table's colliding rows get new keys in a transaction.
func (t *table) mayRenumber(tx *Transaction) bool {
	return (t.Renumber || tx.correction.Renumber) && t.hasOwnKeys()
}

// hasOwnKeys reports whether new keys can be leased for the table's rows. A key that is also a foreign key takes
// its new value from its parent alone.
func (t *table) hasOwnKeys() bool {
	includesKey := func(l parentLink) bool { return slices.Contains(l.Columns, t.Key[0]) }
	return t.Bits != 0 && len(t.Key) == 1 && !slices.ContainsFunc(t.parents, includesKey)
}

// assignNewKeys records the keys that the operator chose for the current transaction. With renumberCollisions, it also
// gives new keys to the rows that would collide.
func (a *attempt) assignNewKeys(renumberCollisions bool) error {
	if err := a.recordCorrectedKeys(); err != nil {
		return err
	}
	if !renumberCollisions {
		return nil
	}
	return a.renumberTogether([]*Transaction{a.tx})
}

// renumberGroup gives new keys to the colliding rows of a group, before any of its transactions is applied.
// It leaves a key that the group has used before the insert. If that key collides, the group fails.
func (a *attempt) renumberGroup(txs []*Transaction) error {
	if len(txs) == 1 || !a.session.renumbersByRule() {
		return nil
	}
	for _, tx := range txs {
		found, err := a.work.findRepeats(tx)
		if err != nil {
			return err
		}
		tx.repeats = found
	}
	return a.renumberTogether(txs)
}

// renumbersByRule reports whether any table has `renumber`.
func (s *Session) renumbersByRule() bool {
	return slices.ContainsFunc(s.Plan.Tables, func(t *plan.Table) bool { return t.Renumber })
}

// renumberTogether gives new keys to the rows that the transactions insert under keys which are taken now.
// It may leave any of them as the current transaction.
func (a *attempt) renumberTogether(txs []*Transaction) error {
	inserts := map[*table][]insertedKey{}
	used := map[schema.Row]bool{}
	for _, tx := range txs {
		if err := a.findRenumberableInserts(tx, inserts, used); err != nil {
			return err
		}
	}
	a.tx = txs[0]
	for _, planned := range a.session.Plan.Tables {
		t := a.catalog.tables[planned.ID]
		if err := a.renumberCollisions(t, inserts[t], used); err != nil {
			return err
		}
	}
	return nil
}

// recordCorrectedKeys records the keys that the operator chose.
func (a *attempt) recordCorrectedKeys() error {
	if a.tx.patch == nil {
		return nil
	}
	for _, k := range a.tx.patch.Rekeyed {
		if err := a.recordNewKey(k.Table, k.Old, k.New); err != nil {
			return err
		}
	}
	return a.notifyOfCompositeKeys()
}

// insertedKey is the key of a row that a transaction inserts.
type insertedKey struct {
	tx *Transaction
	// written is the key that the node wrote, which names the row.
	written any
	// corrected is the key that the row would get, with which it may collide.
	corrected any
}

// findRenumberableInserts adds to inserts, by table, a transaction's inserts that may get new keys. It adds to used
// all the keys that the transaction uses in such tables.
func (a *attempt) findRenumberableInserts(
	tx *Transaction, inserts map[*table][]insertedKey, used map[schema.Row]bool,
) error {
	number := 0
	return txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		t := a.catalog.tables[c.Table]
		if t == nil || len(c.Key) != 1 || !t.mayRenumber(tx) || tx.skips(number) {
			return nil
		}
		key := a.work.corrected(tx, number, c).Key
		if !used[t.Row(key)] && c.Op == txfile.Insert {
			inserts[t] = append(inserts[t], insertedKey{tx: tx, written: c.Key[0], corrected: key[0]})
		}
		used[t.Row(key)] = true
		return nil
	})
}

// renumberCollisions gives new keys to those of a table's inserts whose keys are taken.
func (a *attempt) renumberCollisions(t *table, inserts []insertedKey, used map[schema.Row]bool) error {
	taken, err := a.findTakenKeys(t, inserts)
	if err != nil {
		return err
	}
	var free sequence.Block
	for _, insert := range inserts {
		if !taken[t.Row([]any{insert.corrected})] {
			continue
		}
		key, err := a.takeUnusedKey(t, &free, int64(len(taken)), used)
		if errors.Is(err, sequence.ErrNoKeys) {
			const cause = "another row at the hub has that key, and no new keys are left"
			return t.fail(rejects.Collision, []any{insert.written}, cause)
		}
		if err != nil {
			return err
		}
		a.tx = insert.tx
		if err := a.recordNewKey(t.ID, insert.written, key); err != nil {
			return err
		}
		a.traceLease(key)
	}
	return nil
}

// findTakenKeys returns the keys of some inserts that the hub's rows have, or that the node may not use.
func (a *attempt) findTakenKeys(t *table, inserts []insertedKey) (map[schema.Row]bool, error) {
	var keys [][]any
	for _, insert := range inserts {
		keys = append(keys, []any{insert.corrected})
	}
	taken := map[schema.Row]bool{}
	err := a.readRows(t, t.Key, t.Key, keys, func(r *row) error {
		taken[t.Row(r.pick(t.Key))] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := a.addRefusedKeys(t, keys, taken); err != nil {
		return nil, err
	}
	return taken, nil
}

// takeUnusedKey takes the next key from free that is not in used. Whenever free is empty, it leases count more keys.
func (a *attempt) takeUnusedKey(t *table, free *sequence.Block, count int64, used map[schema.Row]bool) (int64, error) {
	for {
		for free.Size() > 0 {
			key := free.Next
			free.Next++
			if !used[t.Row([]any{key})] {
				return key, nil
			}
		}
		leased, err := a.ledger.Leases().Take(t.Table, 0, count)
		if err != nil {
			return 0, err
		}
		*free = leased
	}
}

// notifyOfCompositeKeys tells the node which keys of several columns the operator has changed,
// so that the node's own columns find their rows.
func (a *attempt) notifyOfCompositeKeys() error {
	number := 0
	return txfile.Each(a.tx.changes, func(c txfile.Change) error {
		number++
		t := a.catalog.tableOf(c)
		if t == nil || len(t.Key) < 2 || !t.Writes(c, t.Key) {
			return nil
		}
		c = a.work.renumbering.Apply(a.tx.writer, c)
		oldKey, _ := t.After(c, t.Key)
		newKey, _ := t.After(a.tx.patch.Apply(number, c), t.Key)
		if slices.EqualFunc(oldKey, newKey, value.Same) {
			return nil
		}
		return a.work.notifyAbout(a.tx, protocol.Notice{Renumbered: &protocol.Renumbered{
			Table: t.ID,
			Old:   protocol.EncodeKey(oldKey),
			New:   protocol.EncodeKey(newKey),
			Tx:    a.tx.writer.Tx,
			Until: a.tx.until,
		}})
	})
}

// recordNewKey records the new key of a row whose key has one column, and tells the node.
func (a *attempt) recordNewKey(table txfile.TableID, oldKey, newKey any) error {
	return a.recordNewKeyWith(ledger.Notice{}, table, oldKey, newKey)
}

// recordNewKeyWith is recordNewKey with the notice that tells the node, which it completes.
func (a *attempt) recordNewKeyWith(notice ledger.Notice, table txfile.TableID, oldKey, newKey any) error {
	writer := a.tx.writer
	mark := depend.Mark{Incarnation: writer.Incarnation, Tx: writer.Tx, Until: a.tx.until}
	given := renumber.NewKey{Mark: mark, Table: table, Old: oldKey, New: newKey}
	a.work.renumbering.Add(given)
	if err := a.ledger.NewKeys().Save(a.node.ID, given); err != nil {
		return err
	}
	oldJSON, err := json.Marshal(value.JSON(oldKey))
	if err != nil {
		return err
	}
	newJSON, err := json.Marshal(value.JSON(newKey))
	if err != nil {
		return err
	}
	notice.Renumbered = &protocol.Renumbered{
		Table: table, Old: oldJSON, New: newJSON, Tx: mark.Tx, Until: mark.Until, ByTrigger: notice.ByTrigger,
	}
	return a.work.notify(a.tx, notice)
}
