package store

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// OwnTriggers deals with the triggers that the application has put on sent tables.
type OwnTriggers interface {
	// FilterTriggers sets up a TriggerFilter. Its Replay works only with replays set, or on a table
	// with columns of the node's own. InstallCapture must follow its Remove.
	FilterTriggers(s *schema.NodeSchema, replays bool) (TriggerFilter, error)
	// GuessTriggerEffects returns a TriggerEffects that has noted no change yet.
	GuessTriggerEffects(s *schema.NodeSchema) (TriggerEffects, error)
}

// TriggerFilter keeps the node's own triggers from changing what the hub sends, and from queueing
// requests, during post-comms. All else that they do still happens. Until Remove, every write to a
// sent table must go through the filter, and there must be no Reshape.
type TriggerFilter interface {
	// Triggered reports whether the node has triggers on a sent table.
	Triggered(t *schema.Table) bool
	// Skipped returns, by table name, an error for each trigger that Satchel cannot run.
	Skipped() map[string][]error
	// Write runs a statement that writes one row of a sent table. The triggers may refuse it.
	Write(write func() error) error
	// Replay is Write for a change that takes back or repeats the application's own work, which no
	// trigger may stop. If a trigger rolls back the whole transaction, start again with quiet set.
	Replay(t *schema.Table, quiet bool, write func() error) error
	// Notify is Replay for a write to RejectsTable, RequestsTable or RenumberedTable.
	Notify(table string, quiet bool, write func() error) error
	// Remove puts the node's triggers back as they were.
	Remove() error
}

// TriggerEffects marks what may be the effects of the node's own triggers, among changes that
// were found in the tables. No log says how those changes came about.
type TriggerEffects interface {
	// Note takes one of the changes. All must be noted before the first Mark.
	Note(c txfile.Change)
	// Mark returns c with a guessed Trigger, if a noted change to another table may have caused it.
	Mark(c txfile.Change) txfile.Change
}
