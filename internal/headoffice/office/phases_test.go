package office_test

import (
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// sendOnly runs pre-comms and comms, so that the node goes on without having heard.
func sendOnly(f *fleettest.Fleet, n *node.Node) {
	f.T.Helper()
	_, err := n.PreComms(f.T.Context())
	f.Must(err)
	box, err := mailbox.Folder(f.Mailbox())
	f.Must(err)
	_, err = n.Comms(f.T.Context(), comms.ViaMailbox(box), nil)
	f.Must(err)
}
