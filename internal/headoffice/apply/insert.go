package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

const causeNotOwn = "the new row would not be this node's own"

// insert applies a node's insert.
func (a *attempt) insert(t *table, key []any, c txfile.Change) error {
	r, err := a.newRow(t, key, c)
	if err != nil {
		return err
	}
	if err := a.fill(t, key, r); err != nil {
		return err
	}
	own, err := a.authoriseInsert(t, key, r)
	if err != nil {
		return err
	}
	if err := a.validate(t, txfile.Insert, key, r.known, nil, r); err != nil {
		return err
	}
	a.noteReferences(t, key, r, r.known)
	if t.hasInstead(txfile.Insert) {
		return a.insertInstead(t, key, r)
	}
	// The database would not say which row collides, and has no index to refuse a duplicate of
	// a key that only the rules declare, or that has a NULL.
	if a.stepwise || t.KeyUndeclared || slices.Contains(key, nil) {
		if err := a.checkKeyIsFree(t, key, nil); err != nil {
			return a.judgeCollision(t, key, r, err)
		}
	}
	if err := a.writeInsert(t, key, r, own); err != nil {
		return err
	}
	a.authority.RecordInsert(t.Table, key)
	a.queueChecks(t, key, c)
	return nil
}

// authoriseInsert fails a new row that would not be the node's own. If that depends on a value which the hub
// has yet to fill in, it only reports how the row stands so far, and checkWrittenOwn decides.
func (a *attempt) authoriseInsert(t *table, key []any, r *row) (own bool, err error) {
	own, err = a.authority.MayInsert(t.Table, t.routed(r))
	if err != nil {
		return false, err
	}
	if err := a.checkForwardReferences(); err != nil {
		return false, err
	}
	checkedLater := t.routedByHubValue && !t.hasInstead(txfile.Insert)
	if own || checkedLater {
		return own, nil
	}
	return false, a.deny(t, key, causeNotOwn)
}

// writeInsert writes a new row. own is what authoriseInsert has reported.
func (a *attempt) writeInsert(t *table, key []any, r *row, own bool) error {
	values := r.values
	if len(r.known) < len(values) || !slices.IsSorted(r.known) {
		values = r.pick(r.known)
	}
	if err := a.write(t, key, engine.Write{Op: txfile.Insert, Columns: r.known, Values: values}); err != nil {
		return err
	}
	if t.routedByHubValue {
		return a.checkWrittenOwn(t, key, own)
	}
	if _, cached := a.rows[t.Row(key)]; cached {
		a.noteOwnEdit(t, r, history.Inserted, nil)
		a.rows[t.Row(key)] = r
	}
	return nil
}

// checkWrittenOwn authorises a new row once the hub has filled in what routes it. If a trigger has
// deleted the row, own decides.
func (a *attempt) checkWrittenOwn(t *table, key []any, own bool) error {
	r, err := a.reread(t, key)
	if err != nil {
		return err
	}
	if r != nil {
		own, err = a.authority.MayInsert(t.Table, t.routed(r))
		if err != nil {
			return err
		}
	}
	if own {
		return nil
	}
	return a.deny(t, key, causeNotOwn)
}

// checkKeyIsFree fails if the hub has a row with the key. Such rows are never merged. If a row is getting the
// key by an update, old is the key that it has: under an application's collation, the new key may find that row.
func (a *attempt) checkKeyIsFree(t *table, key, old []any) error {
	existing, err := a.reread(t, key)
	if err != nil {
		return err
	}
	if existing != nil && (old == nil || t.nameOf(existing) != t.Row(old)) {
		return t.fail(rejects.Collision, key, "another row at the hub has that key")
	}
	return nil
}

// judgeCollision returns the error of checkKeyIsFree for an insert, unless the hub has the very same row.
// Two rows with a generated key, or with numbers in them, may be equal and still be different rows.
func (a *attempt) judgeCollision(t *table, key []any, r *row, collision error) error {
	f := asFailure(collision)
	if f == nil || history.GeneratesKeys(t.Table.Table) || t.Serial != 0 {
		return collision
	}
	existing, err := a.getRow(t, key, t.columnIDs())
	if err != nil {
		return err
	}
	if existing == nil || !t.agreesWith(r, existing) {
		return collision
	}
	a.noteAgreement(f)
	return nil
}

// agreesWith reports whether an existing row has every value of an inserted one, with no number outside the key.
func (t *table) agreesWith(inserted, existing *row) bool {
	for _, column := range inserted.known {
		v := inserted.values[column]
		if !value.Same(v, existing.values[column]) || !slices.Contains(t.Key, column) && t.isNumber(column, v) {
			return false
		}
	}
	return true
}

// newRow returns the row that an insert writes. What a node may not set is left for the hub to fill in.
func (a *attempt) newRow(t *table, key []any, c txfile.Change) (*row, error) {
	r := t.emptyRow()
	var buffer [32]int
	columns := append(buffer[:0], t.Key...)
	for i, column := range t.Key {
		r.values[column] = key[i]
	}
	for i, id := range c.Columns {
		f, v := a.fieldOf(t, id), c.New[i]
		if f == nil || slices.Contains(t.Key, f.Column) {
			if err := a.checkDroppedColumn(t, key, id, v); err != nil {
				return nil, err
			}
			continue
		}
		if t.isComputed(f) {
			continue
		}
		if f.Readonly && !a.tx.patch.Sets(a.number, id) {
			unset, err := t.isDefault(f.Column, v)
			if err != nil {
				return nil, err
			}
			if unset {
				continue
			}
			if err := a.deny(t, key, causeNotSettable, f.Name); err != nil {
				return nil, err
			}
		}
		canonical, err := a.canonicalValue(t, key, f.Column, v)
		if err != nil {
			return nil, err
		}
		r.values[f.Column] = canonical
		columns = append(columns, f.Column)
	}
	if !slices.Equal(columns, t.insertColumns) {
		t.insertColumns = slices.Clone(columns)
	}
	r.known = t.insertColumns
	return r, nil
}

// fill gives a new row the values of the table's `fill`, in the columns that the row lacks, and in
// required columns where it has NULL.
func (a *attempt) fill(t *table, key []any, r *row) error {
	for _, f := range t.Fill {
		has := slices.Contains(r.known, f.Column)
		if has && (r.values[f.Column] != nil || !t.Columns[f.Column].NotNull) {
			continue
		}
		filled, err := a.fillValue(t, key, r, f)
		if err != nil {
			return err
		}
		r.values[f.Column] = filled
		if !has {
			r.known = append(slices.Clip(r.known), f.Column)
		}
	}
	return nil
}

// fillValue runs the SQL of one `fill` on a new row, and returns the canonical result.
func (a *attempt) fillValue(t *table, key []any, r *row, f plan.Fill) (any, error) {
	args := map[string]any{"node": a.node.Name}
	for i, v := range r.values {
		args[fmt.Sprint("c", i)] = v
	}
	if err := a.flush(); err != nil { // the SQL may read what the transaction has written
		return nil, err
	}
	var result any
	_, err := a.ledger.Tx.Run(f.SQL, args, func(row []any) error {
		result = row[0]
		return nil
	})
	if err != nil {
		return nil, wrapRefusal(err, t, key)
	}
	canonical, err := a.session.DB.Canonical(&t.Columns[f.Column], result)
	return canonical, wrapRefusal(err, t, key)
}
