// Package rejects says what a reject is and what depends on it, and makes
// corrections as pure edits of its changes. Package hub applies them.
package rejects

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/txfile"
)

// State is where a reject stands.
type State string

// The states. Applied, Discarded and Split are closed.
const (
	Open      State = "open"
	Held      State = "held"
	Applied   State = "applied"
	Discarded State = "discarded"
	// Split is for one that was taken apart. Each part of it was applied, or is a reject of its own.
	Split State = "split"
)

// Closed reports whether nothing more can be done with the reject.
func (s State) Closed() bool { return s == Applied || s == Discarded || s == Split }

// Kind is why a transaction was rejected. A held one has that of its blocker.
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

// Kinds lists them all.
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
	ID    int64  `json:"id"`
	Node  string `json:"node"`
	State State  `json:"state"`
	Kind  Kind   `json:"kind"`
	Site  Site   `json:"site"`
	// Survivor is set if it is no work of the node's, but a row that it had and a restored hub had lost.
	Survivor bool `json:"survivor,omitempty"`
	// Table is the one in which it failed, if any.
	Table string `json:"table"`
	Label string `json:"label"`
	// HeldBy is the reject that a held one waits behind.
	HeldBy *int64 `json:"held_by"`
	// Message is what the node is told too. It quotes only the node's own values.
	Message string `json:"message"`
	// Detail is the database's own error, which may quote any row.
	Detail string `json:"detail,omitempty"`
	// Cause is the same for rejects that one correction would settle.
	Cause   string    `json:"cause"`
	Created time.Time `json:"created"`
	// Changes counts its changes, and Failed is the one that failed, from 1, or 0.
	Changes int `json:"changes"`
	Failed  int `json:"failed_change,omitempty"`
	// Columns are those of that change at which it failed, where they are known.
	Columns []string `json:"failed_columns,omitempty"`
	// FixedKey is set on a collision in a table whose rows cannot be renumbered. It is not stored.
	FixedKey bool `json:"-"`
	// Parts is how many a split would make of it, if that is two or more.
	Parts int `json:"parts,omitempty"`
	// Part is set if it came of a split.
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
	// Of is the reject of the whole transaction. First and Last number changes of that one, from 1.
	Of    int64 `json:"of"`
	First int   `json:"first_change"`
	Last  int   `json:"last_change"`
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

// Filter selects rejects. Its zero value selects the open and the held.
type Filter struct {
	IDs   []int64
	Node  string
	Kind  Kind
	Table string
	// Cause is a reject's Cause, or its CauseCode.
	Cause string
	Since time.Time
	// Survivors selects only those.
	Survivors bool
	// Closed takes in the applied and the discarded.
	Closed bool
}

// Mark places a node's transaction whose effects the node has, and the hub has
// not, or not as they were written.
type Mark struct {
	Incarnation uint64 `json:"Incarnation"`
	Tx          uint64 `json:"Tx"`
	// Until is the cycle that brought the node its verdict, or 0 if none has yet.
	Until uint64 `json:"Until"`
	// Recalled is set if it had that verdict before, from a hub that has since been restored.
	Recalled bool `json:"Recalled,omitempty"`
}

// Writer places a transaction in its node's history.
type Writer struct {
	Incarnation uint64 `json:"Incarnation"`
	Tx          uint64 `json:"Tx"`
	Base        uint64 `json:"Base"`
	// Part is the First of a Part, and otherwise 0.
	Part int `json:"Part,omitempty"`
	// Floor is the base by which it is authorised, if that is higher: bases never decrease.
	Floor uint64 `json:"Floor,omitempty"`
	// Quiet is a later cycle up to which the hub had nothing for the node, if one is known.
	Quiet uint64 `json:"Quiet,omitempty"`
	// Missed has the cycles up to Base that the node had set aside.
	Missed Missed `json:"Missed,omitzero"`
	// Lost is set if it was written in a past that the hub has lost, and Resent, until it is a
	// reject, if it had a verdict there. The Recalled ones up to TakenBack had had theirs by then.
	Lost      bool   `json:"Lost,omitempty"`
	Resent    bool   `json:"-"`
	TakenBack uint64 `json:"TakenBack,omitempty"`
	// Out lists earlier transactions that were not in the tables at the time.
	Out []uint64 `json:"Out,omitempty"`
	// Parted has, for another incarnation, the first transaction not shared with it.
	Parted map[uint64]uint64 `json:"-"`
}

// Saw reports whether the transaction was written on top of the marked one.
func (w Writer) Saw(m Mark) bool {
	parted, ok := w.Parted[m.Incarnation]
	_, out := slices.BinarySearch(w.Out, m.Tx)
	out = out || m.Recalled && m.Tx <= w.TakenBack
	// A database that replaces a revoked one is another holder of the name, and shares nothing with it.
	related := m.Incarnation>>txfile.HolderShift == w.Incarnation>>txfile.HolderShift
	return related && m.Tx <= w.Tx && (m.Until == 0 || w.Base < m.Until) && !out && (!ok || m.Tx < parted)
}
