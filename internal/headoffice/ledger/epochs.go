package ledger

import (
	"crypto/hmac"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Branch is where an epoch began: the point at which the hub's history parts from the
// one that a restore took away.
type Branch struct {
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

// maxBranches is how many branches the state keeps.
const maxBranches = 32

// Epoch returns the hub's present epoch.
func (s *State) Epoch() protocol.Epoch {
	if len(s.Branches) == 0 {
		return protocol.Epoch{}
	}
	return s.Branches[len(s.Branches)-1].Epoch
}

// Fenced reports whether the hub has learned of a later epoch, and so must do no more work.
func (s *State) Fenced() bool { return s.Successor.After(s.Epoch()) }

// BranchFrom returns where the hub's history left that of an earlier epoch. For any other
// epoch it returns a branch that tells nothing.
func (s *State) BranchFrom(e protocol.Epoch) Branch {
	at := slices.IndexFunc(s.Branches, func(b Branch) bool { return b.Epoch.After(e) })
	if at < 0 {
		return Branch{MaybeShared: s.Cycle, Unconfirmed: true}
	}
	branch := s.Branches[at]
	if rewound := slices.IndexFunc(s.Rewound, func(r Rewound) bool { return r.Epoch == e }); rewound >= 0 {
		shared := s.Rewound[rewound].Shared
		return Branch{
			Epoch:       branch.Epoch,
			Shared:      shared,
			MaybeShared: shared,
			Unconfirmed: branch.Unconfirmed,
			Rewound:     true,
		}
	}
	var previous protocol.Epoch
	if at > 0 {
		previous = s.Branches[at-1].Epoch
	}
	if previous != e {
		branch.Shared, branch.Schema = 0, 0 // that epoch itself was lost, and may have branched off earlier
	}
	return branch
}

// SharedAt returns the ids that are older than a branch, if they are known.
func (s *State) SharedAt(b Branch) protocol.SharedIDs {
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
