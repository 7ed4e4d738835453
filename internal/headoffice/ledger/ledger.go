// Package ledger is the hub's own tables: whatever must agree with the user's data, and so commits
// in the same transaction. Its SQL is common to both engines.
//
// Start at Ledger, which hands out one small store for each topic, such as l.Files(). A store is in
// the file of its name, beside the records that it holds. tables.sql and tables.go have the schema.
package ledger

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
)

// Ledger reads and writes the hub's own tables within one transaction.
type Ledger struct {
	// Tx is the transaction. Callers reach the user's tables through it.
	Tx engine.Tx
}

// Meta gives access to the hub's state and its installed plan.
func (l Ledger) Meta() MetaStore { return MetaStore{l.Tx} }

// Counters gives access to the named counters.
func (l Ledger) Counters() CounterStore { return CounterStore{l.Tx} }

// Memos gives access to the named texts.
func (l Ledger) Memos() MemoStore { return MemoStore{l.Tx} }

// Nodes gives access to the registry of nodes.
func (l Ledger) Nodes() NodeStore { return NodeStore{l.Tx} }

// Params gives access to the nodes' parameters.
func (l Ledger) Params() ParamStore { return ParamStore{l.Tx} }

// NodeKeys gives access to the keys that seal nodes' files.
func (l Ledger) NodeKeys() NodeKeyStore { return NodeKeyStore{l.Tx} }

// Incarnations gives access to the state of the exchange with each database of a node.
func (l Ledger) Incarnations() IncarnationStore { return IncarnationStore{l.Tx} }

// Digests gives access to the digests of the transactions that have a verdict.
func (l Ledger) Digests() DigestStore { return DigestStore{l.Tx} }

// OwnWork gives access to what nodes have written since the last cycle.
func (l Ledger) OwnWork() OwnWorkStore { return OwnWorkStore{l.Tx} }

// Files gives access to the files that nodes have yet to acknowledge.
func (l Ledger) Files() FileStore { return FileStore{l.Tx} }

// Deliveries gives access to the latest deliveries.
func (l Ledger) Deliveries() DeliveryStore { return DeliveryStore{l.Tx} }

// Cycles gives access to the records of past cycles.
func (l Ledger) Cycles() CycleStore { return CycleStore{l.Tx} }

// History gives access to who changed which row in which cycle.
func (l Ledger) History() HistoryStore { return HistoryStore{l.Tx} }

// Access gives access to the frozen lists, and the access that nodes have lost.
func (l Ledger) Access() AccessStore { return AccessStore{l.Tx} }

// Conflicts gives access to the conflict log.
func (l Ledger) Conflicts() ConflictStore { return ConflictStore{l.Tx} }

// Notices gives access to the notices that wait for nodes.
func (l Ledger) Notices() NoticeStore { return NoticeStore{l.Tx} }

// NewKeys gives access to the keys that renumbered rows were given.
func (l Ledger) NewKeys() NewKeyStore { return NewKeyStore{l.Tx} }

// Rejects gives access to the rejects and their changes.
func (l Ledger) Rejects() RejectStore { return RejectStore{l.Tx} }

// Requests gives access to the requests that the hub sends to nodes.
func (l Ledger) Requests() RequestStore { return RequestStore{l.Tx} }

// Survivors gives access to the rows that nodes have kept from before a restore of the hub.
func (l Ledger) Survivors() SurvivorStore { return SurvivorStore{l.Tx} }

// Leases gives access to the leases of row keys.
func (l Ledger) Leases() LeaseStore {
	return LeaseStore{db: l.Tx, tables: l.Tx, branch: engine.BranchOf(l.Tx)}
}

// Accounts gives access to the console's accounts.
func (l Ledger) Accounts() AccountStore { return AccountStore{l.Tx} }

// Sessions gives access to the console's sessions.
func (l Ledger) Sessions() SessionStore { return SessionStore{l.Tx} }

// Audit gives access to the audit log.
func (l Ledger) Audit() AuditStore { return AuditStore{l.Tx} }

// RoutingRecords returns Access as the interface that a router reads.
func (l Ledger) RoutingRecords() access.Records { return l.Access() }
