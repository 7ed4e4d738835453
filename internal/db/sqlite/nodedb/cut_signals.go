package nodedb

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// signalReader follows the signals in the log, to tell who chose an inserted key, and whether
// the application or a foreign key's action made a change.
type signalReader struct {
	// hasSignals is set if the installed triggers write signals.
	hasSignals bool
	// cascades has the foreign keys with an ON DELETE action, by their child table. It is empty without signals.
	cascades map[txfile.TableID][]schema.Link
	// choosing has the tables whose inserts now leave their keys to SQLite.
	choosing map[txfile.TableID]bool
	// deleted has the tables that have lost a row in this transaction.
	deleted map[txfile.TableID]bool
	// deleting counts a table's deletes that have begun and not ended.
	deleting map[txfile.TableID]int
	// evicting has the tables from which a REPLACE may be deleting rows.
	evicting map[txfile.TableID]bool
}

func newSignalReader(s *schema.NodeSchema, hasSignals bool) *signalReader {
	r := &signalReader{
		hasSignals: hasSignals,
		cascades:   map[txfile.TableID][]schema.Link{},
		choosing:   map[txfile.TableID]bool{},
		deleted:    map[txfile.TableID]bool{},
		deleting:   map[txfile.TableID]int{},
		evicting:   map[txfile.TableID]bool{},
	}
	if hasSignals {
		for _, l := range cascadingLinks(s) {
			r.cascades[l.Child.ID] = append(r.cascades[l.Child.ID], l)
		}
	}
	return r
}

// read takes one of the signals keysNamed, keysChosen and deleting.
func (r *signalReader) read(table txfile.TableID, signal int64) {
	if signal == deleting {
		r.deleting[table]++
	} else {
		r.choosing[table] = signal == keysChosen
	}
}

// endTransaction forgets the transaction's deletes, even those that a trigger kept from ending.
func (r *signalReader) endTransaction() {
	clear(r.deleting)
	clear(r.evicting)
	clear(r.deleted)
}

// annotate sets an event's chosen, named and deliberate.
func (r *signalReader) annotate(k logKind, e *rowEvent) {
	table := e.layout.table.ID
	switch k {
	case inserted:
		e.chosen = r.choosing[table] && e.after[0] != int64(-1)
		e.named = r.hasSignals && r.deleted[table] && !e.chosen
		delete(r.evicting, table)
	case evictedByInsert, evictedByUpdate:
		r.evicting[table] = true
		r.deleted[table] = true
	case deleted:
		r.deleted[table] = true
		r.deleting[table] = max(r.deleting[table]-1, 0)
		e.deliberate = len(r.cascades[table]) > 0 && !r.isCascading(table)
	case updated:
		e.deliberate = slices.ContainsFunc(r.cascades[table], e.resetsReference) && !r.isCascading(table)
	}
}

// isCascading reports whether a row that the table may refer to is being deleted.
func (r *signalReader) isCascading(table txfile.TableID) bool {
	return slices.ContainsFunc(r.cascades[table], func(l schema.Link) bool {
		return r.deleting[l.Parent.ID] > 0 || r.evicting[l.Parent.ID]
	})
}

// resetsReference reports whether an update does what the link's ON DELETE SET NULL or SET
// DEFAULT would, and what its ON UPDATE action cannot have done.
func (e *rowEvent) resetsReference(l schema.Link) bool {
	if l.OnDelete == "CASCADE" || strings.HasPrefix(l.OnUpdate, "SET") {
		return false
	}
	return slices.ContainsFunc(l.Columns, func(column int) bool {
		slot := slices.Index(e.layout.slots, column)
		return slot >= 0 && e.changesSlot(slot) && (e.after[slot] == nil || l.OnUpdate != "CASCADE")
	})
}
