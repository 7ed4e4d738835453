// Package protocol holds what hub and nodes tell each other beside rows: the
// control part of a file, and a node's reports. Both are JSON.
package protocol

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// MaxLabel is how many bytes of a label travel.
const MaxLabel = 1000

// Up is the control part of a node's file or note.
type Up struct {
	Wants []Want `json:",omitempty"`
	// Settled counts the transactions that had their verdict before a fork sent
	// the file again.
	Settled uint64 `json:",omitempty"`
	// Keys is the fewest that the node has in hand for any table. To save bytes it
	// comes only in a note, or with Wants.
	Keys *int64 `json:",omitempty"`
}

// Want asks for keys. Stop is the end of the node's highest block, by which the
// hub tells a new wish from one that it has granted.
type Want struct {
	Table txfile.TableID
	Count int64
	Stop  int64
}

// Down is the control part of the hub's file to one incarnation.
type Down struct {
	// Heard is the last cycle that the incarnation said it had applied. A node
	// that has not got so far has been restored or copied.
	Heard uint64 `json:",omitempty"`
	// Partial is the file after the header's Ack, if the hub has begun on it.
	Partial txfile.Position `json:",omitzero"`
	// Restored asks for a Want for every table, since the hub has lost leases.
	Restored bool `json:",omitempty"`

	// Retain is the hub's, and comes when it has changed.
	Retain time.Duration `json:",omitempty"`
	Schema *schema.Node  `json:",omitempty"`
	// Refresh says that every table is reloaded, and that Notices has all of the
	// node's rejects.
	Refresh bool     `json:",omitempty"`
	Reloads []Reload `json:",omitempty"`
	// Brings says that the cycle moves rows to the node that earlier cycles wrote.
	Brings bool `json:",omitempty"`
	// Retry says that Reloads make up for the changes that the node set aside.
	Retry bool `json:",omitempty"`
	// Digests has, by table, those of the node's subset as of this cycle.
	Digests map[txfile.TableID]Digests `json:",omitempty"`

	// NewBlocks says that Leases replace the node's blocks.
	NewBlocks bool     `json:",omitempty"`
	Leases    []Lease  `json:",omitempty"`
	Notices   []Notice `json:",omitempty"`
}

// Reload says that the cycle holds every row of the node's subset in these
// Buckets, of Of in all, or with none given, in the table. Other rows there go.
type Reload struct {
	Table   txfile.TableID
	Of      int   `json:",omitempty"`
	Buckets []int `json:",omitempty"`
	// Compare says what to do with rows that differ.
	Compare Compare `json:",omitempty"`
}

// Compare is what a node does with rows that differ from the hub's.
type Compare int

// The ways to compare.
const (
	Overwrite Compare = iota // take the hub's
	Count                    // keep its own, and report them
	Repair                   // take the hub's, and send its own as a reject
)

// Lease is a block of keys.
type Lease struct {
	Table txfile.TableID
	sequence.Block
}

// Notice is one piece of news for a node. Hearing it twice does no harm.
type Notice struct {
	Reject     *Reject     `json:",omitempty"`
	Result     *Result     `json:",omitempty"`
	Call       *Call       `json:",omitempty"`
	Renumbered *Renumbered `json:",omitempty"`
}

// Reject is what a node is told of one of its rejects: Satchel's own wording,
// and the node's own values.
type Reject struct {
	ID                          int64
	State, Kind, Label, Message string
	Changes                     string
	// Tx is the transaction, if this incarnation may have built on it, as those
	// did whose base is below Until.
	Tx, Until uint64 `json:",omitempty"`
	// AtNode is set if it is the node that refused.
	AtNode bool `json:",omitempty"`
}

// Result is the outcome of a request, in either direction.
type Result struct {
	ID            int64
	State, Result string
}

// The states of a request.
const (
	Pending  = "pending"
	Done     = "done"
	Rejected = "rejected"
)

// Call is a request that the node is to run, once.
type Call struct {
	ID         int64
	Name, Args string
}

// Renumbered says that the hub gave another key to a row that the node's
// transaction Tx inserted. Old and New are as value.JSON writes them. The old
// key means that row in transactions whose base is below Until.
type Renumbered struct {
	Table    txfile.TableID
	Old, New json.RawMessage
	Tx       uint64
	Until    uint64
}

// Report is the body of a txfile.Report. One field is set.
type Report struct {
	// Out lists the pending transactions that are not in the node's tables, so
	// that what follows does not build on them.
	Out *[]uint64 `json:",omitempty"`
	// Refused tells of changes that the node set aside, and Settled that none
	// are left.
	Refused *Refused `json:",omitempty"`
	Settled bool     `json:",omitempty"`
	// Lapsed says that changes may have gone unlogged.
	Lapsed bool `json:",omitempty"`
	// Differs answers Digests with the buckets that differ, and Compared answers
	// the rows that were then sent.
	Differs  *[]Reload `json:",omitempty"`
	Compared *Compared `json:",omitempty"`
	// Oversized says that the rest of the transaction lacks values that were too
	// large to send, and so must not be applied.
	Oversized bool `json:",omitempty"`
	// Differences says that the rest of the transaction is no work of the
	// application's, but what the node had where it differed from the hub.
	Differences bool    `json:",omitempty"`
	Result      *Result `json:",omitempty"`
}

// Refused describes all that a node has set aside.
type Refused struct {
	Table   txfile.TableID
	Message string
	Rows    int
	Scope   []Reload
	// Retried is set if a retry was refused too, and Outgrown if it did not cover
	// all that had been set aside by then.
	Retried  bool `json:",omitempty"`
	Outgrown bool `json:",omitempty"`
}

// Compared counts the rows that differed, and names the first few.
type Compared struct {
	Rows   int
	Sample []string `json:",omitempty"`
}

var reportColumns = []txfile.ColumnID{0}

// Change returns the record that carries the report.
func (r Report) Change() txfile.Change {
	return txfile.Change{Op: txfile.Report, Key: []any{int64(0)}, Columns: reportColumns, New: []any{string(Encode(r))}}
}

// ReadReport reverses Report.Change.
func ReadReport(c txfile.Change) (r Report, err error) {
	if len(c.New) != 1 {
		return r, fmt.Errorf("%w: a report has no body", txfile.ErrDamaged)
	}
	body, _ := c.New[0].(string)
	return r, Decode([]byte(body), &r)
}

// Encode writes one of this package's types. One with nothing set takes no bytes.
func Encode(message any) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(err) // these types always marshal
	}
	if string(data) == "{}" {
		return nil
	}
	return data
}

// Decode reverses Encode.
func Decode(data []byte, message any) error {
	if len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, message); err != nil {
		return fmt.Errorf("%w: %w", txfile.ErrDamaged, err)
	}
	return nil
}
