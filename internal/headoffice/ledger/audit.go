package ledger

import (
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// AuditEntry records one thing that a person did to the hub.
type AuditEntry struct {
	// ID tells apart the entries of one instant.
	ID int32     `json:"id"`
	At time.Time `json:"at"`
	// Via is "console" or "command".
	Via string `json:"via"`
	// Operator is the account, or the system's login, that acted.
	Operator string `json:"operator"`
	// From is the browser's address, or the name of the machine that ran the command.
	From string `json:"from,omitempty"`
	// Action is named as its command is, such as "node pause".
	Action string `json:"action"`
	// Detail says what the action was done to.
	Detail string `json:"detail,omitempty"`
	// Outcome is empty while the action is under way, and stays so if it was cut off.
	Outcome string `json:"outcome"`
	Failed  bool   `json:"failed,omitempty"`
}

// AuditFilter selects entries of the audit log. The zero value selects all.
type AuditFilter struct {
	Operator string
	Since    time.Time
}

// AuditStore is the audit log.
type AuditStore struct{ db engine.Ledger }

// Save stores an entry, or replaces it.
func (s AuditStore) Save(e *AuditEntry) error {
	return s.db.ExecQueued(`INSERT INTO satchel_audit (at, id, operator, data) VALUES (?, ?, ?, ?)
		ON CONFLICT (at, id) DO UPDATE SET data = excluded.data`,
		e.At.UnixMicro(), int64(e.ID), foldOperator(e.Operator), encode(e))
}

// foldOperator returns a name as the log is searched by it, fit for any engine's text.
func foldOperator(name string) string { return encode(strings.ToLower(name)) }

// Page returns count of the entries that a filter selects, newest first, after skipping some. total is how many
// the filter selects in all.
func (s AuditStore) Page(filter AuditFilter, skip, count int) (entries []*AuditEntry, total int64, err error) {
	from := " FROM satchel_audit WHERE at >= ?"
	args := []any{filter.Since.UnixMicro()}
	if filter.Operator != "" {
		from += " AND operator = ?"
		args = append(args, foldOperator(filter.Operator))
	}
	total, err = queryInt(s.db, "SELECT count(*)"+from, args...)
	if err != nil {
		return nil, 0, err
	}
	sql := "SELECT data" + from + " ORDER BY at DESC, id LIMIT ? OFFSET ?"
	entries, err = queryAll[AuditEntry](s.db, sql, append(args, count, skip)...)
	return entries, total, err
}
