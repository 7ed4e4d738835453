package node

import "github.com/satchel/satchel/internal/model/protocol"

// The store.Documents that only the hub half of a branch reads.
const (
	termsDocument      = "terms"
	secretDocument     = "secret"
	relayedDocument    = "relayed"
	relabelledDocument = "relabelled"
)

// keepForHubHalf stores what a download has for the hub that the node is, or may become.
func (n *Node) keepForHubHalf(control *protocol.Down) error {
	if control.Relayed != nil {
		if err := n.writeDocument(relayedDocument, control.Relayed); err != nil {
			return err
		}
	}
	if control.Terms == nil {
		return nil
	}
	if err := n.writeDocument(secretDocument, control.BranchSecret); err != nil {
		return err
	}
	return n.writeDocument(termsDocument, control.Terms)
}
