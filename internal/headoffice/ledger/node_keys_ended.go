package ledger

import (
	"crypto/hmac"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/txfile"
)

// The witness files may be lost with the hub's machine. So nodes carry the ids of the keys that were last
// ended, sealed, and give them back in their notes.

// LastEnded has the ids of the keys that were last ended, oldest first, as they have been since the cycle At.
type LastEnded struct {
	Keys []uint32     `json:"Keys,omitempty"`
	At   txfile.Cycle `json:"At,omitempty"`
}

const (
	maxLastEnded  = 64
	endedSealSize = 16
	// endedMemo has the ids of all ended keys that nodes have been told of.
	endedMemo = "ended keys"
)

// UpdateLastEnded adds to the state the keys that have been ended since its last call, and reports whether there
// are any. The caller saves the state.
func (s NodeKeyStore) UpdateLastEnded(state *State) (bool, error) {
	ended, err := s.Ended()
	if err != nil {
		return false, err
	}
	if len(ended) == 0 {
		return false, nil
	}
	memo, err := s.memos().Get(endedMemo)
	if err != nil {
		return false, err
	}
	announced := map[uint32]bool{}
	if memo != "" {
		if err := json.Unmarshal([]byte(memo), &announced); err != nil {
			return false, err
		}
	}
	before := len(announced)
	last := &state.LastEnded
	for _, e := range ended {
		if !announced[e.KeyID] {
			announced[e.KeyID] = true
			last.Keys = append(last.Keys, e.KeyID)
		}
	}
	if len(announced) == before {
		return false, nil
	}
	last.Keys = last.Keys[max(len(last.Keys)-maxLastEnded, 0):]
	last.At = state.Cycle + 1
	_, err = s.memos().Swap(endedMemo, memo, encode(announced))
	return true, err
}

func (s *State) sealEnded(ids []byte) []byte {
	seal := s.derive(fmt.Sprintf("satchel ended %x", ids))
	return seal[:endedSealSize]
}

// SealedEnded returns LastEnded as nodes carry it, or nil if no key has been ended.
func (s *State) SealedEnded() []byte {
	var ids []byte
	for _, key := range s.LastEnded.Keys {
		ids = binary.BigEndian.AppendUint32(ids, key)
	}
	if ids == nil {
		return nil
	}
	return append(s.sealEnded(ids), ids...)
}

// UnknownEnded opens what SealedEnded gave, and returns the keys that are not in LastEnded. It
// returns none unless this hub sealed them.
func (s *State) UnknownEnded(sealed []byte) (keys []uint32) {
	if len(sealed) < endedSealSize || !hmac.Equal(sealed[:endedSealSize], s.sealEnded(sealed[endedSealSize:])) {
		return nil
	}
	for id := range slices.Chunk(sealed[endedSealSize:], 4) {
		if key := binary.BigEndian.Uint32(id); !slices.Contains(s.LastEnded.Keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// InForce selects, from some keys, each that a node holds or that waits to be admitted.
func (s NodeKeyStore) InForce(keys []uint32) (found []EndedKey, err error) {
	nodes, err := s.nodes().All()
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		for _, key := range keys {
			waits := slices.ContainsFunc(n.Applicants, func(a Applicant) bool { return a.KeyID == key })
			if waits || key == n.KeyID && n.State != Revoked {
				found = append(found, EndedKey{Node: n.Name, KeyID: key})
			}
		}
	}
	return found, nil
}

// EndedKey is a key that no restore may bring back.
type EndedKey struct {
	Node  string `json:"Node"`
	KeyID uint32 `json:"KeyID"`
	// Successor is the key that the same database was given in its place, if any.
	Successor uint32 `json:"Successor,omitempty"`
}

// Ended returns the ended keys of all nodes.
func (s NodeKeyStore) Ended() (ended []EndedKey, err error) {
	nodes, err := s.nodes().Restricted()
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		for _, key := range slices.Concat(n.EndedKeys, []uint32{n.KeyID}) {
			if key != 0 && n.HasEnded(key) {
				ended = append(ended, EndedKey{n.Name, key, n.successor(key)})
			}
		}
	}
	return ended, nil
}

// End ends a key, whether or not the hub knows the key or its node. It returns false if the key had already ended.
func (s NodeKeyStore) End(ended EndedKey, now time.Time) (bool, error) {
	n, err := s.nodes().ByName(ended.Node)
	if err != nil {
		return false, err
	}
	switch {
	case n == nil:
		n = NewVacantNode(ended.Node, now)
	case n.HasEnded(ended.KeyID):
		return false, nil
	}
	if n.KeyID == ended.KeyID {
		if _, err := s.Revoke(n); err != nil {
			return false, err
		}
		n.MarkRevoked()
	} else {
		n.endUnknown(ended.KeyID)
	}
	if _, err := s.counters().Add(RegistryCounter, 1); err != nil {
		return false, err
	}
	return true, s.nodes().Save(n)
}
