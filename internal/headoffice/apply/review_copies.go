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
// brought back. If the first one is a survivor too, the second is its copy, and goes. The survivor has
// the key and the time by which others know the row.

// blockedByAnotherRow returns the survivors' rejects that have failed for a key or a unique value.
func blockedByAnotherRow(outcomes []Outcome) map[int64]bool {
	blocked := map[int64]bool{}
	for _, o := range outcomes {
		r := o.Reject
		if o.Failed() && r.Survivor && (r.Kind == rejects.Collision || strings.HasSuffix(r.Message, refusalMessages[engine.Unique])) {
			blocked[r.ID] = true
		}
	}
	return blocked
}

func insertedForSurvivor(e history.Edit) bool { return e.Kind == history.Inserted && bySurvivor(e) }

// originals are the survivors of one table that are back, or that a copy may be keeping out.
type originals struct {
	table *table
	// since is the last cycle before any of them was lost.
	since uint64
	// byFingerprint has those that may have a copy, and back the keys of all that are back.
	byFingerprint map[string][]comparison
	restored      map[value.Key]bool
	// moved counts, by their likeness, those that are back under another key, and so look like copies.
	moved map[string]int
}

// dropCopies makes the rejects that remove a table's copies.
func (r *review) dropCopies(name string, blocked map[int64]bool) (made []*ledger.Reject, err error) {
	o := &originals{since: r.session.State.Cycle, byFingerprint: map[string][]comparison{}, restored: map[value.Key]bool{}, moved: map[string]int{}}
	err = r.eachSurvivor(name, false, func(f comparison) error { return r.noteOriginal(o, f, blocked) })
	if err != nil || len(o.byFingerprint) == 0 {
		return nil, err
	}
	inserted, err := r.insertedByTriggers(o)
	if err != nil {
		return nil, err
	}
	for _, c := range inserted {
		likeness := r.triggerFingerprint(o.table, c)
		if o.moved[likeness] > 0 {
			o.moved[likeness]--
			continue
		}
		alike := o.byFingerprint[likeness]
		if len(alike) == 0 {
			continue
		}
		o.byFingerprint[likeness] = alike[1:]
		reject, err := r.dropCopy(alike[0], c)
		if err != nil {
			return nil, err
		}
		made = append(made, reject)
	}
	return made, nil
}

func (r *review) noteOriginal(o *originals, f comparison, blocked map[int64]bool) error {
	if f.table == nil || f.Change.Op != txfile.Insert || f.Reject == 0 {
		return nil
	}
	reject, err := r.ledger.Rejects().ByID(f.Reject)
	if err != nil || reject == nil {
		return err
	}
	applied, inPlace := reject.State == rejects.Applied, slices.ContainsFunc(f.edits, insertedForSurvivor)
	likeness := r.triggerFingerprint(f.table, f.Change)
	switch {
	case applied && inPlace:
		o.restored[f.table.Row(f.Change.Key).Key] = true
	case reject.Restores != txfile.Insert:
		return nil
	case applied:
		o.moved[likeness]++
	case !blocked[reject.ID]:
		return nil
	}
	o.table, o.since = f.table, min(o.since, f.Branch.Shared)
	if !f.CopyDropped {
		o.byFingerprint[likeness] = append(o.byFingerprint[likeness], f)
	}
	return nil
}

// insertedByTriggers returns, as inserts, the rows that came with survivors and are none themselves.
func (r *review) insertedByTriggers(o *originals) (inserted []txfile.Change, err error) {
	t := o.table
	past, err := r.session.readPastEdits(t, false, o.since)
	if err != nil {
		return nil, err
	}
	recent, err := r.session.router.Undistributed(t.Table, nil)
	if err != nil {
		return nil, err
	}
	keys := map[value.Key]bool{}
	for _, edited := range []map[value.Key][]history.Edit{past.rows, recent} {
		for key, edits := range edited {
			for _, e := range edits {
				switch {
				case insertedForSurvivor(e) && (e.Cycle == 0 || e.Cycle > o.since) && !o.restored[key]:
					keys[key] = true
				case e.Kind != history.Arrived && !bySurvivor(e) || e.Ends():
					delete(keys, key) // it is gone, or someone has worked on it
				}
			}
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

func (r *review) dropCopy(original comparison, copied txfile.Change) (*ledger.Reject, error) {
	if err := r.ledger.Survivors().MarkCopyDropped(original.Survivor); err != nil {
		return nil, err
	}
	const cause = "a trigger has made it again from a row that was brought back"
	why := original.table.fail(rejects.Conflict, copied.Key, cause)
	why.change = 1
	copied.Op, copied.Old, copied.New = txfile.Delete, copied.New, nil
	return r.addReject(original, r.catalog.onlySentColumns(copied), why)
}

// triggerFingerprint stands for the values of an insert that a trigger would make the same each time.
func (r *review) triggerFingerprint(t *table, c txfile.Change) string {
	kept := map[txfile.ColumnID]value.Key{}
	keep := func(column int, v any) {
		id := t.Columns[column].ID
		canonical, err := r.catalog.baseValue(t, &plan.Field{Column: column}, v)
		if err == nil && v != nil && !r.isFilledText(t, id, v) && !isTime(v, r.session.Now()) {
			kept[id] = value.Kind{Affinity: value.None}.Key(canonical)
		}
	}
	for i, column := range t.Key {
		if !hasArbitraryKey(t, c.Key) {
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
	timeText   = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d`)
	randomText = regexp.MustCompile(`^[[:xdigit:]-]{32,36}$`)
)

// isTime reports whether a value looks like the time of a write: as text, or as a Unix time in the last year.
func isTime(v any, now time.Time) bool {
	recent := func(t time.Time) bool { return now.Sub(t).Abs() < 365*24*time.Hour }
	switch v := v.(type) {
	case string:
		return timeText.MatchString(v)
	case int64:
		return recent(time.Unix(v, 0)) || recent(time.UnixMilli(v))
	}
	return false
}

// hasArbitraryKey reports whether a row's key says nothing of it: it is generated, or a UUID that names no parent.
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
	return randomText.MatchString(text) || len(blob) == 16
}
