package hub_test

import (
	"github.com/satchel/satchel/internal/comms"
	"github.com/satchel/satchel/internal/fleettest"
	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/internal/node"
)

// sendOnly runs pre-comms and comms, so that the node goes on without having heard.
func sendOnly(f *fleettest.Fleet, n *node.Node) {
	f.T.Helper()
	_, err := n.PreComms(f.T.Context())
	f.Must(err)
	box, err := mailbox.Folder(f.Mailbox())
	f.Must(err)
	_, err = n.Comms(f.T.Context(), comms.Through(box), nil)
	f.Must(err)
}
