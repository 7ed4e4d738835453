package txfile

// Key is a node's secret, or a segment's.
type Key [32]byte

// HubID is drawn at random when a hub is set up.
type HubID uint32

// Cycle is the number of one of the hub's cycles. The first is 1.
type Cycle uint64

// TxNumber is the place of a transaction among those of its incarnation. The first is 1,
// so it also counts the transactions up to that one.
type TxNumber uint64

// Incarnation names a period of a node database's history. The high 32 bits select its key.
// The low 32 are drawn anew at a fork: when the database is found to be restored or copied.
type Incarnation uint64

// HolderShift is how many low bits of an Incarnation can change with a fork or a new key. The bits above them
// are fixed when the node is added, so they are equal in all its incarnations.
const HolderShift = 44

// Direction says who sealed a file.
type Direction uint8

// The two directions.
const (
	Up   Direction = 1 // node to hub
	Down Direction = 2 // hub to node
)

// Position is a place in one direction's chain of files: going up, a count of
// files; going down, a cycle. Numbers repeat after a restore, so each comes
// with a random ID. The zero Position is the start.
type Position struct {
	Number uint64 `json:"Number"`
	ID     uint32 `json:"ID"`
}

// Cycle returns the cycle of a position going down.
func (p Position) Cycle() Cycle { return Cycle(p.Number) }

// Address is the part of a header that can be read without the key.
type Address struct {
	Hub         HubID       `json:"Hub"`
	Node        string      `json:"Node"`
	Incarnation Incarnation `json:"Incarnation"`
	Direction   Direction   `json:"Direction"`
}

// Header opens every file.
type Header struct {
	Address
	// Version is that of the file's format. Seal takes 0 for the latest. It does not
	// check that the content is something which readers of an earlier one know.
	Version int
	// Position is this file's place in its chain. It is zero in a note: a file
	// that only acknowledges, and is not itself acknowledged.
	Position Position
	// Previous is the position of the file before this one.
	Previous Position
	// Ack is the last position of the other direction that the sender applied.
	Ack Position
	// Txs counts the node's transactions: going up, those before this file;
	// going down, those that have their verdict.
	Txs TxNumber
	// Schema is the version of the sender's schema.
	Schema uint32
	// Control holds what the sites tell each other beside rows. This package
	// compresses it and does not look inside.
	Control []byte
	// Segments lists the shared files whose changes follow this file's own.
	Segments []Segment
}

// Segment is what a node needs to find, check and open a shared file.
type Segment struct {
	Key    Key
	SHA256 [32]byte // of the sealed bytes
	Size   int64    // of the sealed bytes
}
