// Package rejects has the types in which package hub describes rejects, which are the transactions that could
// not be applied, and takes corrections to them.
//
// Start with [Reject] and its [Change] list. A [Filter] selects rejects, and [Summarize] groups them by cause.
// [Remedies] suggests what to do, a [Correction] says what to alter for a retry, and [Effect] reports the outcome.
package rejects

import (
	"fmt"
	"time"
)

// State is where a reject stands.
type State string

// The states. Applied, Discarded and Split are closed.
const (
	Open      State = "open"
	Held      State = "held"
	Applied   State = "applied"
	Discarded State = "discarded"
	// Split is for a reject that was taken apart. Each part was applied, or is a reject of its own.
	Split State = "split"
)

// Closed reports whether nothing more can be done with the reject.
func (s State) Closed() bool { return s == Applied || s == Discarded || s == Split }

// Kind is why a transaction was rejected. A held reject has the kind of the reject that holds it.
type Kind string

// The kinds.
const (
	Conflict   Kind = "conflict"   // both sides changed the same thing
	Collision  Kind = "collision"  // another row has the key
	Constraint Kind = "constraint" // the database, a `check` or a validator refused
	Denied     Kind = "denied"     // the node may not do that
	Request    Kind = "request"    // a request is unknown, or failed
	Schema     Kind = "schema"     // it was written for a schema that has changed
	Fork       Kind = "fork"       // part of it may have been applied before a restore
)

// Kinds lists every Kind.
var Kinds = []Kind{Conflict, Collision, Constraint, Denied, Request, Schema, Fork}

// Site is where a reject failed.
type Site string

// The sites.
const (
	AtHub  Site = "hub"
	AtNode Site = "node"
)

// Reject is a transaction that could not be applied. Label, Message and Detail
// hold text from nodes, to be escaped wherever it is shown.
type Reject struct {
	ID   int64  `json:"id"`
	Node string `json:"node"`
	// Origin is the node that first committed the transaction. If Node is a branch, that may be one below it,
	// such as shop/till1.
	Origin string `json:"origin"`
	State  State  `json:"state"`
	Kind   Kind   `json:"kind"`
	Site   Site   `json:"site"`
	// Survivor is set if the reject is not the node's work, but a row that the node had and a restored hub had lost.
	Survivor bool `json:"survivor,omitempty"`
	// Table is the table in which the transaction failed, if any.
	Table string `json:"table"`
	Label string `json:"label"`
	// HeldBy is the reject that a held reject waits behind.
	HeldBy *int64 `json:"held_by"`
	// Message is what the node is told too. It quotes only the node's own values.
	Message string `json:"message"`
	// Detail is the database's own error, which may quote any row.
	Detail string `json:"detail,omitempty"`
	// Cause is the same for rejects that one correction would settle.
	Cause   string    `json:"cause"`
	Created time.Time `json:"created"`
	// Changes counts the transaction's changes.
	Changes int `json:"changes"`
	// Failed numbers the change that failed, from 1, or is 0.
	Failed int `json:"failed_change,omitempty"`
	// Columns are the columns at which that change failed, where they are known.
	Columns []string `json:"failed_columns,omitempty"`
	// FixedKey is set on a collision in a table whose rows cannot be renumbered. It is not stored.
	FixedKey bool `json:"-"`
	// Parts is how many parts a split would make, if that is two or more.
	Parts int `json:"parts,omitempty"`
	// Part is set if the reject is a part of one that was split.
	Part    *Part   `json:"part,omitempty"`
	History []Event `json:"history,omitempty"`
}

// Requires starts the line of a Detail that gives the condition of a named CHECK constraint.
const Requires = "it requires "

// Closure says how a closed reject came to be so.
func (r Reject) Closure() string {
	last := r.History[len(r.History)-1]
	return fmt.Sprintf("it was %s by %s at %s", r.State, last.By, last.At.Local().Format(time.DateTime))
}

// Part is what a node wrote between two pauses, within commits that travelled as one transaction.
type Part struct {
	// Of is the reject of the whole transaction.
	Of int64 `json:"of"`
	// First and Last number changes of the whole transaction, from 1.
	First int `json:"first_change"`
	Last  int `json:"last_change"`
}

// Event is something that was done with a reject.
type Event struct {
	At time.Time `json:"at"`
	// By names the operator.
	By string `json:"by"`
	// Action is "applied", "discarded", "split", "released", "opened", "sent again", "refused again"
	// or "rejected again".
	Action     string      `json:"action"`
	Note       string      `json:"note,omitempty"`
	Correction *Correction `json:"correction,omitempty"`
}

// Filter selects rejects. Its zero value selects the open and the held rejects.
type Filter struct {
	IDs   []int64
	Node  string
	Kind  Kind
	Table string
	// Cause is a reject's Cause, or its CauseCode.
	Cause string
	Since time.Time
	// Survivors selects only the rejects that are survivors.
	Survivors bool
	// Closed includes the closed rejects.
	Closed bool
}
