package office

import (
	"context"

	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/txfile"
)

// ChangeReader returns the function with which a new server finds the nodes to wake.
func (h *Hub) ChangeReader() func(context.Context) (server.Changes, error) {
	return h.newHandler(nil, nil).config.Changes
}

// WaitRecorder returns the function that a new server calls at the heartbeat of a node that waits.
func (h *Hub) WaitRecorder() func(context.Context, txfile.Address) {
	return h.newHandler(nil, nil).config.Waiting
}
