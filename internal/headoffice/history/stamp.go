package history

import (
	"math/bits"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// A stamp says which of a node's transactions made an edit, and how. From its low
// end it has the flags, the size of the group of transactions that were applied
// together, a digest of the incarnation, and part of the first transaction's number.
const (
	flagBits        = 6
	sizeBits        = 4
	incarnationBits = 16
	numberBits      = 33

	sizeShift        = flagBits
	incarnationShift = sizeShift + sizeBits
	numberShift      = incarnationShift + incarnationBits
)

// The flags of a stamp. The numbers are stored.
const (
	// Retried marks the work of a reject, which its node may have taken back meanwhile.
	Retried engine.Stamp = 1
	// Corrected marks a retry with an operator's values.
	Corrected engine.Stamp = 2
	// Requested marks the work of a request.
	Requested engine.Stamp = 4
	// Replaced marks the work of a table's `instead`.
	Replaced engine.Stamp = 8
	// Saved marks an insert that puts back the row which its transaction deleted.
	Saved engine.Stamp = 16
	// Unaware marks the move of a row to a new key by a node that had not seen all of it.
	Unaware engine.Stamp = 32

	// BySQL marks what the hub's own SQL wrote for a node.
	BySQL = Requested | Replaced
)

// NewStamp returns the stamp of count transactions of an incarnation, from number
// first on. It is never 0. count is from 1 to 2^14.
func NewStamp(incarnation uint64, first txfile.TxNumber, count int) engine.Stamp {
	size := uint64(bits.Len(uint(count-1)) + 1)
	number := low(uint64(first), numberBits)
	return engine.Stamp(number<<numberShift | digest(incarnation)<<incarnationShift | size<<sizeShift)
}

// HasFlag reports whether a stamp has any of the flags.
func HasFlag(stamp, flags engine.Stamp) bool { return stamp&flags != 0 }

// SameWork reports whether two stamps differ in no more than their flags.
func SameWork(a, b engine.Stamp) bool { return a>>flagBits == b>>flagBits }

// IsOfIncarnation reports whether a stamp is one of the incarnation's.
func IsOfIncarnation(stamp engine.Stamp, incarnation uint64) bool {
	return low(uint64(stamp)>>incarnationShift, incarnationBits) == digest(incarnation)
}

// Transactions returns the number of a stamp's first transaction, and an upper bound for the
// number of its last.
func Transactions(stamp engine.Stamp) (first, last txfile.TxNumber) {
	first = txfile.TxNumber(uint64(stamp) >> numberShift)
	size := low(uint64(stamp)>>sizeShift, sizeBits)
	return first, first + 1<<(size-1) - 1
}

// low returns the lowest count bits of n.
func low(n uint64, count int) uint64 { return n & (1<<count - 1) }

// digest takes in all of an incarnation: a fork changes its low half, and a new key its high half.
func digest(incarnation uint64) uint64 {
	return low(incarnation^incarnation>>16^incarnation>>32^incarnation>>48, incarnationBits)
}
