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
	block, err := readBytes(r, int(length))
	if err != nil {
		return nil, err
	}
	budget := min(length*MaxExpansion, maxBlockSize)
	rest := bytes.NewBuffer(block)
	in := fieldReader{r: rest}
	take := func(n int) []byte {
		if in.err == nil && n > rest.Len() {
			in.err = errCut
		}
		return rest.Next(n)
	}
	var parts sections
	room := budget
	for i := range parts {
		parts[i] = in.readSection(room, take)
		if in.err != nil {
			return nil, in.err
		}
		room -= uint64(len(parts[i]))
	}
	if len(bytes.TrimLeft(rest.Bytes(), "\x00")) > 0 {
		return nil, errMalformed
	}
	// Blobs share their section's memory, and must not keep a padded block alive.
	if len(parts[2]) < len(block)/2 {
		parts[2] = bytes.Clone(parts[2])
	}
	return decodeBlock(parts, int(budget))
}
