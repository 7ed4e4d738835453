package spool

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
)

// blockSize is the bytes after which a block of a run ends. A search reads a block, and memory has a key for each.
const blockSize = 8 << 10

// run is a file of pairs, sorted by key.
type run struct {
	spool  Spool
	blocks []block
	// cached is the block that find has read last, and cachedStarts has where each of its pairs starts.
	cached       []byte
	cachedStarts []int32
	cachedBlock  *block
}

// block says where some whole pairs lie in a run.
type block struct {
	span
	lastKey []byte
}

type span struct{ offset, length int64 }

// writeRun makes a run of the pairs that source gives, which must be in order.
func writeRun(source func(each func(key, value []byte) error) error) (*run, error) {
	w := runWriter{run: &run{}}
	if err := w.writeAll(source); err != nil {
		w.run.spool.Close()
		return nil, fmt.Errorf("set data aside in a temporary file: %w", err)
	}
	return w.run, nil
}

// runWriter cuts pairs into the blocks of a run.
type runWriter struct {
	run *run
	// pairs is the next block, and lastStart is where its last pair starts.
	pairs     []byte
	lastStart int
}

func (w *runWriter) writeAll(source func(each func(key, value []byte) error) error) error {
	if err := w.run.spool.moveToFile(); err != nil {
		return err
	}
	if err := source(w.add); err != nil {
		return err
	}
	return w.endBlock()
}

func (w *runWriter) add(key, value []byte) error {
	w.lastStart = len(w.pairs)
	w.pairs = appendPair(w.pairs, key, value)
	if len(w.pairs) < blockSize {
		return nil
	}
	return w.endBlock()
}

func (w *runWriter) endBlock() error {
	if len(w.pairs) == 0 {
		return nil
	}
	lastKey, _, _ := readPair(w.pairs[w.lastStart:])
	w.run.blocks = append(w.run.blocks, block{span{w.run.spool.Size(), int64(len(w.pairs))}, bytes.Clone(lastKey)})
	_, err := w.run.spool.Write(w.pairs)
	w.pairs = w.pairs[:0]
	return err
}

// read returns the pairs of a block, in the buffer if that has room.
func (r *run) read(b *block, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(b.length))[:b.length]
	if _, err := r.spool.file.ReadAt(buffer, b.offset); err != nil {
		return nil, fmt.Errorf("read back a temporary file: %w", err)
	}
	return buffer, nil
}

// find gives the values of a key.
func (r *run) find(key []byte, each func(value []byte) error) error {
	first := sort.Search(len(r.blocks), func(i int) bool { return bytes.Compare(r.blocks[i].lastKey, key) >= 0 })
	for i := first; i < len(r.blocks); i++ {
		if err := r.cache(&r.blocks[i]); err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(r.cachedStarts, key, func(start int32, key []byte) int {
			found, _, _ := readPair(r.cached[start:])
			return bytes.Compare(found, key)
		})
		for _, start := range r.cachedStarts[at:] {
			found, value, _ := readPair(r.cached[start:])
			if !bytes.Equal(found, key) {
				return nil
			}
			if err := each(value); err != nil {
				return err
			}
		}
	}
	return nil
}

// cache makes a block the cached one.
func (r *run) cache(b *block) (err error) {
	if r.cachedBlock == b {
		return nil
	}
	r.cachedBlock = nil
	r.cached, err = r.read(b, r.cached)
	if err != nil {
		return err
	}
	r.cachedStarts = r.cachedStarts[:0]
	for rest := r.cached; len(rest) > 0; _, _, rest = readPair(rest) {
		r.cachedStarts = append(r.cachedStarts, int32(len(r.cached)-len(rest)))
	}
	r.cachedBlock = b
	return nil
}

// each gives all pairs.
func (r *run) each(each func(key, value []byte) error) error { return merge(r, &run{}, each) }

// merge gives the pairs of two runs in order. Of pairs with one key, those of the older run come first.
func merge(older, newer *run, each func(key, value []byte) error) error {
	a, b := &cursor{run: older}, &cursor{run: newer}
	for _, c := range []*cursor{a, b} {
		if err := c.advance(); err != nil {
			return err
		}
	}
	for !a.ended || !b.ended {
		next := a
		if a.ended || !b.ended && bytes.Compare(b.key, a.key) < 0 {
			next = b
		}
		if err := each(next.key, next.value); err != nil {
			return err
		}
		if err := next.advance(); err != nil {
			return err
		}
	}
	return nil
}

// cursor reads a run pair by pair.
type cursor struct {
	run        *run
	key, value []byte
	ended      bool
	// buffer has the block before nextBlock, and rest is its unread part.
	buffer, rest []byte
	nextBlock    int
}

// advance moves to the next pair, or sets ended.
func (c *cursor) advance() (err error) {
	if len(c.rest) == 0 {
		if c.nextBlock == len(c.run.blocks) {
			c.ended = true
			return nil
		}
		c.buffer, err = c.run.read(&c.run.blocks[c.nextBlock], c.buffer)
		if err != nil {
			return err
		}
		c.rest = c.buffer
		c.nextBlock++
	}
	c.key, c.value, c.rest = readPair(c.rest)
	return nil
}
