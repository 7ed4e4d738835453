package office

import (
	"context"

	"github.com/satchel/satchel/internal/line/comms/server"
)

// ChangeReader returns the function with which a new server finds the nodes to wake.
func (h *Hub) ChangeReader() func(context.Context) (server.Changes, error) {
	return h.newHandler(nil, nil).config.Changes
}
