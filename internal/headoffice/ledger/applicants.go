package ledger

import (
	"slices"
	"time"
)

// Applicant is a key that has called under a node's name, and that the hub does not know.
// Only the hub makes keys, so it was given after a backup. It may have been revoked since.
type Applicant struct {
	KeyID uint32    `json:"KeyID"`
	Since time.Time `json:"Since"`
	// Pauses is set if the node is paused until this key is admitted or refused.
	Pauses bool `json:"Pauses,omitempty"`
}

// maxApplicants bounds the applicants under one name.
const maxApplicants = 32

// HasEnded reports whether a key of the node's is revoked or replaced.
func (n *Node) HasEnded(key uint32) bool {
	return key == n.KeyID && n.State == Revoked || slices.Contains(n.EndedKeys, key)
}

// AddApplicant records a call under an unknown key. A name gets a new key only when its last key has ended, so a node
// whose key is older than the restore is paused until an operator has decided.
func (n *Node) AddApplicant(key uint32, now time.Time) {
	known := slices.ContainsFunc(n.Applicants, func(a Applicant) bool { return a.KeyID == key })
	if known || len(n.Applicants) >= maxApplicants {
		return
	}
	pauses := n.State == Active && n.KeyID == n.InheritedKey
	if pauses {
		n.State = Paused
	}
	n.Applicants = append(n.Applicants, Applicant{key, now, pauses})
}

// DropApplicant forgets that a key has called, and ends any pause for its sake.
func (n *Node) DropApplicant(key uint32) {
	at := slices.IndexFunc(n.Applicants, func(a Applicant) bool { return a.KeyID == key })
	if at < 0 {
		return
	}
	if n.Applicants[at].Pauses && n.State == Paused {
		n.State = Active
	}
	n.Applicants = slices.Delete(n.Applicants, at, at+1)
}

// RefuseApplicants ends the keys of all applicants.
func (n *Node) RefuseApplicants() {
	for len(n.Applicants) > 0 {
		n.endUnknown(n.Applicants[0].KeyID)
	}
}

func (n *Node) endUnknown(key uint32) {
	n.EndedKeys = append(n.EndedKeys, key)
	n.Revocations = append(n.Revocations, &Revocation{KeyID: key})
	n.DropApplicant(key)
}
