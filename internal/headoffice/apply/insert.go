package apply

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

var (
	rights = [...]rules.Accept{txfile.Insert: rules.Insert, txfile.Update: rules.Update, txfile.Delete: rules.Delete}
)

func (a *attempt) insert(t *table, key []any, c txfile.Change) error {
	r, err := a.newRow(t, key, c)
	if err == nil {
		err = a.fill(t, key, r)
	}
	if err != nil {
		return err
	}
	own, err := a.authority.MayInsert(t.Table, t.routed(r))
	if err == nil {
		err = a.checkForwardReferences()
	}
	if err != nil {
		return err
	}
	_, replaced := t.Instead[txfile.Insert]
	if !own && (!t.routedByHubValue || replaced) {
		if err := a.deny(t, key, causeNotOwn); err != nil {
			return err
		}
	}
	if err := a.validate(t, txfile.Insert, key, r.has, nil, r); err != nil {
		return err
	}
	a.noteReferences(t, key, r, r.has)
	if replaced {
		if err := a.reserveKey(t, key, engine.Write{Op: txfile.Insert, Columns: t.Key, Values: key}); err != nil {
			return err
		}
		return a.runInstead(t, txfile.Insert, key, nil, r)
	}
	// A key that the rules alone declare has no index to refuse its twin.
	if a.stepwise || t.KeyUndeclared || slices.Contains(key, nil) {
		if err := a.checkFree(t, key, nil); err != nil {
			return a.insertedAlready(t, key, r, err)
		}
	}
	values := r.values
	if len(r.has) < len(values) || !slices.IsSorted(r.has) {
		values = r.pick(r.has)
	}
	if err := a.write(t, key, engine.Write{Op: txfile.Insert, Columns: r.has, Values: values}); err != nil {
		return err
	}
	if t.routedByHubValue {
		if err := a.checkWrittenOwn(t, key, own); err != nil {
			return err
		}
	} else if _, wanted := a.rows[t.Row(key)]; wanted {
		a.noteWritten(t, r, history.Inserted, nil)
		a.rows[t.Row(key)] = r
	}
	a.authority.RecordInsert(t.Table, key)
	a.queueChecks(t, key, c)
	return nil
}

const causeNotOwn = "the new row would not be this node's own"

// checkWrittenOwn authorises a new row once the hub has filled in what routes it. own
// stands if a trigger has taken the row away.
func (a *attempt) checkWrittenOwn(t *table, key []any, own bool) error {
	r, err := a.reread(t, key)
	if r != nil {
		own, err = a.authority.MayInsert(t.Table, t.routed(r))
	}
	if own || err != nil {
		return err
	}
	return a.deny(t, key, causeNotOwn)
}

// insertedAlready takes an insert that collides, and returns that failure unless the hub
// has the very same row. Two rows with a generated key, or with numbers in them, may
// be alike and yet be two.
func (a *attempt) insertedAlready(t *table, key []any, r *row, collision error) error {
	f := asFailure(collision)
	if f == nil || history.GeneratesKeys(t.Table.Table) || t.Serial != 0 {
		return collision
	}
	taken, err := a.getRow(t, key, t.columnIDs())
	if taken == nil {
		return cmp.Or(err, collision)
	}
	for _, column := range r.has {
		v := r.values[column]
		if !value.Same(v, taken.values[column]) || !slices.Contains(t.Key, column) && t.isNumber(column, v) {
			return collision
		}
	}
	a.noteAgreement(f)
	return nil
}

func (a *attempt) reread(t *table, key []any) (*row, error) {
	delete(a.rows, t.Row(key))
	return a.getRow(t, key, nil)
}

// checkFree fails if the hub has a row with the key. Such rows are never merged.
// Under an application's collation, a row's new key may find that row, at its old one.
func (a *attempt) checkFree(t *table, key, old []any) error {
	taken, err := a.reread(t, key)
	if taken != nil && (old == nil || t.Row(taken.pick(t.Key)) != t.Row(old)) {
		return t.fail(rejects.Collision, key, "another row at the hub has that key")
	}
	return err
}

// newRow returns the row that an insert writes. What a node may not set is left
// for the hub to fill in.
func (a *attempt) newRow(t *table, key []any, c txfile.Change) (*row, error) {
	r := &row{values: make([]any, len(t.Columns))}
	var room [32]int
	columns := append(room[:0], t.Key...)
	for i, column := range t.Key {
		r.values[column] = key[i]
	}
	for i, id := range c.Columns {
		f, v := a.fieldOf(t, id), c.New[i]
		if f == nil || slices.Contains(t.Key, f.Column) {
			if err := a.checkGone(t, key, id, v); err != nil {
				return nil, err
			}
			continue
		}
		if f.Column < 0 || t.Columns[f.Column].Generated {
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
			if err := a.deny(t, key, "nodes may not set %s", f.Name); err != nil {
				return nil, err
			}
		}
		var err error
		r.values[f.Column], err = a.canonical(t, key, f.Column, v)
		if err != nil {
			return nil, err
		}
		columns = append(columns, f.Column)
	}
	if !slices.Equal(columns, t.insertColumns) {
		t.insertColumns = slices.Clone(columns)
	}
	r.has = t.insertColumns
	return r, nil
}

// canonical returns a node's value as the hub's column holds it.
func (a *attempt) canonical(t *table, key []any, column int, v any) (any, error) {
	c := &t.Columns[column]
	v, err := a.session.DB.Canonical(c, v)
	if err == nil || engine.Trouble(err) != nil {
		return v, err
	}
	return nil, t.failValue(key, column, err)
}
