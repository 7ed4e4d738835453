package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// writeSet is writes to the same columns of one table.
type writeSet []*engine.Write

// write makes the changes. Inserts into tables with suspended triggers go ahead of
// the plain updates among them, which cannot change the outcome of any that succeeds.
func (tx *transaction) write(writes []engine.Write) error {
	b := &tx.bulk
	if b.writes == nil {
		b.writes = map[*schema.Table]int{}
	}
	var sets []writeSet
	updates := b.updates[:0]
	flush := func() error {
		for len(sets) > 0 {
			// A table goes after those that it refers to, unless they go round in a circle.
			at := max(slices.IndexFunc(sets, func(set writeSet) bool { return !refersTo(set[0].Table, sets) }), 0)
			if err := tx.insertSet(sets[at]); err != nil {
				return err
			}
			sets = slices.Delete(sets, at, at+1)
		}
		err := tx.update(updates)
		clear(updates)
		updates = updates[:0]
		b.updates = updates
		return err
	}
	for i := range writes {
		w := &writes[i]
		if w.Op != txfile.Delete {
			b.writes[w.Table]++
		}
		switch suspended := b.suspended[w.Table.ID] != nil; {
		case w.Op == txfile.Insert && suspended:
			sets = addToSet(sets, w)
		case isPlainUpdate(w):
			updates = append(updates, *w)
		default:
			if err := flush(); err != nil {
				return err
			}
			if err := tx.writeAlone(writes[i:i+1], suspended); err != nil {
				return err
			}
		}
	}
	return flush()
}

// writeAlone makes one change. Only the triggers can log a change of key.
func (tx *transaction) writeAlone(one []engine.Write, suspended bool) error {
	w := one[0]
	if w.Op != txfile.Update || !suspended {
		return tx.conn.Write(one)
	}
	if slices.ContainsFunc(w.Columns, func(column int) bool { return slices.Contains(w.Table.Key, column) }) {
		if err := tx.resumeTriggers(); err != nil {
			return err
		}
	}
	return tx.update(one)
}

// addToSet adds a write to the set of its shape.
func addToSet(sets []writeSet, w *engine.Write) []writeSet {
	at := slices.IndexFunc(sets, func(set writeSet) bool {
		return set[0].Table == w.Table && slices.Equal(set[0].Columns, w.Columns)
	})
	if at < 0 {
		at = len(sets)
		sets = append(sets, make(writeSet, 0, 64))
	}
	sets[at] = append(sets[at], w)
	return sets
}

// isPlainUpdate reports whether a write is an update that sets off no foreign key's action.
func isPlainUpdate(w *engine.Write) bool {
	t := w.Table
	return w.Op == txfile.Update && !slices.ContainsFunc(w.Columns, func(column int) bool {
		return slices.Contains(t.Key, column) || slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
			return index.Unique && slices.ContainsFunc(index.Terms, func(term schema.Term) bool {
				at := t.Column(term.Column)
				return at < 0 || at == column || t.Columns[at].Generated
			})
		})
	})
}

// refersTo reports whether a table refers to another one of the sets.
func refersTo(t *schema.Table, sets []writeSet) bool {
	return slices.ContainsFunc(sets, func(set writeSet) bool {
		parent := set[0].Table
		leadsToParent := func(r schema.Reference) bool { return strings.EqualFold(r.Table, parent.Name) }
		return parent != t && slices.ContainsFunc(t.References, leadsToParent)
	})
}

// insertSet writes inserts of one shape, and their entries.
func (tx *transaction) insertSet(set writeSet) error {
	t, columns := set[0].Table, set[0].Columns
	values := tx.bulk.values[:0]
	for _, w := range set {
		if len(w.Values) != len(columns) {
			return fmt.Errorf("an insert into %s has the wrong number of values", t.Name)
		}
		values = append(values, w.Values...)
	}
	tx.bulk.values = values
	defer clear(values)
	if err := tx.conn.InsertAll(t, columns, values); err != nil {
		return err
	}
	keys := make([]any, 0, len(set)*len(t.Key))
	for _, w := range set {
		for _, column := range t.Key {
			keys = append(keys, w.Values[slices.Index(w.Columns, column)])
		}
	}
	return tx.conn.InsertValues(logInto(t, t.Key, txfile.Insert, noMarks)+", * FROM (", ")", len(t.Key), keys)
}

// logInto starts the statement that writes entries with the given columns.
func logInto(t *schema.Table, columns []int, op txfile.Op, mask string) string {
	names := mapped(columns, func(i int) string { return logColumn(t, i) })
	return fmt.Sprintf("INSERT INTO %s (op, writer, mask, %s) SELECT %s, (SELECT node FROM satchel_writer), %s",
		logName(t.ID), strings.Join(names, ", "), opCode(op), mask)
}

// update makes updates in order, after the entries for the tables whose update trigger is suspended.
func (tx *transaction) update(updates []engine.Write) error {
	var sets []writeSet
	for i := range updates {
		w := &updates[i]
		if l := tx.bulk.suspended[w.Table.ID]; l != nil && l.logged != nil {
			sets = addToSet(sets, w)
		}
	}
	for _, set := range sets {
		t, logged := set[0].Table, tx.bulk.suspended[set[0].Table.ID].logged
		var changed []txfile.ColumnID
		for i, c := range t.Columns {
			if c.Generated || slices.Contains(set[0].Columns, i) {
				changed = append(changed, c.ID)
			}
		}
		keys := make([]any, 0, len(set)*len(t.Key))
		for _, w := range set {
			keys = append(keys, w.Key...)
		}
		column := func(i int) string { return "t." + sqlite.Quote(t.Columns[i].Name) }
		matches := mapped(t.Key, func(i int) string {
			return fmt.Sprintf("%s IS v.column%d%s",
				column(i), slices.Index(t.Key, i)+1, sqlite.Collate(t.Columns[i].Collation))
		})
		before := logInto(t, logged, txfile.Update, encodeChanged(t, changed)) + ", " +
			strings.Join(mapped(logged, column), ", ") + " FROM ("
		after := ") v CROSS JOIN " + sqlite.Quote(t.Name) + " t WHERE " + sqlite.JoinBalanced(matches, "AND")
		if err := tx.conn.InsertValues(before, after, len(t.Key), keys); err != nil {
			return err
		}
	}
	return tx.conn.Write(updates)
}
