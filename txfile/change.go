package txfile

import "time"

// Value is nil, an int64, a float64, a string or a []byte: SQLite's five
// storage classes. A string may hold any bytes.
type Value = any

// TableID names a table for life, through renames. Tables start at 1.
type TableID uint32

// ColumnID names a column of one table for life, through renames.
type ColumnID uint16

// Op is the kind of a Change.
type Op uint8

// The kinds of change, and the fields of Change that each one uses.
const (
	// Begin starts a node's transaction, which runs to the next Begin or the
	// end of the file: Tx.
	Begin Op = iota
	// Insert adds a row: Key, and the other columns in Columns and New.
	Insert
	// Update changes the row at Key: Columns and New, and Old on the way up.
	// Columns includes the key columns that change.
	Update
	// Delete takes away the row at Key. On the way up, Columns and Old hold the
	// rest of the row.
	Delete
	// Copy is a row as the hub has it, for the node to compare with its own.
	// Its fields are those of Insert.
	Copy
	// Request is a queued call of a procedure: Key is its id, and New its name and its
	// arguments. Table is 0 and Columns is {0, 1}.
	Request
	// Report is a node's message to the hub: Key is 0, and New its body.
	// Table is 0 and Columns is {0}.
	Report
)

// Change is one record of a file. Old and New are each nil or as long as
// Columns. Changes of one shape may share their Columns, so treat that slice as
// read-only.
type Change struct {
	Op      Op
	Table   TableID
	Key     []Value
	Columns []ColumnID
	Old     []Value
	New     []Value
	Tx      *Tx
	// KeyChosen, on an Insert going up, says that the node's database chose the
	// key. The row is then a new one, even if its transaction deleted that key.
	KeyChosen bool
	// KeyNamed, on an Insert going up, says that the application named the key. It may be left
	// out unless the transaction has deleted that key. Format 1 has neither this nor KeyChosen.
	KeyNamed bool
	// Deliberate, on an Update or a Delete going up, says that no foreign key's action
	// made the change. Without it, one may have.
	Deliberate bool
	// Patched, on an Update or a Delete, says that each blob in Old and New starts with a byte
	// that tells a plain blob from a patch against the receiver's value of that column.
	Patched bool
	// Pause, going up, says how long the application wrote nothing before this change.
	// A commit may lie there.
	Pause Pause
	// Trigger, going up, is set if one of the node's triggers made the change.
	Trigger Trigger
}

// Pause is 0 for none, 1 for ShortestPause or more, and one more for each factor of 4.
type Pause uint8

// ShortestPause is the least time that counts as a Pause.
const ShortestPause = 8 * time.Millisecond

// longestPause stands for about two seconds or more.
const longestPause Pause = 5

// PauseOf returns the Pause for a length of time.
func PauseOf(length time.Duration) (p Pause) {
	for ; length >= ShortestPause && p < longestPause; length /= 4 {
		p++
	}
	return p
}

// Length returns the least time that the Pause stands for.
func (p Pause) Length() time.Duration {
	if p == 0 {
		return 0
	}
	return ShortestPause << (2 * (p - 1))
}

// Trigger points from the effect of a trigger to its cause. That is the nearest change in the
// transaction with that Table and Op, and whose own Trigger has a Depth of one less.
type Trigger struct {
	// Table is 0 if no trigger made the change.
	Table TableID
	Op    Op
	// Depth counts the causes, back to a change of the application's. It is 0 if the change was
	// found in the tables, and any such write to Table may have been its cause.
	Depth uint8
	// Early is set if the effect comes before its cause.
	Early bool
	// Guessed is set if the change only looks like an effect, and may be the application's.
	Guessed bool
}

// Tx describes a node's transaction.
type Tx struct {
	// Base is the number of the cycle that the node had applied when it wrote.
	Base Cycle
	// Digest tells the transaction from any other that a restored or copied
	// node writes in its place. The high 16 bits come from the first change since
	// the last commit that the node's log itself shows.
	Digest uint32
	// Label is what the application put into satchel_begin.
	Label string
	// Origin is nil unless the sender is a branch, and the transaction comes from a node below it.
	Origin *Origin
}

// String returns the name of the kind, in lower case.
func (op Op) String() string {
	if op > Report {
		return "unknown"
	}
	return [...]string{"begin", "insert", "update", "delete", "copy", "request", "report"}[op]
}
