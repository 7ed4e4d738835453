package protocol

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/satchel/satchel/txfile"
)

// Merged says that a file going down has the changes of several cycles. If the hub had sent some of them in
// other files, the node may have applied those, and then takes only the rest.
type Merged struct {
	// Replaces has the positions of those files, oldest first. This file follows on from each of them. Its
	// changes then come in runs, each after a Begin whose Base is the first position that has the run.
	Replaces Positions `json:"Replaces,omitempty"`
	// BlockCycles has, for each of Down.RisingBlocks, the first position that has the block.
	BlockCycles []txfile.Cycle `json:"BlockCycles,omitempty"`
}

// Replaced returns the positions of the files that were merged into a file.
func (d *Down) Replaced() Positions {
	if d.Merged == nil {
		return nil
	}
	return d.Merged.Replaces
}

// BlocksAfter returns the rising blocks that are new to a node which has applied a cycle.
func (d *Down) BlocksAfter(applied txfile.Cycle) (blocks []RisingBlock) {
	for n, block := range d.RisingBlocks {
		if d.Merged == nil || n >= len(d.Merged.BlockCycles) || d.Merged.BlockCycles[n] > applied {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// Positions is a list of rising positions. A list may have thousands, so it travels as packed bytes: the count,
// the step from each number to the next, and the ids.
type Positions []txfile.Position

const idSize = 4

// MarshalJSON implements json.Marshaler.
func (p Positions) MarshalJSON() ([]byte, error) {
	packed := binary.AppendUvarint(nil, uint64(len(p)))
	var last uint64
	for _, position := range p {
		packed = binary.AppendUvarint(packed, position.Number-last)
		last = position.Number
	}
	for _, position := range p {
		packed = binary.LittleEndian.AppendUint32(packed, position.ID)
	}
	return json.Marshal(packed)
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Positions) UnmarshalJSON(data []byte) error {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	malformed := fmt.Errorf("a list of positions is malformed: %w", txfile.ErrDamaged)
	count, size := binary.Uvarint(packed)
	if size <= 0 || count > uint64(len(packed)-size)/idSize {
		return malformed
	}
	idsAt := len(packed) - int(count)*idSize
	steps, ids := packed[size:idsAt], packed[idsAt:]
	*p = nil
	var last uint64
	for id := range slices.Chunk(ids, idSize) {
		step, size := binary.Uvarint(steps)
		if size <= 0 {
			return malformed
		}
		steps = steps[size:]
		last += step
		*p = append(*p, txfile.Position{Number: last, ID: binary.LittleEndian.Uint32(id)})
	}
	return nil
}
