package apply

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A trigger that inserts a row, such as an audit entry, does so again when the row that set it off is
// brought back. If the first such row is a survivor too, it is the original, and the second is its copy. The copy is
// removed, since the original has the key and the time by which others know the row.

// blockedByAnotherRow returns the ids of the survivors' rejects that have failed for a key or a unique value.
func blockedByAnotherRow(outcomes []Outcome) map[int64]bool {
	blocked := map[int64]bool{}
	for _, o := range outcomes {
		r := o.Reject
		valueIsTaken := r.Kind == rejects.Collision || strings.HasSuffix(r.Message, refusalMessages[engine.Unique])
		if o.Failed() && r.Survivor && valueIsTaken {
			blocked[r.ID] = true
		}
	}
	return blocked
}

// insertedForSurvivor reports whether bringing back a survivor has inserted a row, directly or by a trigger.
func insertedForSurvivor(e history.Edit) bool { return isInsertEdit(e) && bySurvivor(e) }

// originals has the survivors of one table that are back, or that a copy may be keeping out.
type originals struct {
	table *table
	// since is the last cycle before any of the survivors was lost.
	since txfile.Cycle
	// byFingerprint has the survivors that may have a copy.
	byFingerprint map[string][]comparedSurvivor
	// restored has the keys of the survivors that are back in their place.
	restored map[value.Key]bool
	// moved counts, by fingerprint, the survivors that are back under another key, and so look like copies.
	moved map[string]int
}

// rejectCopies makes the rejects that remove a table's copies. blocked is the result of blockedByAnotherRow.
func (r *review) rejectCopies(table string, blocked map[int64]bool) (made []*ledger.Reject, err error) {
	o := &originals{
		since:         r.session.State.Cycle,
		byFingerprint: map[string][]comparedSurvivor{},
		restored:      map[value.Key]bool{},
		moved:         map[string]int{},
	}
	err = r.eachSurvivor(table, func(s comparedSurvivor) error { return r.addOriginal(o, s, blocked) })
	if err != nil || len(o.byFingerprint) == 0 {
		return nil, err
	}
	inserted, err := r.insertedByTriggers(o)
	if err != nil {
		return nil, err
	}
	for _, c := range inserted {
		original, isCopy := o.takeMatch(r.triggerFingerprint(o.table, c))
		if !isCopy {
			continue
		}
		reject, err := r.rejectCopy(original, c)
		if err != nil {
			return nil, err
		}
		made = append(made, reject)
	}
	return made, nil
}

// takeMatch returns an original of which a row with the given fingerprint is the copy. It returns each original once.
func (o *originals) takeMatch(fingerprint string) (original comparedSurvivor, found bool) {
	if o.moved[fingerprint] > 0 {
		o.moved[fingerprint]-- // The row is a survivor itself.
		return original, false
	}
	alike := o.byFingerprint[fingerprint]
	if len(alike) == 0 {
		return original, false
	}
	o.byFingerprint[fingerprint] = alike[1:]
	return alike[0], true
}

// addOriginal adds a survivor to the originals, if it is back or is blocked.
func (r *review) addOriginal(o *originals, s comparedSurvivor, blocked map[int64]bool) error {
	if s.table == nil || s.Change.Op != txfile.Insert || s.Reject == 0 {
		return nil
	}
	reject, err := r.ledger.Rejects().ByID(s.Reject)
	if err != nil || reject == nil {
		return err
	}
	applied := reject.State == rejects.Applied
	fingerprint := r.triggerFingerprint(s.table, s.Change)
	switch {
	case applied && slices.ContainsFunc(s.edits, insertedForSurvivor):
		o.restored[s.table.Row(s.Change.Key).Key] = true
	case reject.Restores != txfile.Insert:
		return nil
	case applied:
		o.moved[fingerprint]++
	case !blocked[reject.ID]:
		return nil
	}
	o.table = s.table
	o.since = min(o.since, s.Parting.Shared)
	if !s.CopyDropped {
		o.byFingerprint[fingerprint] = append(o.byFingerprint[fingerprint], s)
	}
	return nil
}

// insertedByTriggers returns, as inserts, the rows that came with survivors and are not survivors themselves.
func (r *review) insertedByTriggers(o *originals) (inserted []txfile.Change, err error) {
	t := o.table
	keys := map[value.Key]bool{}
	update := func(key value.Key, e history.Edit) { o.updateTriggerRows(keys, key, e) }
	if err := r.ledger.History().Edits(t.ID, false, o.since, r.session.State.Cycle, update); err != nil {
		return nil, err
	}
	recent, err := r.session.router.Undistributed(t.Table, nil)
	if err != nil {
		return nil, err
	}
	for key, edits := range recent {
		for _, e := range edits {
			update(key, e)
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	err = eachRow(r.ledger.Tx, t.Table.Table, func(c txfile.Change) error {
		if keys[t.Row(c.Key).Key] {
			inserted = append(inserted, c)
		}
		return nil
	})
	return inserted, err
}

// updateTriggerRows brings keys up to date with a further edit. keys has the rows that triggers inserted for
// survivors, and that nobody has touched since.
func (o *originals) updateTriggerRows(keys map[value.Key]bool, key value.Key, e history.Edit) {
	switch {
	case insertedForSurvivor(e) && !o.restored[key]:
		keys[key] = true
	case isOthersWork(e) || e.Ends():
		delete(keys, key)
	}
}

// rejectCopy makes the reject that deletes a copy.
func (r *review) rejectCopy(original comparedSurvivor, copied txfile.Change) (*ledger.Reject, error) {
	if err := r.ledger.Survivors().MarkCopyDropped(original.Survivor); err != nil {
		return nil, err
	}
	const cause = "a trigger has made it again from a row that was brought back"
	why := original.table.fail(rejects.Conflict, copied.Key, cause)
	why.change = 1
	return r.addReject(original, r.catalog.onlySentColumns(insertAsDelete(copied)), why)
}

// triggerFingerprint stands for those values of an insert that a trigger would make the same each time.
func (r *review) triggerFingerprint(t *table, c txfile.Change) string {
	kept := map[txfile.ColumnID]value.Key{}
	keep := func(column int, v any) {
		id := t.Columns[column].ID
		canonical, err := r.catalog.baseValue(t, &plan.Field{Column: column}, v)
		if err == nil && v != nil && !r.isFilledText(t, id, v) && !looksLikeWriteTime(v, r.session.Now()) {
			kept[id] = value.Kind{Affinity: value.None}.Key(canonical)
		}
	}
	if !hasArbitraryKey(t, c.Key) {
		for i, column := range t.Key {
			keep(column, c.Key[i])
		}
	}
	for i, id := range c.Columns {
		if t.field(id) != nil && t.writableColumn(id) >= 0 {
			keep(t.writableColumn(id), c.New[i])
		}
	}
	return fmt.Sprintf("%#v", kept)
}

var (
	timeText = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d`)
	uuidText = regexp.MustCompile(`^[[:xdigit:]-]{32,36}$`)
)

// looksLikeWriteTime reports whether a value may be the time of a write: as text, or as a Unix time within a
// year of now.
func looksLikeWriteTime(v any, now time.Time) bool {
	isRecent := func(t time.Time) bool { return now.Sub(t).Abs() < 365*24*time.Hour }
	switch v := v.(type) {
	case string:
		return timeText.MatchString(v)
	case int64:
		return isRecent(time.Unix(v, 0)) || isRecent(time.UnixMilli(v))
	}
	return false
}

// hasArbitraryKey reports whether a row's key says nothing about the row: the key is generated, or is a UUID that
// names no parent.
func hasArbitraryKey(t *table, key []any) bool {
	if history.GeneratesKeys(t.Table.Table) {
		return true
	}
	namesParent := func(r schema.Reference) bool { return slices.Contains(r.Columns, t.Key[0]) }
	if len(key) != 1 || slices.ContainsFunc(t.References, namesParent) {
		return false
	}
	text, _ := key[0].(string)
	blob, _ := key[0].([]byte)
	return uuidText.MatchString(text) || len(blob) == 16
}
