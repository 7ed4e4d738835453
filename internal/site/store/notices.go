package store

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// The tables that the application reads, and may have put triggers on. During post-comms, a write
// to one of them goes through TriggerFilter.Notify.
const (
	RejectsTable     = "satchel_rejects"
	RenumberedTable  = "satchel_renumbered"
	RequestsTable    = "satchel_requests"
	ProvisionalTable = "satchel_provisional"
)

// Rejects keeps what the hub has said of the node's rejects, in RejectsTable.
type Rejects interface {
	// PutReject adds a reject, or replaces the one with its id. It leaves out the Part. A replaced reject keeps its
	// Changes if r has none, and if it is Above, its Tx and Until.
	PutReject(r *protocol.Reject) error
	// SetRejectSource records that a reject is Above, or of a transaction with an origin, or both.
	SetRejectSource(id int64, above bool, origin *txfile.Origin) error
	// SetRejectPart records which changes of its transaction a reject holds, or with nil, that it holds all.
	SetRejectPart(id int64, part *protocol.Span) error
	// DropReject removes one reject.
	DropReject(id int64) error
	// DropAllRejects empties RejectsTable.
	DropAllRejects() error
	// RejectState returns the state of a reject, if the node knows of it.
	RejectState(id int64) (state rejects.State, known bool, err error)
	// Rejects returns all rejects, closed ones too, oldest first.
	Rejects() ([]Reject, error)
	// CountOpenRejects counts the rejects that are open or held.
	CountOpenRejects() (int, error)
	// RejectedTxs returns, in order, an entry without Parts for each rejected transaction, but for
	// those that were only held, and then applied, and for those that stand above the node's hub.
	RejectedTxs() ([]protocol.PastReject, error)
	// RejectedSpans returns, by transaction, the rejects that the node first heard of from a cycle on.
	// A reject that was split is left out, since its parts stand for it.
	RejectedSpans(from txfile.Cycle) (map[txfile.TxNumber][]RejectedSpan, error)
}

// Reject is a row of RejectsTable, as the application sees it.
type Reject struct {
	ID                                   int64
	State, Kind, Label, Message, Changes string
}

// RejectedSpan is a reject, as some or all of the changes of its transaction.
type RejectedSpan struct {
	protocol.Span
	State rejects.State
	// Until is the cycle that brought the node the verdict.
	Until txfile.Cycle
	// Part is set unless it is the reject of the whole transaction.
	Part bool
	// OnlyHeld is set if it just waited, and then was applied.
	OnlyHeld bool
}

// NewKeys keeps the keys that the node's rows were given in place of their own, in RenumberedTable.
type NewKeys interface {
	// AddNewKey records a new key in the table of that name, and reports whether it is news.
	AddNewKey(tableName string, key NewKey) (added bool, err error)
	// NewKeysAfter returns the keys that came after a cycle.
	NewKeysAfter(cycle txfile.Cycle) ([]NewKey, error)
	// LatestNewKeys returns at most limit integer keys, newest first. If there are more, those of
	// triggers' rows give way.
	LatestNewKeys(limit int) ([]NewKey, error)
	// HasTriggerKeys reports whether DropTriggerKeys would drop any.
	HasTriggerKeys(through txfile.Cycle) (bool, error)
	// DropTriggerKeys drops the new keys of triggers' rows that came by a cycle.
	DropTriggerKeys(through txfile.Cycle) error
}

// NewKey says that a row has another key than the one that it was inserted with.
type NewKey struct {
	Table    txfile.TableID
	Old, New any
	// Tx is the transaction that inserted the row, or 0 if the node itself gave the new key.
	Tx txfile.TxNumber
	// Until is the cycle that brought the new key, or 0 likewise.
	Until txfile.Cycle
	// ByTrigger is set for a row that triggers at both ends inserted.
	ByTrigger bool
}

// Requests keeps the node's requests to the hub, in RequestsTable, and the hub's calls to the node.
type Requests interface {
	// AddRequest queues a request, as the application would, and returns its id. args is JSON.
	AddRequest(name string, args any) (id int64, err error)
	// SetRequestResult records the hub's answer.
	SetRequestResult(r *protocol.Result) error
	// PendingRequests gives, in order, the unanswered requests above an id, as capture would log them.
	PendingRequests(after int64, each func(id int64, request txfile.Change) error) error

	// AddCall keeps a call until it runs, unless the node has had it.
	AddCall(c *protocol.Call) error
	// WaitingCalls returns, in order of arrival, the calls that have not run.
	WaitingCalls() ([]protocol.Call, error)
	// FinishCall records that a call has run.
	FinishCall(id int64) error
	// Run runs the SQL that the rules give for a call, and returns the names of its last columns.
	// SQL that names something which this node lacks gives an *engine.Refusal.
	Run(sql string, args map[string]any, each engine.Each) (columns []string, err error)
}
