package protocol

import (
	"encoding/json"
	"errors"

	"github.com/satchel/satchel/txfile"
)

// Notice is one piece of news for a node. Receiving it twice does no harm.
type Notice struct {
	Reject     *Reject     `json:"Reject,omitempty"`
	Result     *Result     `json:"Result,omitempty"`
	Call       *Call       `json:"Call,omitempty"`
	Renumbered *Renumbered `json:"Renumbered,omitempty"`
	// For is set if the notice concerns a node below the one that gets it, which passes it down.
	For *txfile.Origin `json:"For,omitempty" format1:"such a node is no branch"`
}

// Reject is what a node is told of one of its rejects: Satchel's own wording,
// and the node's own values.
type Reject struct {
	ID      int64  `json:"ID"`
	State   string `json:"State"`
	Kind    string `json:"Kind"`
	Label   string `json:"Label"`
	Message string `json:"Message"`
	Changes string `json:"Changes"`
	// Tx is the rejected transaction, if later ones of this incarnation may have built on it. Those are the ones
	// whose base is below Until.
	Tx    txfile.TxNumber `json:"Tx,omitempty"`
	Until txfile.Cycle    `json:"Until,omitempty"`
	// Part has the changes of that transaction which the reject holds, if it came of a split.
	Part *Span `json:"Part,omitempty" format1:"such a node sends no pauses to split at"`
	// AtNode is set if it is the node that refused.
	AtNode bool `json:"AtNode,omitempty"`
	// Above is set if the node's hub is a branch that accepted the transaction, and the reject stands further up.
	// Changes is then empty if the branch cannot tell which of them the node may see.
	Above bool `json:"Above,omitempty" format1:"no branch has such a node"`
	// Gone is set if the hub further up no longer has the reject, as after its restore. Only the ID then counts.
	Gone bool `json:"Gone,omitempty" format1:"no branch has such a node"`
}

// Result is the outcome of a request, in either direction.
type Result struct {
	ID     int64  `json:"ID"`
	State  string `json:"State"`
	Result string `json:"Result"`
	// Call is the call that a node answers, if it had a Receipt or Hops.
	Call *Call `json:"call,omitempty" format1:"only nodes send it"`
}

// The states of a request.
const (
	Pending  = "pending"
	Done     = "done"
	Rejected = "rejected"
)

// ErrNoSuchNode is why a call is rejected if its path names no node.
var ErrNoSuchNode = errors.New("there is no such node")

// Call is a request that the node is to run, once.
type Call struct {
	ID      int64    `json:"ID"`
	Name    string   `json:"Name"`
	Args    string   `json:"Args"`
	Receipt *Receipt `json:"receipt,omitempty" format1:"a hint"`
	// Hops counts the branches that have passed the call down, and that must pass its result up.
	Hops int `json:"Hops,omitempty" format1:"no branch has such a node"`
}

// Receipt is the hub's proof that it made a Call. With it, a restored hub puts back the request's row.
type Receipt struct {
	// Row is the id of the request's row. The call went out in this Cycle of this Epoch.
	Row   int64        `json:"Row"`
	Epoch Epoch        `json:"Epoch,omitzero"`
	Cycle txfile.Cycle `json:"Cycle"`
	Seal  []byte       `json:"Seal"`
}

// Renumbered says that the hub gave another key to a row that the node's
// transaction Tx inserted. Old and New are as value.JSON writes them. The old
// key means that row in transactions whose base is below Until.
type Renumbered struct {
	Table txfile.TableID  `json:"Table"`
	Old   json.RawMessage `json:"Old"`
	New   json.RawMessage `json:"New"`
	Tx    txfile.TxNumber `json:"Tx"`
	Until txfile.Cycle    `json:"Until"`
	// ByTrigger is set for a row that triggers at both ends inserted. The node keeps such a key only for `retain`.
	ByTrigger bool `json:"ByTrigger,omitempty" format1:"a hint"`
}
