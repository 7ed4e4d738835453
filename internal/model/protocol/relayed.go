package protocol

import (
	"encoding/binary"

	"github.com/satchel/satchel/txfile"
)

// Relayed lists transactions that a hub has had from one node below a branch. A branch that was restored or rebuilt
// learns from it which work not to apply again.
type Relayed struct {
	// Path leads from the branch to the node.
	Path string `json:"Path"`
	// Holder is the part of the node's incarnations above txfile.HolderShift.
	Holder uint64 `json:"Holder"`
	// Purged is the highest number of the transactions that the hub has had, and no longer lists.
	Purged txfile.TxNumber `json:"Purged,omitempty"`
	Txs    TxList          `json:"Txs,omitempty"`
}

// TxName tells a transaction from all others of its node and of the node's copies.
type TxName struct {
	Number txfile.TxNumber
	Digest uint32
}

// TxList holds TxNames, each as a varint of its number's distance from the one before, and four bytes of digest.
type TxList []byte

// NewTxList encodes names.
func NewTxList(names []TxName) (list TxList) {
	var last txfile.TxNumber
	for _, name := range names {
		list = binary.AppendVarint(list, int64(name.Number-last))
		list = binary.LittleEndian.AppendUint32(list, name.Digest)
		last = name.Number
	}
	return list
}

// Names decodes the list, as far as it is well formed.
func (list TxList) Names() (names []TxName) {
	var last txfile.TxNumber
	for {
		distance, size := binary.Varint(list)
		if size <= 0 || len(list) < size+4 {
			return names
		}
		last += txfile.TxNumber(distance)
		names = append(names, TxName{Number: last, Digest: binary.LittleEndian.Uint32(list[size:])})
		list = list[size+4:]
	}
}
