package txfile

import (
	"bytes"
	"errors"
	"io"
	"iter"
)

// Read gives a stream's changes block by block, in the order written, and ends
// after the first error. Errors of r are passed on.
//
// The caller may keep and modify the changes, except that Columns is shared
// among those of one shape. An empty Key or Columns comes back nil, and a blob
// never does. Values share their block's memory, about a megabyte, so clone a
// few that are to outlive the rest by long.
func Read(r io.Reader) iter.Seq2[[]Change, error] {
	return func(yield func([]Change, error) bool) {
		for {
			length, err := readUvarint(r)
			if errors.Is(err, errEnd) {
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
			changes, err := readBlock(r, length)
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(changes, nil) {
				return
			}
		}
	}
}

// Each visits the changes of blocks one by one, and stops at the first error of either.
func Each(blocks iter.Seq2[[]Change, error], visit func(Change) error) error {
	for block, err := range blocks {
		if err != nil {
			return err
		}
		for i := range block {
			if err := visit(block[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func readBlock(r io.Reader, length uint64) ([]Change, error) {
	if length > maxBlockSize {
		return nil, pastLimit("bytes in a block", length, maxBlockSize)
	}
	budget := min(length*MaxExpansion, maxBlockSize)
	rest := &io.LimitedReader{R: r, N: int64(length)}
	in := fieldReader{r: rest}
	var stored [len(sections{})]storedSection
	room := budget
	for i := range stored {
		stored[i] = in.readSection(room)
		room -= stored[i].size
	}
	padding := in.readBytes(int(rest.N))
	var parts sections
	for i := range parts { // only now has the block proved as long as its budget assumes
		parts[i] = in.decompress(stored[i])
	}
	if errors.Is(in.err, errEnd) {
		return nil, errCut
	}
	if in.err != nil {
		return nil, in.err
	}
	if len(bytes.TrimLeft(padding, "\x00")) > 0 {
		return nil, errMalformed
	}
	return decodeBlock(parts, int(budget))
}
