// Package ledger is the hub's own tables: whatever must agree with the user's data, and so commits
// in the same transaction. Its SQL is common to both engines.
//
// Start at Ledger, which hands out one small store for each topic, such as l.Files(). A store is in
// the file of its name, beside the records that it holds. tables.go has the schema.
package ledger

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
)

// Ledger reads and writes the tables within one transaction.
type Ledger struct {
	Tx engine.Tx
}

// Create makes the tables.
func (l Ledger) Create() error {
	if err := l.Tx.Define(tables + revokedTable); err != nil {
		return err
	}
	return addCallDefault(l, nil)
}

// Meta returns the MetaStore of this transaction.
func (l Ledger) Meta() MetaStore { return MetaStore{l.Tx} }

// Counters returns the CounterStore of this transaction.
func (l Ledger) Counters() CounterStore { return CounterStore{l.Tx} }

// Memos returns the MemoStore of this transaction.
func (l Ledger) Memos() MemoStore { return MemoStore{l.Tx} }

// Nodes returns the NodeStore of this transaction.
func (l Ledger) Nodes() NodeStore { return NodeStore{l.Tx} }

// Params returns the ParamStore of this transaction.
func (l Ledger) Params() ParamStore { return ParamStore{l.Tx} }

// NodeKeys returns the NodeKeyStore of this transaction.
func (l Ledger) NodeKeys() NodeKeyStore { return NodeKeyStore{l.Tx} }

// Incarnations returns the IncarnationStore of this transaction.
func (l Ledger) Incarnations() IncarnationStore { return IncarnationStore{l.Tx} }

// Digests returns the DigestStore of this transaction.
func (l Ledger) Digests() DigestStore { return DigestStore{l.Tx} }

// Files returns the FileStore of this transaction.
func (l Ledger) Files() FileStore { return FileStore{l.Tx} }

// Cycles returns the CycleStore of this transaction.
func (l Ledger) Cycles() CycleStore { return CycleStore{l.Tx} }

// History returns the HistoryStore of this transaction.
func (l Ledger) History() HistoryStore { return HistoryStore{l.Tx} }

// Access returns the AccessStore of this transaction.
func (l Ledger) Access() AccessStore { return AccessStore{l.Tx} }

// Conflicts returns the ConflictStore of this transaction.
func (l Ledger) Conflicts() ConflictStore { return ConflictStore{l.Tx} }

// Notices returns the NoticeStore of this transaction.
func (l Ledger) Notices() NoticeStore { return NoticeStore{l.Tx} }

// NewKeys returns the NewKeyStore of this transaction.
func (l Ledger) NewKeys() NewKeyStore { return NewKeyStore{l.Tx} }

// Rejects returns the RejectStore of this transaction.
func (l Ledger) Rejects() RejectStore { return RejectStore{l.Tx} }

// Requests returns the RequestStore of this transaction.
func (l Ledger) Requests() RequestStore { return RequestStore{l.Tx} }

// Survivors returns the SurvivorStore of this transaction.
func (l Ledger) Survivors() SurvivorStore { return SurvivorStore{l.Tx} }

// Leases returns the LeaseStore of this transaction.
func (l Ledger) Leases() LeaseStore { return LeaseStore{db: l.Tx, tables: l.Tx} }

// Accounts returns the AccountStore of this transaction.
func (l Ledger) Accounts() AccountStore { return AccountStore{l.Tx} }

// Sessions returns the SessionStore of this transaction.
func (l Ledger) Sessions() SessionStore { return SessionStore{l.Tx} }

// Audit returns the AuditStore of this transaction.
func (l Ledger) Audit() AuditStore { return AuditStore{l.Tx} }

// RoutingRecords returns Access as the interface that a router reads.
func (l Ledger) RoutingRecords() access.Records { return l.Access() }
