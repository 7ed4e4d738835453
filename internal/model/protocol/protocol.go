// Package protocol holds what hub and nodes tell each other beside rows: the
// control part of a file, and a node's reports. Both are JSON.
//
// A member of Up, Down or Report whose name starts in lower case is a hint, which
// a reader may ignore. It must understand all else, or leave the whole file.
//
// Start at Up, Down and Report. Encode and Decode turn them into bytes and back.
package protocol

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// MaxLabel is how many bytes of a label travel.
const MaxLabel = 1000

// UpgradeCycle is the number of the file that tells a node of format 1 to upgrade.
// The file is empty, and its version is one that such a node names to its user as
// newer. No real cycle gets so far, so the node goes on doing that.
const UpgradeCycle = 999_999_999_999_999_999

// Up is the control part of a node's file or note.
type Up struct {
	Wants []Want `json:"Wants,omitempty"`
	// Settled counts the transactions that had their verdict before a fork sent
	// the file again.
	Settled txfile.TxNumber `json:"Settled,omitempty"`
	// Keys is the fewest unused keys that the node has for any table. To save bytes it
	// comes only in a note, or with KeyRequests.
	Keys *int64 `json:"Keys,omitempty"`
	// Release is the node's release. It is sent until the hub has repeated it.
	Release string `json:"release,omitempty"`
	// Epoch is the latest epoch that the node has had a file of.
	Epoch Epoch `json:"epoch,omitzero"`
	// Account comes in notes while a restored hub waits for it, and with the first file after a fork.
	Account *Account `json:"account,omitempty"`
	// Ended is the last Down.EndedKeys. It comes in notes while that is new, and beside an Account.
	Ended []byte `json:"ended,omitempty"`
	// Speed is the rate of the node's line in bytes a second. It is sent until the hub has repeated it.
	Speed int64 `json:"rate,omitempty"`
}

// Want asks for keys. Stop is the end of the node's highest block, by which the
// hub tells a new request from one that it has granted.
type Want struct {
	Table txfile.TableID `json:"Table"`
	Count int64          `json:"Count"`
	Stop  int64          `json:"Stop"`
}

// Down is the control part of the hub's file to one incarnation.
type Down struct {
	// Heard is the last cycle that the incarnation said it had applied. A node
	// that has not got so far has been restored or copied.
	Heard txfile.Cycle `json:"Heard,omitempty"`
	// Partial is the file after the header's Ack, if the hub has begun on it.
	Partial txfile.Position `json:"Partial,omitzero"`
	// Restored says that the hub has lost cycles which the node has applied. It asks for a KeyRequest
	// for every table, and for the Account; or with Refresh, for the Survivors.
	Restored bool `json:"Restored,omitempty"`
	// ByNames says that the hub has lost the node's schema too, so that Schema follows it by names.
	ByNames bool `json:"ByNames,omitempty" format1:"it answers an Account, which such a node never gives"`
	// Shared has the tables and columns that keep their ids in spite of ByNames.
	Shared SharedIDs `json:"Shared,omitempty" format1:"it comes only with ByNames"`
	// Added marks, in a refresh after a restore, the rows whose sums have changed since the restore. They are Survivors
	// even where they do not differ, since a new addition may equal a lost one.
	Added Marks `json:"added,omitempty" format1:"a hint"`

	// Retain is the hub's setting. It is sent when it has changed.
	Retain time.Duration `json:"Retain,omitempty"`
	Schema *schema.Node  `json:"Schema,omitempty"`
	// Refresh says that every table is reloaded, and that Notices has all of the
	// node's rejects.
	Refresh bool     `json:"Refresh,omitempty"`
	Reloads []Reload `json:"Reloads,omitempty"`
	// Skips has the positions of files that the hub has withdrawn. This file follows
	// on from each of them, as it does from the header's Previous.
	Skips []txfile.Position `json:"skips,omitempty" format1:"a hint"`
	// Brings says that the cycle moves rows to the node that earlier cycles wrote.
	Brings bool `json:"Brings,omitempty"`
	// Retry says that Reloads make up for the changes that the node set aside.
	Retry bool `json:"Retry,omitempty"`
	// Digests has, by table, the digests of the node's subset as of this cycle.
	Digests map[txfile.TableID]Digests `json:"Digests,omitempty"`

	// NewBlocks says that Leases replace the node's blocks.
	NewBlocks bool     `json:"NewBlocks,omitempty"`
	Leases    []Lease  `json:"Leases,omitempty"`
	Notices   []Notice `json:"Notices,omitempty"`
	// Raised has the node's new rising blocks.
	Raised []Raised `json:"Raised,omitempty" format1:"such a node is sent Leases instead"`

	// Ended has the ids of the keys that the hub last ended, sealed, for Up.EndedKeys.
	Ended []byte `json:"ended,omitempty" format1:"a hint"`
	// Epoch is the hub's epoch. It is sent until the node has repeated it.
	Epoch Epoch `json:"epoch,omitzero" format1:"a hint"`
	// Release is the node's release as the hub has it on record. It comes when that has
	// changed, and with Refresh.
	Release string `json:"release,omitempty" format1:"a hint"`
	// Speed repeats Up.Speed.
	Speed int64 `json:"rate,omitempty" format1:"a hint"`
	// URLs are the hub's addresses. They come when they have changed.
	URLs *[]string `json:"urls,omitempty" format1:"a hint"`
	// Expired is the last cycle that is both past `retain` and in the hub's last backup.
	// The node need not keep the files that it acknowledged. It comes now and then.
	Expired txfile.Cycle `json:"expired,omitempty" format1:"a hint"`
}

// Reload says that the cycle holds every row of the node's subset in these
// Buckets, of BucketCount in all, or with none given, in the table. Other rows there go.
type Reload struct {
	Table   txfile.TableID `json:"Table"`
	Of      int            `json:"Of,omitempty"`
	Buckets []int          `json:"Buckets,omitempty"`
	// Compare says what to do with rows that differ.
	Compare Compare `json:"Compare,omitempty"`
}

// Compare is what a node does with rows that differ from the hub's.
type Compare int

// The ways to compare.
const (
	Overwrite Compare = iota // take the hub's
	Count                    // keep its own, and report them
	Repair                   // take the hub's, and send its own as a reject

	compareCount
)

// UnmarshalJSON refuses a way to compare that only a later release knows.
func (c *Compare) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*int)(c)); err != nil {
		return err
	}
	if *c < 0 || *c >= compareCount {
		return fmt.Errorf("unknown way to compare %d: %w", *c, txfile.ErrNewer)
	}
	return nil
}

// Lease is a block of keys.
type Lease struct {
	Table txfile.TableID `json:"Table"`
	sequence.Block
}

// Notice is one piece of news for a node. Receiving it twice does no harm.
type Notice struct {
	Reject     *Reject     `json:"Reject,omitempty"`
	Result     *Result     `json:"Result,omitempty"`
	Call       *Call       `json:"Call,omitempty"`
	Renumbered *Renumbered `json:"Renumbered,omitempty"`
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
	// Tx is the transaction, if this incarnation may have built on it, as those
	// did whose base is below Until.
	Tx    txfile.TxNumber `json:"Tx,omitempty"`
	Until txfile.Cycle    `json:"Until,omitempty"`
	// Part has the changes of that transaction which the reject holds, if it came of a split.
	Part *Span `json:"Part,omitempty" format1:"such a node sends no pauses to split at"`
	// AtNode is set if it is the node that refused.
	AtNode bool `json:"AtNode,omitempty"`
}

// Result is the outcome of a request, in either direction.
type Result struct {
	ID     int64  `json:"ID"`
	State  string `json:"State"`
	Result string `json:"Result"`
	// Call is the call that a node answers, if it had a Receipt.
	Call *Call `json:"call,omitempty" format1:"only nodes send it"`
}

// The states of a request.
const (
	Pending  = "pending"
	Done     = "done"
	Rejected = "rejected"
)

// Call is a request that the node is to run, once.
type Call struct {
	ID      int64    `json:"ID"`
	Name    string   `json:"Name"`
	Args    string   `json:"Args"`
	Receipt *Receipt `json:"receipt,omitempty" format1:"a hint"`
}

// Receipt is the hub's proof that it made a Call. With it, a restored hub puts back the request's row.
type Receipt struct {
	// Row is that row's id. The call went out in this Cycle of this Epoch.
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
