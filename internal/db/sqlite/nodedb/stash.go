package nodedb

import (
	"io"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// ChangeSpool holds changes outside memory, to be read in any order. Close it.
type ChangeSpool struct {
	spool.Spool
	decoder decoder
}

// Put adds a change.
func (s *ChangeSpool) Put(c txfile.Change) (store.Extent, error) {
	stored, err := encode(c)
	if err != nil {
		return store.Extent{}, err
	}
	at := store.Extent{Offset: s.Size(), Length: int64(len(stored))}
	_, err = s.Write(stored)
	return at, err
}

// Get reads a change.
func (s *ChangeSpool) Get(at store.Extent) (txfile.Change, error) {
	stored := make([]byte, at.Length)
	if _, err := io.ReadFull(s.Section(at.Offset, at.Length), stored); err != nil {
		return txfile.Change{}, err
	}
	return s.decoder.decode(stored)
}
