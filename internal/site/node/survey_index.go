package node

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// checksumIndex holds the checksums of a table's rows in 16 bytes a row, and knows which rows are settled.
// All rows are added, and then sorted, before any is looked up.
type checksumIndex struct {
	seed    maphash.Seed
	entries []indexEntry
	settled int
}

// indexEntry has hashes of a row's key and of its checksums.
type indexEntry struct {
	key     uint64
	sums    uint32
	settled bool
}

func newChecksumIndex() *checksumIndex { return &checksumIndex{seed: maphash.MakeSeed()} }

func (x *checksumIndex) add(key value.Key, sums store.RowSums) {
	x.entries = append(x.entries, indexEntry{key: maphash.Comparable(x.seed, key), sums: x.hashSums(sums)})
}

func (x *checksumIndex) hashSums(sums store.RowSums) uint32 {
	return uint32(maphash.Bytes(x.seed, sums))
}

func (x *checksumIndex) sort() {
	slices.SortFunc(x.entries, func(a, b indexEntry) int { return cmp.Compare(a.key, b.key) })
}

// find returns a row's entry. It returns nil if there is none, or if several rows share the hash of the key.
func (x *checksumIndex) find(key value.Key) *indexEntry {
	hash := maphash.Comparable(x.seed, key)
	compare := func(e indexEntry, hash uint64) int { return cmp.Compare(e.key, hash) }
	at, found := slices.BinarySearchFunc(x.entries, hash, compare)
	if !found || at+1 < len(x.entries) && x.entries[at+1].key == hash {
		return nil
	}
	return &x.entries[at]
}

// settle marks a row as settled if it has these checksums, and reports whether it has.
func (x *checksumIndex) settle(key value.Key, sums store.RowSums) bool {
	e := x.find(key)
	if e == nil || e.sums != x.hashSums(sums) {
		return false
	}
	if !e.settled {
		e.settled = true
		x.settled++
	}
	return true
}

func (x *checksumIndex) isSettled(key value.Key) bool {
	e := x.find(key)
	return e != nil && e.settled
}

func (x *checksumIndex) isAllSettled() bool { return x.settled == len(x.entries) }
