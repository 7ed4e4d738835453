package ledger

import (
	"time"

	"github.com/satchel/satchel/txfile"
)

// This file has the transitions of a Node. Each changes only the record, which its caller saves.
// applicants.go has those that an unknown key causes.

// NewVacantNode returns a new entry for a name that no key holds.
func NewVacantNode(name string, now time.Time) *Node {
	return &Node{Name: name, State: Revoked, Added: now}
}

// Activate has the node exchange files under a key, and ends any ticket that it had.
func (n *Node) Activate(key uint32) {
	n.State = Active
	n.KeyID = key
	n.Ticket = nil
}

// FirstIncarnation returns the record of the first database under the node's key. It is dormant until that
// database is filled, or calls in.
func (n *Node) FirstIncarnation() *Incarnation {
	return &Incarnation{
		Node:           n.ID,
		Name:           n.Name,
		ID:             txfile.Incarnation(n.KeyID) << 32,
		Base:           n.FirstBase,
		LastNoticeSent: n.LastNotice,
		Dormant:        true,
	}
}

// Pause stops the node until an operator resumes it, whatever becomes of its applicants.
func (n *Node) Pause() {
	n.State = Paused
	for at := range n.Applicants {
		n.Applicants[at].Pauses = false
	}
}

// Resume ends a pause, whether an operator or a reject caused it.
func (n *Node) Resume() {
	n.State = Active
	n.PausedBy = 0
}

// MarkRevoked ends the node's key and its ticket. It follows NodeKeyStore.Revoke.
func (n *Node) MarkRevoked() {
	n.State = Revoked
	n.Ticket = nil
}

// RecordFork records where two incarnations went different ways.
func (n *Node) RecordFork(a, b txfile.Incarnation, tx txfile.TxNumber) {
	if n.ForkPoints == nil {
		n.ForkPoints = map[uint64]map[uint64]txfile.TxNumber{}
	}
	for _, pair := range [][2]uint64{{uint64(a), uint64(b)}, {uint64(b), uint64(a)}} {
		if n.ForkPoints[pair[0]] == nil {
			n.ForkPoints[pair[0]] = map[uint64]txfile.TxNumber{}
		}
		n.ForkPoints[pair[0]][pair[1]] = tx
	}
}

// ConfirmDatabase records that a file has come under the node's key, which shows that its database is in place.
func (n *Node) ConfirmDatabase() {
	n.Unfinished = false
	if n.Ticket != nil && n.Ticket.Joiner == nil {
		n.Ticket = nil // The ticket was used after the backup from which the hub was restored.
	}
}

// RecordForkTime records that a restore or a copy of the node has been noticed.
func (n *Node) RecordForkTime(now time.Time) { n.Forked = now }

// AcknowledgeNotices records that the node has received its notices, up to the one with the given id.
func (n *Node) AcknowledgeNotices(id int64) { n.AckedNotice = max(n.AckedNotice, id) }

// BeginPauseBy has a reject stop the node's work, unless another reject has stopped it already.
func (n *Node) BeginPauseBy(reject int64) {
	if n.PausedBy == 0 {
		n.PausedBy = reject
	}
}

// EndPauseBy lets the node's work go on, if the given reject has paused it.
func (n *Node) EndPauseBy(reject int64) {
	if n.PausedBy == reject {
		n.PausedBy = 0
	}
}
