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

// rejectAdopted keeps rows of an adopted database that have the keys of the hub's, until an
// operator says whether they are the same rows. Each is stored as an update of all its
// columns, key too, so that whatever refers to it is held behind it.
func (in *intake) rejectAdopted(tx *Transaction) error {
	f, err := in.work.findBlocker(tx)
	if err != nil {
		return err
	}
	if f == nil {
		if same, err := in.catalog.differsOnlyInForm(tx); same || err != nil {
			return err
		}
		f, err = in.work.adoptionFailure(tx)
		if err != nil {
			return err
		}
	}
	_, err = in.reject(tx, f, func(r *ledger.Reject) { r.Adopted = true })
	return err
}

func (w *nodeWork) adoptionFailure(tx *Transaction) (*failure, error) {
	f := &failure{kind: rejects.Conflict, cause: rejects.CauseAdopted, message: rejects.CauseAdopted}
	return f, txfile.Each(tx.changes, func(c txfile.Change) error {
		if t := w.catalog.tables[c.Table]; t != nil && f.table == "" {
			f.table, f.change = t.Label, 1
			f.message = fmt.Sprintf("%s %s in the adopted database differs from the hub's, and may be another row",
				t.nodeName, value.ShowKey(c.Key))
		}
		return nil
	})
}

// asDecided returns what an adopted reject means under its correction: inserts, if its rows
// are others than the hub's, and else updates of what differs. ordered is set if an operator
// chose it. If it must still wait, or needs a person, the failure says so.
func (p *orderPass) asDecided(stored *Transaction, ordered bool) (*Transaction, *failure, error) {
	if f, err := p.work.findBlocker(stored); f != nil || err != nil {
		return stored, f, err
	}
	same, err := p.catalog.differsOnlyInForm(stored)
	if err != nil {
		return nil, nil, err
	}
	newKey, newParent, err := p.rekeyed(stored)
	if err != nil {
		return nil, nil, err
	}
	tx := *stored
	tx.adopted = true
	switch {
	// Rows that are alike on both sides are others exactly if what they refer to is.
	case newKey, same && newParent, !same && tx.correction.Renumber:
		tx.correction.Renumber = true
		tx.Stream = converted(stored.changes, p.catalog.asInsert)
		if tx.patch != nil {
			tx.patch, err = correct.Resolve(tx.patch.Correction, p.catalog.shape, p.catalog, tx.Stream)
		}
		return &tx, nil, err
	case !same && !ordered && tx.correction.Prefer == "":
		f, err := p.work.adoptionFailure(stored)
		return stored, f, err
	}
	// Corrections go by the numbers of changes, so only without any may some be left out.
	keepNumbers := tx.correction.Particular()
	tx.Stream = converted(stored.changes, func(c txfile.Change) (txfile.Change, bool, error) {
		if c.Op != txfile.Update {
			return c, true, nil
		}
		c, err := p.catalog.withoutEqualColumns(c)
		if tx.correction.Prefer == rejects.PreferHub {
			c.Columns, c.Old, c.New = nil, nil, nil
		}
		return c, len(c.Columns) > 0 || keepNumbers, err
	})
	return &tx, nil, nil
}

// rekeyed reports whether corrections have given a row of an adopted reject another key,
// or another row to refer to.
func (p *orderPass) rekeyed(tx *Transaction) (newKey, newParent bool, err error) {
	number := 0
	err = txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		table := p.catalog.tables[c.Table]
		if table == nil || c.Op != txfile.Update {
			return nil
		}
		now := p.work.renumbering.Apply(tx.writer, c)
		isSet := func(column int) bool { return tx.patch.Sets(number, table.Columns[column].ID) }
		newKey = newKey || slices.ContainsFunc(table.Key, isSet) || !slices.EqualFunc(now.Key, c.Key, value.Same)
		newParent = newParent || !slices.EqualFunc(now.New, c.New, value.Same)
		return nil
	})
	return newKey, newParent, err
}

// asInsert turns the update of an adopted row into its insert.
func (cat *catalog) asInsert(c txfile.Change) (txfile.Change, bool, error) {
	t := cat.tables[c.Table]
	if t == nil || c.Op != txfile.Update || !wellFormed(c) {
		return c, true, nil
	}
	insert := txfile.Change{Op: txfile.Insert, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if !slices.Contains(t.Key, t.ColumnByID(id)) {
			insert.Columns, insert.New = append(insert.Columns, id), append(insert.New, c.New[i])
		}
	}
	return insert, true, nil
}

// withoutEqualColumns returns an update without the columns in which it only repeats, or spells
// otherwise, the hub's value.
func (cat *catalog) withoutEqualColumns(c txfile.Change) (txfile.Change, error) {
	t := cat.tables[c.Table]
	if t == nil || !wellFormed(c) {
		return c, nil
	}
	update := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		v := c.New[i]
		if f := t.field(id); f != nil && f.Column >= 0 {
			var err error
			v, err = cat.baseValue(t, f, v)
			if err != nil {
				return c, err
			}
		}
		if !value.Same(v, c.Old[i]) && !value.Same(c.New[i], c.Old[i]) {
			update.Columns = append(update.Columns, id)
			update.Old, update.New = append(update.Old, c.Old[i]), append(update.New, c.New[i])
		}
	}
	return update, nil
}

// converted returns changes as convert makes them, less those that it does not keep.
func converted(changes ledger.Changes, convert func(txfile.Change) (txfile.Change, bool, error)) ledger.Changes {
	return func(yield func([]txfile.Change, error) bool) {
		for block, err := range changes {
			var kept []txfile.Change
			for i := 0; err == nil && i < len(block); i++ {
				var c txfile.Change
				var keep bool
				c, keep, err = convert(block[i])
				if keep {
					kept = append(kept, c)
				}
			}
			if !yield(kept, err) {
				return
			}
		}
	}
}
