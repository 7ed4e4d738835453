package ledger

import (
	"crypto/hmac"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Parting is where an epoch began: the point at which the hub's history parts from the
// one that a restore took away.
type Parting struct {
	Epoch protocol.Epoch `json:"Epoch"`
	// Shared is the last cycle whose changes both histories certainly have.
	Shared txfile.Cycle `json:"Shared,omitempty"`
	// MaybeShared is the last cycle whose changes both histories may have.
	MaybeShared txfile.Cycle `json:"MaybeShared,omitempty"`
	// Schema is a version of the nodes' schema that both have.
	Schema uint32 `json:"Schema,omitempty"`
	// Unconfirmed is set if the hub has only a node's word that it was restored.
	Unconfirmed bool `json:"Hearsay,omitempty"`
	// Copy is how far the database had got from which the epoch went on.
	Copy CopyPoint `json:"Copy,omitzero"`
	// Rewound is set if the other history went on from an older copy, so that its nodes have
	// given up rows which they had from this one.
	Rewound bool `json:"Rewound,omitempty"`
}

// maxPartings is how many partings the state keeps.
const maxPartings = 32

// Epoch returns the hub's present epoch.
func (s *State) Epoch() protocol.Epoch {
	if len(s.Partings) == 0 {
		return protocol.Epoch{}
	}
	return s.Partings[len(s.Partings)-1].Epoch
}

// Fenced reports whether the hub has learned of a later epoch, and so must do no more work.
func (s *State) Fenced() bool { return s.Successor.After(s.Epoch()) }

// PartingFrom returns where the hub's history left that of an earlier epoch. For any other
// epoch it returns a parting that tells nothing.
func (s *State) PartingFrom(e protocol.Epoch) Parting {
	at := slices.IndexFunc(s.Partings, func(b Parting) bool { return b.Epoch.After(e) })
	if at < 0 {
		return Parting{MaybeShared: s.Cycle, Unconfirmed: true}
	}
	parting := s.Partings[at]
	if rewound := slices.IndexFunc(s.Rewound, func(r Rewound) bool { return r.Epoch == e }); rewound >= 0 {
		shared := s.Rewound[rewound].Shared
		return Parting{
			Epoch:       parting.Epoch,
			Shared:      shared,
			MaybeShared: shared,
			Unconfirmed: parting.Unconfirmed,
			Rewound:     true,
		}
	}
	var previous protocol.Epoch
	if at > 0 {
		previous = s.Partings[at-1].Epoch
	}
	if previous != e {
		parting.Shared, parting.Schema = 0, 0 // that epoch itself was lost, and may have parted earlier
	}
	return parting
}

// SharedAt returns the ids that are older than a parting, if they are known.
func (s *State) SharedAt(b Parting) protocol.SharedIDs {
	if b.Epoch != s.Epoch() || b.Schema == 0 || b.Shared == 0 {
		return nil
	}
	return s.SharedIDs
}

func (s *State) proveEpoch(name []byte) []byte {
	proof := s.derive(fmt.Sprintf("satchel epoch %x", name))
	return proof[:]
}

// AuthenticEpoch returns e if this hub has made that epoch, and otherwise the first epoch.
func (s *State) AuthenticEpoch(e protocol.Epoch) protocol.Epoch {
	if e == s.Epoch() || e == (protocol.Epoch{}) {
		return e
	}
	made := protocol.NewEpoch(e.Number(), e.Began(), s.proveEpoch)
	if !hmac.Equal(made[:], e[:]) {
		return protocol.Epoch{}
	}
	return e
}

// WitnessKey returns the key that seals what the hub records outside its database.
func (s *State) WitnessKey() txfile.Key { return s.derive("satchel witness") }
