package ledger

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// NewState returns the first state of a hub. above is nil unless that is a branch, whose secret comes from there.
func NewState(above *engine.Upstream) *State {
	s := &State{Format: Format, Secret: make([]byte, len(txfile.Key{}))}
	rand.Read(s.Secret)
	if above != nil && above.Secret != nil {
		s.Secret = above.Secret
	}
	id := s.derive("satchel hub id")
	s.Hub = txfile.HubID(binary.LittleEndian.Uint32(id[:]))
	return s
}

// Key returns the key of an incarnation of a node. Since it is derived, a hub
// that is restored from a backup still knows the nodes added after it.
func (s *State) Key(node string, incarnation txfile.Incarnation) txfile.Key {
	return s.derive(fmt.Sprintf("satchel node %08x %s", KeyID(incarnation), node))
}

// KeyFor returns the key of a file to or from a node of this hub, as txfile.Open asks for it.
func (s *State) KeyFor(address txfile.Address) (txfile.Key, error) {
	if address.Hub != s.Hub {
		return txfile.Key{}, txfile.ErrForeign
	}
	return s.Key(address.Node, address.Incarnation), nil
}

// TicketSecret returns the secret of a node's ticket.
func (s *State) TicketSecret(node string, id uint32) txfile.Key {
	return s.derive(fmt.Sprintf("satchel ticket %08x %s", id, node))
}

// derive returns the key for a purpose. Every key of the hub comes from its one secret.
func (s *State) derive(purpose string) txfile.Key {
	key, err := hkdf.Expand(sha256.New, s.Secret, purpose, len(txfile.Key{}))
	if err != nil {
		panic(err) // only a length past 255 hashes fails
	}
	return txfile.Key(key)
}

// KeyID returns the part of an incarnation that selects its key.
func KeyID(incarnation txfile.Incarnation) uint32 { return uint32(incarnation >> 32) }
