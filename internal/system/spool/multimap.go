package spool

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
	"sync/atomic"
)

const (
	// defaultBufferSize is about the most memory that a Multimap's buffer takes.
	defaultBufferSize = 2 << 20
	// pairOverhead is about the bytes that a buffered pair takes beside its key and value.
	pairOverhead = 32
)

var (
	bufferSize atomic.Int64
	hashSeed   = maphash.MakeSeed()
)

// SetBufferSize has every Multimap move its pairs to disk beyond that many bytes, so that small tests get there.
// 0 restores the default.
func SetBufferSize(size int) { bufferSize.Store(int64(size)) }

// Multimap holds any number of values under each key, in the order in which they were added. The latest pairs are in
// a buffer, and the others in temporary files, sorted by key. The zero value is empty.
//
// The slices that a Multimap gives to a function are valid only during the call, and the function must not use
// the same Multimap.
type Multimap struct {
	// buffer has the latest pairs, and starts has where each of them starts.
	buffer []byte
	starts []int32
	// latest has, for each bucket of keys, the number of the last buffered pair in it, counting from 1. previous
	// has, for each pair, the number of the one before in the same bucket. Find brings both up to date.
	latest, previous []int32
	// runs has the pairs on disk, oldest first. Each run is more than twice as large as the next.
	runs  []*run
	count int
	// err is the first failure to write a run.
	err error
}

// Len counts the pairs.
func (m *Multimap) Len() int { return m.count }

// Add copies a pair into the map. If that fails, Find and Each return the error.
func (m *Multimap) Add(key, value []byte) {
	m.count++
	if m.err != nil {
		return
	}
	if cap(m.buffer)-len(m.buffer) < len(key)+len(value)+pairOverhead {
		m.buffer = slices.Grow(m.buffer, len(m.buffer)) // append grows a large slice in many small steps
	}
	m.starts = append(m.starts, int32(len(m.buffer)))
	m.buffer = appendPair(m.buffer, key, value)
	if int64(len(m.buffer)+pairOverhead*len(m.starts)) > cmp.Or(bufferSize.Load(), defaultBufferSize) {
		m.err = m.spill()
	}
}

// Find gives the values of a key, oldest first.
func (m *Multimap) Find(key []byte, each func(value []byte) error) error {
	if m.err != nil || m.count == 0 {
		return m.err
	}
	for _, r := range m.runs {
		if err := r.find(key, each); err != nil {
			return err
		}
	}
	m.indexBuffer()
	newestFirst := make([]int32, 0, 8)
	for number := m.latest[m.bucket(key)]; number > 0; number = m.previous[number-1] {
		newestFirst = append(newestFirst, m.starts[number-1])
	}
	for _, start := range slices.Backward(newestFirst) {
		found, value, _ := readPair(m.buffer[start:])
		if !bytes.Equal(found, key) {
			continue
		}
		if err := each(value); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether the key has any value.
func (m *Multimap) Has(key []byte) (found bool, err error) {
	err = m.Find(key, func([]byte) error {
		found = true
		return nil
	})
	return found, err
}

// Each gives all pairs in the order of their keys' bytes, and those of one key oldest first.
func (m *Multimap) Each(each func(key, value []byte) error) error {
	if m.err == nil && len(m.runs) > 0 {
		m.err = m.compact()
	}
	if m.err != nil {
		return m.err
	}
	if len(m.runs) > 0 {
		return m.runs[0].each(each)
	}
	return m.eachBuffered(each)
}

// Close empties the map, and discards its files.
func (m *Multimap) Close() {
	for _, r := range m.runs {
		r.spool.Close()
	}
	*m = Multimap{}
}

// indexBuffer adds the pairs that have come since the last call to latest and previous.
func (m *Multimap) indexBuffer() {
	if len(m.latest) <= len(m.starts) {
		m.latest = make([]int32, 2<<bits.Len(uint(len(m.starts))))
		m.previous = slices.Grow(m.previous[:0], len(m.starts))
	}
	for _, start := range m.starts[len(m.previous):] {
		key, _, _ := readPair(m.buffer[start:])
		bucket := m.bucket(key)
		m.previous = append(m.previous, m.latest[bucket])
		m.latest[bucket] = int32(len(m.previous))
	}
}

// bucket returns a key's index in latest, whose length is a power of two.
func (m *Multimap) bucket(key []byte) uint64 {
	return maphash.Bytes(hashSeed, key) & uint64(len(m.latest)-1)
}

// eachBuffered is Each for the pairs in the buffer.
func (m *Multimap) eachBuffered(each func(key, value []byte) error) error {
	type place struct {
		// prefix is the first bytes of the key, which decide most comparisons.
		prefix uint64
		start  int32
	}
	places := make([]place, len(m.starts))
	for i, start := range m.starts {
		var prefix [8]byte
		key, _, _ := readPair(m.buffer[start:])
		copy(prefix[:], key)
		places[i] = place{binary.BigEndian.Uint64(prefix[:]), start}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		keyA, _, _ := readPair(m.buffer[a.start:])
		keyB, _, _ := readPair(m.buffer[b.start:])
		return cmp.Or(bytes.Compare(keyA, keyB), cmp.Compare(a.start, b.start))
	})
	for _, p := range places {
		key, value, _ := readPair(m.buffer[p.start:])
		if err := each(key, value); err != nil {
			return err
		}
	}
	return nil
}

// spill makes a run of the buffer, and merges runs of like sizes, so that there are few to search.
func (m *Multimap) spill() error {
	r, err := writeRun(m.eachBuffered)
	if err != nil {
		return err
	}
	m.runs = append(m.runs, r)
	m.buffer = m.buffer[:0]
	m.starts = m.starts[:0]
	m.previous = m.previous[:0]
	clear(m.latest)
	for n := len(m.runs); n > 1 && m.runs[n-2].spool.Size() <= 2*m.runs[n-1].spool.Size(); n-- {
		if err := m.mergeLastRuns(); err != nil {
			return err
		}
	}
	return nil
}

// compact makes one run of all pairs, and frees the buffer.
func (m *Multimap) compact() error {
	if len(m.starts) > 0 {
		if err := m.spill(); err != nil {
			return err
		}
	}
	*m = Multimap{runs: m.runs, count: m.count}
	for len(m.runs) > 1 {
		if err := m.mergeLastRuns(); err != nil {
			return err
		}
	}
	return nil
}

func (m *Multimap) mergeLastRuns() error {
	n := len(m.runs)
	older, newer := m.runs[n-2], m.runs[n-1]
	merged, err := writeRun(func(each func(key, value []byte) error) error { return merge(older, newer, each) })
	if err != nil {
		return err
	}
	older.spool.Close()
	newer.spool.Close()
	m.runs = append(m.runs[:n-2], merged)
	return nil
}

// appendPair adds the lengths of a key and a value to b, and then their bytes.
func appendPair(b, key, value []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(key)))
	b = binary.AppendUvarint(b, uint64(len(value)))
	return append(append(b, key...), value...)
}

// readPair takes what appendPair has written off the front of b.
func readPair(b []byte) (key, value, rest []byte) {
	keyLength, size := binary.Uvarint(b)
	b = b[size:]
	valueLength, size := binary.Uvarint(b)
	b = b[size:]
	return b[:keyLength], b[keyLength:][:valueLength], b[keyLength+valueLength:]
}
