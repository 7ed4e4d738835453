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

// UpgradeCycle is the number of the file that tells a node of format 1 to upgrade. The file is empty, and has a
// version that such a node reports to its user as newer than it can read. No real cycle gets so far, so the node
// reports that at every sync.
const UpgradeCycle = 999_999_999_999_999_999

// Up is the control part of a node's file or note.
type Up struct {
	// KeyRequests has a request for each table of which the node needs more keys.
	KeyRequests []KeyRequest `json:"Wants,omitempty"`
	// Decided counts the transactions that had their verdict before a fork sent
	// the file again.
	Decided txfile.TxNumber `json:"Settled,omitempty"`
	// Keys is the fewest unused keys that the node has for any table. To save bytes it
	// comes only in a note, or with KeyRequests.
	Keys *int64 `json:"Keys,omitempty"`
	// Thin says that the file is a thin copy, in which some changes have patches in place of large values.
	Thin bool `json:"Thin,omitempty"`
	// Release is the node's release. It is sent until the hub has repeated it.
	Release string `json:"release,omitempty"`
	// Epoch is the latest epoch that the node has had a file of.
	Epoch Epoch `json:"epoch,omitzero"`
	// Account comes in notes while a restored hub waits for it, and with the first file after a fork.
	Account *Account `json:"account,omitempty"`
	// Outlines comes in notes while the node expects a refresh. It describes the node's rows, by table.
	Outlines map[txfile.TableID]Outline `json:"outlines,omitempty"`
	// Declined names a refresh whose Kept rows the node does not have. It comes in notes until another refresh has.
	Declined txfile.Position `json:"declined,omitzero"`
	// EndedKeys is the last Down.EndedKeys. It comes in notes while that is new, and beside an Account.
	EndedKeys []byte `json:"ended,omitempty"`
	// Speed is the rate of the node's line in bytes a second. It is sent until the hub has repeated it.
	Speed int64 `json:"rate,omitempty"`
}

// KeyRequest asks for Count more keys of a table. Stop is the end of the node's highest block, by which the hub tells
// a new request from one that it has granted.
type KeyRequest struct {
	Table txfile.TableID `json:"Table"`
	Count int64          `json:"Count"`
	Stop  int64          `json:"Stop"`
}

// Down is the control part of the hub's file to one incarnation.
type Down struct {
	// Acknowledged is the last cycle that the incarnation said it had applied. A node
	// that has not got so far has been restored or copied.
	Acknowledged txfile.Cycle `json:"Heard,omitempty"`
	// Partial is the position of the file after the header's Ack, if the hub has applied a part of it.
	Partial txfile.Position `json:"Partial,omitzero"`
	// WantsWhole is the position of a file whose thin copy the hub cannot use.
	WantsWhole txfile.Position `json:"whole,omitzero" format1:"a hint"`
	// WantsFork says that the hub has given up waiting for a whole file. A new incarnation sends that file again.
	WantsFork bool `json:"fork,omitempty" format1:"a hint"`
	// Restored says that the hub has lost cycles which the node has applied. It asks for a KeyRequest
	// for every table, and for the Account; or with Refresh, for the Survivors.
	Restored bool `json:"Restored,omitempty"`
	// ByNames says that the hub has lost the node's schema too, so the node matches its tables and columns with
	// those of Schema by their names.
	ByNames bool `json:"ByNames,omitempty" format1:"it answers an Account, which such a node never gives"`
	// Shared has the tables and columns that keep their ids in spite of ByNames.
	Shared SharedIDs `json:"Shared,omitempty" format1:"it comes only with ByNames"`
	// Added marks, in a refresh after a restore, the rows whose sums have changed since the restore. They are Survivors
	// even where they do not differ, since a new addition may equal a lost one.
	Added Bitmap `json:"added,omitempty" format1:"a hint"`

	// Retain is the hub's setting `retain`. It is sent when it has changed.
	Retain time.Duration `json:"Retain,omitempty"`
	// Schema is the schema that the node is to have from this file on, if that is a new one.
	Schema *schema.NodeSchema `json:"Schema,omitempty"`
	// Terms come with a Schema, and when they have changed.
	Terms *schema.Terms `json:"terms,omitempty" format1:"a hint"`
	// BranchSecret comes with Terms. It is the secret of the hub that the node may become.
	BranchSecret []byte `json:"secret,omitempty" format1:"a hint"`
	// Relayed comes with the refresh of a branch that may have forgotten what it has relayed.
	Relayed []Relayed `json:"relayed,omitempty" format1:"a hint"`
	// Refresh says that every table is reloaded, and that Notices has all of the node's rejects.
	Refresh bool `json:"Refresh,omitempty"`
	// Kept describes, by table, the rows that a Refresh may leave out. They count as sent.
	Kept map[txfile.TableID]Kept `json:"Kept,omitempty" format1:"it answers Outlines, which such a node never gives"`
	// Reloads lists the tables, or buckets of them, whose rows the cycle holds in full.
	Reloads []Reload `json:"Reloads,omitempty"`
	// Skips has the positions of files that the hub has withdrawn. This file follows
	// on from each of them, as it does from the header's Previous.
	Skips []txfile.Position `json:"skips,omitempty" format1:"a hint"`
	// Merged is set if the file has the changes of several cycles.
	Merged *Merged `json:"Merged,omitempty" format1:"such a node gets a file for each cycle"`
	// BringsOldRows says that the cycle moves rows to the node that earlier cycles wrote.
	BringsOldRows bool `json:"Brings,omitempty"`
	// OwnWork stands for the rows that are as the node's own transactions wrote them.
	OwnWork *OwnWork `json:"Own,omitempty" format1:"the hub records no work of such a node"`
	// Retry says that Reloads make up for the changes that the node set aside.
	Retry bool `json:"Retry,omitempty"`
	// Digests has, by table, the digests of the node's subset as of this cycle.
	Digests map[txfile.TableID]Digests `json:"Digests,omitempty"`

	// NewBlocks says that Leases replace the node's blocks.
	NewBlocks bool `json:"NewBlocks,omitempty"`
	// Leases has the blocks of keys that the node is given.
	Leases []Lease `json:"Leases,omitempty"`
	// Notices has the news of the node's rejects, requests and renumbered rows.
	Notices []Notice `json:"Notices,omitempty"`
	// Provisional is the first cycle of a branch whose verdicts may yet be overruled from above. It comes with
	// verdicts, and when it has moved on while the node has such verdicts.
	Provisional txfile.Cycle `json:"provisional,omitempty" format1:"a hint"`
	// RisingBlocks has the node's new rising blocks.
	RisingBlocks []RisingBlock `json:"Raised,omitempty" format1:"such a node is sent Leases instead"`

	// EndedKeys has the ids of the keys that the hub last ended, sealed, for Up.EndedKeys.
	EndedKeys []byte `json:"ended,omitempty" format1:"a hint"`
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

// Reload says that the cycle holds every row of the node's subset in some buckets of a table, or in the whole
// table if Of is 0. The node removes any other row that it has there.
type Reload struct {
	Table txfile.TableID `json:"Table"`
	// Of is the number of buckets that the table is spread over, and Buckets lists those that are reloaded.
	Of      int   `json:"Of,omitempty"`
	Buckets []int `json:"Buckets,omitempty"`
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
