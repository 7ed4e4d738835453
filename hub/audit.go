package hub

import (
	"context"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// AuditEntry records one thing that a person did to the hub. `satchel hub audit` prints the entries.
type AuditEntry struct {
	// ID tells apart the entries of one instant. Audit sets ID and At in a new entry.
	ID int32     `json:"id"`
	At time.Time `json:"at"`
	// Via names the program through which the person acted, such as "console" or "command".
	Via string `json:"via"`
	// Operator names the person.
	Operator string `json:"operator"`
	// From is the address or the machine from which the person acted.
	From string `json:"from,omitempty"`
	// Action is named as its command is, such as "node revoke".
	Action string `json:"action"`
	// Detail says what the action was done to.
	Detail string `json:"detail,omitempty"`
	// Outcome is empty while the action is under way, and stays empty if the action is cut off.
	Outcome string `json:"outcome"`
	Failed  bool   `json:"failed,omitempty"`
}

// Audit stores an entry in the audit log. No other method writes to the log. Call Audit before an action,
// and again with the same entry once it has its Outcome. Audit waits for no cycle.
func (h *Hub) Audit(ctx context.Context, entry *AuditEntry) error {
	stored := office.AuditEntry{
		ID: entry.ID, At: entry.At, Via: entry.Via, Operator: entry.Operator, From: entry.From,
		Action: entry.Action, Detail: entry.Detail, Outcome: entry.Outcome, Failed: entry.Failed,
	}
	err := h.office.Audit(ctx, &stored)
	entry.ID = stored.ID
	entry.At = stored.At
	return err
}
