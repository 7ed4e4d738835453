package hub

import (
	"context"
)

// Backup writes a consistent copy of the hub's database to a new file, while the
// hub goes on working. The copy holds the nodes' keys.
func (h *Hub) Backup(ctx context.Context, path string) error {
	if err := h.read(ctx, func(*view) error { return nil }); err != nil {
		return err
	}
	return h.db.Backup(ctx, path)
}
