package store

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Provisional keeps, at a node whose hub is a branch, the transactions that the branch has accepted, and the hubs
// above it have yet to.
type Provisional interface {
	// AddProvisional adds the application's transactions in a range of numbers, whose verdicts came with a cycle.
	AddProvisional(after, through txfile.TxNumber, cycle txfile.Cycle) error
	// RedateProvisional has all the verdicts count as those of a cycle.
	RedateProvisional(cycle txfile.Cycle) error
	// EndProvisionalBefore drops the transactions whose verdicts came before a cycle.
	EndProvisionalBefore(cycle txfile.Cycle) error
	// EndProvisional drops one transaction.
	EndProvisional(tx txfile.TxNumber) error
	// CountProvisional counts the transactions, and returns the first, or 0.
	CountProvisional() (count int, first txfile.TxNumber, err error)
}

// Below is how the node half of a branch hands to the hub half what comes from above.
type Below interface {
	// RelayedAs returns the number of the kept transaction that has an origin, or 0.
	RelayedAs(o txfile.Origin) (txfile.TxNumber, error)
	// PassDown queues a notice that is For a node below.
	PassDown(n protocol.Notice) error
	// RelayedRejects returns a notice of each reject of work from below.
	RelayedRejects() ([]protocol.Notice, error)
	// HasStrandedCalls reports whether calls are queued for nodes below, though the node is no branch.
	HasStrandedCalls() (bool, error)
	// RefuseStrandedCalls logs a refusal of each queued call, for Cut to find, and drops the calls.
	RefuseStrandedCalls() error
	// OpenHubLog has the hub half log the writes that follow as engine.Above's. It returns nil unless the node is a
	// branch.
	OpenHubLog() (HubLog, error)
}

// HubLog is what the hub half of a branch logs during one post-comms.
type HubLog interface {
	// Rewrite replaces all that has been logged of some rows of a table by their net changes.
	Rewrite(t *schema.Table, net map[schema.Row]NetChange) error
	// Close must come before the commit.
	Close() error
}

// NetChange is what a post-comms has done, all in all, to the row with some key. The zero value is nothing.
type NetChange struct {
	// Columns are the columns that have changed in a row which was there before, and still is.
	Columns []txfile.ColumnID
	// Replaced is set if a row that had the key has ended, and any that has it now is another.
	Replaced bool
}
