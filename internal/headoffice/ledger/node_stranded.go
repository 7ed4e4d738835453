package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/txfile"
)

// StrandedFile is an upload whose turn will not come. It waits in the mailbox until the hub can tell whether its
// node sends the same work again.
type StrandedFile struct {
	Incarnation txfile.Incarnation `json:"Incarnation"`
	Position    txfile.Position    `json:"Position"`
	// Cycle is the hub's last cycle when the file was found, and Since the time.
	Cycle txfile.Cycle `json:"Cycle"`
	Since time.Time    `json:"Since"`
}

// IsDue reports whether a file has waited long enough: for `retain`, or until one of the node's incarnations has
// applied a later cycle, and has sent all that it had by then.
func (f *StrandedFile) IsDue(incarnations []*Incarnation, now time.Time, retain time.Duration) bool {
	hasCaughtUp := func(i *Incarnation) bool { return i.Base > f.Cycle && i.Acked.Cycle() > f.Cycle }
	return now.Sub(f.Since) > retain || slices.ContainsFunc(incarnations, hasCaughtUp)
}

// StrandedFile returns the record of one of the node's uploads, or nil if that is not known to be stranded.
func (n *Node) StrandedFile(incarnation txfile.Incarnation, at txfile.Position) *StrandedFile {
	for _, f := range n.Stranded {
		if f.Incarnation == incarnation && f.Position == at {
			return f
		}
	}
	return nil
}

// AddStranded records a stranded file, unless it is on record. It forgets the files that have long left the mailbox.
func (n *Node) AddStranded(f *StrandedFile, retain time.Duration) {
	isGone := func(other *StrandedFile) bool { return f.Since.Sub(other.Since)/2 > retain }
	n.Stranded = slices.DeleteFunc(n.Stranded, isGone)
	if n.StrandedFile(f.Incarnation, f.Position) == nil {
		n.Stranded = append(n.Stranded, f)
	}
}

// DropStranded forgets a stranded file whose work has been kept.
func (n *Node) DropStranded(f *StrandedFile) {
	n.Stranded = slices.DeleteFunc(n.Stranded, func(other *StrandedFile) bool { return other == f })
}

// strandedKey stands in satchel_revoked_txs for the key of any stranded file. No node has that key.
const strandedKey = 0

// HasStrandedTx reports whether SaveStrandedTx has been called for a transaction.
func (s NodeKeyStore) HasStrandedTx(n *Node, number txfile.TxNumber, d Digest) (bool, error) {
	if number > n.StrandedTxs {
		return false, nil
	}
	return s.HasRevokedTx(n.ID, strandedKey, number, d)
}

// SaveStrandedTx records that a transaction of a stranded file has been kept as a reject. The caller saves the node.
func (s NodeKeyStore) SaveStrandedTx(n *Node, number txfile.TxNumber, d Digest) error {
	n.StrandedTxs = max(n.StrandedTxs, number)
	return s.SaveRevokedTx(n.ID, strandedKey, number, d)
}
