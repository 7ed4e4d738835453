package protocol

import (
	"encoding/json"

	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// RisingBlock is a rising block: it lies above every key that the node has been sent, and takes
// the place of the node's other blocks of its table. Most files have one, so it travels
// as three numbers: the table, the first key, and the size.
type RisingBlock Lease

// MarshalJSON implements json.Marshaler.
func (r RisingBlock) MarshalJSON() ([]byte, error) {
	return json.Marshal([3]int64{int64(r.Table), r.Next, r.Size()})
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *RisingBlock) UnmarshalJSON(data []byte) error {
	var numbers [3]int64
	err := json.Unmarshal(data, &numbers)
	r.Table = txfile.TableID(numbers[0])
	r.Block = sequence.Block{Next: numbers[1], Stop: numbers[1] + numbers[2]}
	return err
}
