package node

import (
	"context"
	"fmt"
	"os"
)

// Uninstall takes Satchel out of the database, and leaves its tables and rows.
// Unless forced, it refuses while work is pending.
func (n *Node) Uninstall(ctx context.Context, force bool) error {
	err := n.conn.Transact(ctx, "node uninstall", func() error {
		if err := n.load(); err != nil {
			return err
		}
		if !force {
			if err := n.look(); err != nil {
				return err
			}
			if pending, err := n.pending(); err != nil {
				return err
			} else if len(pending) > 0 {
				return fmt.Errorf("work is pending (transactions: %d), and would never reach the hub; "+
					"run `satchel sync --wait` first, or give them up with --force", len(pending))
			}
		}
		return n.db.Uninstall()
	})
	if err != nil {
		return err
	}
	_ = os.Remove(n.path + "-lock") // it is empty, and where it is still open it does no harm
	return os.RemoveAll(n.inbox())
}
