package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// rejectAdopted keeps the rows of an adopted database that have the keys of the hub's rows, until an
// operator says whether they are the same rows. Each row is stored as an update of all its
// columns, the key too, so that whatever refers to the row is held behind it.
func (in *intake) rejectAdopted(tx *Transaction) error {
	f, err := in.work.findBlocker(tx)
	if err != nil {
		return err
	}
	if f == nil {
		same, err := in.catalog.differsOnlyInForm(tx)
		if same || err != nil {
			return err
		}
		f, err = in.catalog.adoptionFailure(tx)
		if err != nil {
			return err
		}
	}
	_, err = in.reject(tx, f, func(r *ledger.Reject) { r.Adopted = true })
	return err
}

// adoptionFailure returns the failure that asks an operator whether adopted rows are the hub's.
func (cat *catalog) adoptionFailure(tx *Transaction) (*failure, error) {
	const format = "%s in the adopted database differs from the hub's, and may be another row"
	f := &failure{kind: rejects.Conflict, cause: rejects.CauseAdopted, message: rejects.CauseAdopted}
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		if t := cat.tables[c.Table]; t != nil && f.table == "" {
			f.table = t.Label
			f.change = 1
			f.message = fmt.Sprintf(format, t.rowName(c.Key))
		}
		return nil
	})
	return f, err
}

// decideAdopted returns what an adopted reject means under its correction: inserts, if its rows are not the hub's rows,
// and otherwise updates of what differs. ordered is set if an operator chose the reject. If the reject must still
// wait, or needs a person, the failure says so.
func (p *orderPass) decideAdopted(stored *Transaction, ordered bool) (*Transaction, *failure, error) {
	blocker, err := p.work.findBlocker(stored)
	if blocker != nil || err != nil {
		return stored, blocker, err
	}
	same, err := p.catalog.differsOnlyInForm(stored)
	if err != nil {
		return nil, nil, err
	}
	hasNewKey, hasNewParent, err := p.findRekeyed(stored)
	if err != nil {
		return nil, nil, err
	}
	// Rows that are alike on both sides are other rows exactly if the rows that they refer to are.
	areOtherRows := hasNewKey || same && hasNewParent || !same && stored.correction.Renumber
	switch {
	case areOtherRows:
		tx, err := p.catalog.adoptedAsInserts(stored)
		return tx, nil, err
	case !same && !ordered && stored.correction.Prefer == "":
		f, err := p.catalog.adoptionFailure(stored)
		return stored, f, err
	}
	return p.catalog.adoptedAsUpdates(stored), nil, nil
}

// findRekeyed reports whether corrections have given a row of an adopted reject another key,
// or another row to refer to.
func (p *orderPass) findRekeyed(tx *Transaction) (hasNewKey, hasNewParent bool, err error) {
	number := 0
	err = txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		t := p.catalog.tables[c.Table]
		if t == nil || c.Op != txfile.Update {
			return nil
		}
		renumbered := p.work.renumbering.Apply(tx.writer, c)
		isSet := func(column int) bool { return tx.patch.Sets(number, t.Columns[column].ID) }
		if slices.ContainsFunc(t.Key, isSet) || !slices.EqualFunc(renumbered.Key, c.Key, value.Same) {
			hasNewKey = true
		}
		if !slices.EqualFunc(renumbered.New, c.New, value.Same) {
			hasNewParent = true
		}
		return nil
	})
	return hasNewKey, hasNewParent, err
}

// adoptedAsInserts returns an adopted reject as inserts, which get new keys where they collide.
func (cat *catalog) adoptedAsInserts(stored *Transaction) (*Transaction, error) {
	tx := *stored
	tx.adopted = true
	tx.correction.Renumber = true
	tx.Stream = convertChanges(stored.changes, func(c txfile.Change) (txfile.Change, bool, error) {
		return cat.asInsert(c), true, nil
	})
	if tx.patch == nil {
		return &tx, nil
	}
	var err error
	tx.patch, err = correct.Resolve(tx.patch.Correction, cat.dependencies, cat, tx.Stream)
	return &tx, err
}

// adoptedAsUpdates returns an adopted reject as updates of the columns that differ, or of none if the
// operator prefers the hub.
func (cat *catalog) adoptedAsUpdates(stored *Transaction) *Transaction {
	tx := *stored
	tx.adopted = true
	// A correction goes by the numbers of changes, so empty updates may be left out only without one.
	keepEmpty := tx.correction.Particular()
	tx.Stream = convertChanges(stored.changes, func(c txfile.Change) (txfile.Change, bool, error) {
		if c.Op != txfile.Update {
			return c, true, nil
		}
		c, err := cat.withoutEqualColumns(c)
		if err != nil {
			return c, false, err
		}
		if tx.correction.Prefer == rejects.PreferHub {
			c.Columns, c.Old, c.New = nil, nil, nil
		}
		return c, len(c.Columns) > 0 || keepEmpty, nil
	})
	return &tx
}

// asInsert turns the update of an adopted row into its insert.
func (cat *catalog) asInsert(c txfile.Change) txfile.Change {
	t := cat.tables[c.Table]
	if t == nil || c.Op != txfile.Update || !wellFormed(c) {
		return c
	}
	insert := txfile.Change{Op: txfile.Insert, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if !slices.Contains(t.Key, t.ColumnByID(id)) {
			insert.Columns = append(insert.Columns, id)
			insert.New = append(insert.New, c.New[i])
		}
	}
	return insert
}

// withoutEqualColumns returns an update without the columns in which it only repeats the hub's value, or spells
// that value in another way.
func (cat *catalog) withoutEqualColumns(c txfile.Change) (txfile.Change, error) {
	t := cat.tables[c.Table]
	if t == nil || !wellFormed(c) {
		return c, nil
	}
	update := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		canonical := c.New[i]
		if f := t.field(id); f != nil && f.Column >= 0 {
			var err error
			canonical, err = cat.baseValue(t, f, c.New[i])
			if err != nil {
				return c, err
			}
		}
		if !value.Same(canonical, c.Old[i]) && !value.Same(c.New[i], c.Old[i]) {
			appendUpdated(&update, id, c.Old[i], c.New[i])
		}
	}
	return update, nil
}
