package nodedb

import (
	"io"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// changeSpool holds changes outside memory, to be read in any order.
type changeSpool struct {
	spool   spool.Spool
	decoder decoder
}

// NewChangeSpool implements store.Rows.
func (d *DB) NewChangeSpool() store.ChangeSpool { return &changeSpool{} }

// Put adds a change.
func (s *changeSpool) Put(c txfile.Change) (store.Extent, error) {
	stored, err := encode(c)
	if err != nil {
		return store.Extent{}, err
	}
	at := store.Extent{Offset: s.spool.Size(), Length: int64(len(stored))}
	_, err = s.spool.Write(stored)
	return at, err
}

// Get reads a change.
func (s *changeSpool) Get(at store.Extent) (txfile.Change, error) {
	stored := make([]byte, at.Length)
	if _, err := io.ReadFull(s.spool.Section(at.Offset, at.Length), stored); err != nil {
		return txfile.Change{}, err
	}
	return s.decoder.decode(stored)
}

// Close frees the spool's memory or file.
func (s *changeSpool) Close() { s.spool.Close() }
