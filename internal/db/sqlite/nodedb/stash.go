package nodedb

import (
	"io"

	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Stash holds changes outside memory, to be read in any order. Close it.
type Stash struct {
	spool.Spool
	decoder decoder
}

// Stashed is where a change lies in a Stash.
type Stashed struct{ offset, length int64 }

// Put adds a change.
func (s *Stash) Put(c txfile.Change) (Stashed, error) {
	stored, err := encode(c)
	if err != nil {
		return Stashed{}, err
	}
	at := Stashed{s.Size(), int64(len(stored))}
	_, err = s.Write(stored)
	return at, err
}

// Get reads a change.
func (s *Stash) Get(at Stashed) (txfile.Change, error) {
	stored := make([]byte, at.length)
	if _, err := io.ReadFull(s.Section(at.offset, at.length), stored); err != nil {
		return txfile.Change{}, err
	}
	return s.decoder.decode(stored)
}
