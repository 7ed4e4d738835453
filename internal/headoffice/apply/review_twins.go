package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/txfile"
)

// Work that comes again after a restore may insert its rows under other generated keys than it did before. Such a row
// is then no loss, although the hub lacks its old key, and nodes lack its new key. This file matches these twins by
// their values.

// twins counts, by fingerprint, the rows of one table that may be the same row under two keys.
type twins struct {
	// underNewKey counts the rows that resent work has inserted, and that survivors say were not there.
	underNewKey map[string]int
	// underOldKey counts the survivors that may be those rows.
	underOldKey map[string]int
	// missing has the survivors under whose keys the hub has no row.
	missing map[string]bool
}

func newTwins() twins {
	return twins{underNewKey: map[string]int{}, underOldKey: map[string]int{}, missing: map[string]bool{}}
}

// countTwins records a survivor's values, by which another survivor may turn out to be the same row.
func (r *review) countTwins(s comparedSurvivor) error {
	if s.table == nil {
		return nil
	}
	c := s.Change
	if c.Op == txfile.Insert && s.row == nil && len(c.Columns) > 0 {
		r.twins.missing[r.fingerprint(s.table, c.Columns, c.New)] = true
	}
	if !history.GeneratesKeys(s.table.Table.Table) {
		return nil
	}
	isResentInsert := func(e history.Edit) bool { return isInsertEdit(e) && r.isResentEdit(s, e) }
	switch {
	case c.Op == txfile.Delete && s.row != nil && slices.ContainsFunc(s.edits, isResentInsert):
		r.twins.underNewKey[r.fingerprint(s.table, c.Columns, c.Old)]++
	case c.Op == txfile.Insert && (s.row == nil || isAnotherRow(s, r.newerEdits(s))):
		r.twins.underOldKey[r.fingerprint(s.table, c.Columns, c.New)]++
	}
	return nil
}

// takeTwinUnderNewKey reports whether the hub has a surviving row under a new key. Each twin is taken once.
func (r *review) takeTwinUnderNewKey(s comparedSurvivor) bool {
	fingerprint := r.fingerprint(s.table, s.Change.Columns, s.Change.New)
	r.twins.underNewKey[fingerprint]--
	return r.twins.underNewKey[fingerprint] >= 0
}

// takeTwinUnderOldKey reports whether a row that nodes lack was inserted since the restore, and is a surviving row
// that they had under another key. Each twin is taken once.
func (r *review) takeTwinUnderOldKey(s comparedSurvivor) bool {
	fingerprint := r.fingerprint(s.table, s.Change.Columns, s.Change.Old)
	if r.twins.underOldKey[fingerprint] == 0 || !slices.ContainsFunc(s.edits, isInsertEdit) {
		return false
	}
	r.twins.underOldKey[fingerprint]--
	return true
}

// mayHaveMoved reports whether a row that nodes lack is just like a row that the hub lacks.
func (r *review) mayHaveMoved(s comparedSurvivor) bool {
	return s.Change.Op == txfile.Delete && r.twins.missing[r.fingerprint(s.table, s.Change.Columns, s.Change.Old)]
}

// fingerprint stands for those values of a row that nodes have, and that are the same each time the row is inserted.
func (r *review) fingerprint(t *table, ids []txfile.ColumnID, values []any) string {
	kept := map[txfile.ColumnID]any{}
	for i, id := range ids {
		if t.field(id) != nil && t.writableColumn(id) >= 0 && !r.isFilledText(t, id, values[i]) {
			kept[id] = values[i]
		}
	}
	return fmt.Sprintf("%#v", kept)
}

// isFilledText reports whether a value is text that the hub fills in, such as the time of a write.
func (r *review) isFilledText(t *table, id txfile.ColumnID, v any) bool {
	_, isText := v.(string)
	described := r.hubSchema.Table(t.FullName())
	return isText && described != nil && slices.Contains(described.Filled, t.Columns[t.ColumnByID(id)].Name)
}
