package office

import (
	"context"
	"math/rand/v2"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// AuditEntry records one thing that a person did to the hub.
type AuditEntry = ledger.AuditEntry

// AuditFilter selects entries of the audit log.
type AuditFilter = ledger.AuditFilter

// Audit stores an entry in the audit log, and gives a new entry its time and id. The console and
// the commands call Audit before an action, and again with its Outcome. Audit waits for no cycle.
func (h *Hub) Audit(ctx context.Context, entry *AuditEntry) error {
	if entry.At.IsZero() {
		entry.At = h.options.Now()
		entry.ID = rand.Int32()
	}
	mode := engine.ReadWrite
	if entry.Outcome == "" {
		mode = engine.ReadWrite | engine.NoSync // the action's own commit makes the entry durable
	}
	return h.store.writeUnlocked(ctx, mode, func(v *view) error { return v.ledger.Audit().Save(entry) })
}

// AuditLog returns a page of the entries that a filter selects, newest first, and the number of entries on all pages.
func (h *Hub) AuditLog(ctx context.Context, filter AuditFilter, skip, count int) ([]AuditEntry, int, error) {
	var stored []*AuditEntry
	var total int64
	err := h.store.read(ctx, func(v *view) (err error) {
		stored, total, err = v.ledger.Audit().Page(filter, skip, count)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	entries := make([]AuditEntry, len(stored))
	for i, entry := range stored {
		entries[i] = *entry
	}
	return entries, int(total), nil
}
