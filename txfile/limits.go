package txfile

// Limits. Writers refuse what is past them with ErrTooLarge, and so do readers.
const (
	// MaxValueSize bounds the bytes of one text or blob.
	MaxValueSize = 256 << 20
	// MaxChangeSize bounds the bytes of all texts and blobs of one change. It
	// has room for an update of the largest value.
	MaxChangeSize = 2*MaxValueSize + 1<<20
	// MaxColumns bounds the length of a change's Key, and of its Columns.
	MaxColumns = 2000
	// MaxExpansion bounds the memory of a stream's changes as a multiple of the
	// stream's bytes. The encoder pads a block that compresses better than
	// that, so no stream it writes is refused, however long.
	MaxExpansion = 1024
	// MaxNodeName bounds the bytes of Address.Node.
	MaxNodeName = 255
	// MaxControlUp bounds Header.Control in a node's file.
	MaxControlUp = 4 << 20
	// MaxControlDown bounds Header.Control in a hub's file.
	MaxControlDown = 64 << 20
	// MaxSegments bounds Header.Segments.
	MaxSegments = 1 << 16
)

// The weight of a change stands for its memory once decoded: changeWeight,
// valueWeight for each value, and the bytes of its texts and blobs.
const (
	changeWeight = 128
	valueWeight  = 16

	// flushWeight ends a block: only its last change goes past this.
	flushWeight = 1_000_000

	maxBlockChanges = 8192
	maxBlockValues  = 1 << 17
	// maxBlockSize bounds a block's weight, its bytes, and its sections once
	// they are decompressed.
	maxBlockSize = MaxChangeSize + 15<<20
)

func maxControl(d Direction) uint64 {
	if d == Up {
		return MaxControlUp
	}
	return MaxControlDown
}
