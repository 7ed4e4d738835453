package node

import "github.com/satchel/satchel/internal/line/comms"

// contact is the part of a node's state that follows from its calls to the hub.
type contact struct {
	// URLs are the addresses that the hub has last named.
	URLs []string `json:"URLs,omitempty"`
	// Former has those that it no longer names, until one of the others has answered.
	Former []string `json:"Former,omitempty"`
	// KnownSpeed is the speed of the line that the hub has on record.
	KnownSpeed int64 `json:"KnownSpeed,omitempty"`
	// Barred is why the hub last refused the node, if it did.
	Barred comms.Bar `json:"Barred,omitempty"`
	// Aging has the copies in satchel_overwritten that expire next.
	Aging aging `json:"Aging,omitzero"`
	// Rekeying is the secret by which a change of key that was cut off can be run again.
	Rekeying []byte `json:"Rekeying,omitempty"`
}
