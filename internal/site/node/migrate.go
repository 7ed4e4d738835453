package node

import (
	"context"
	"fmt"
	"time"
)

// migrationPatience bounds the wait for a sync, which may itself be waiting for
// this process, as its hook.
const migrationPatience = 2 * time.Minute

// loadAndMigrate is load for a node that has just been connected to, and that an
// earlier release may have left. Each format is reached in one transaction.
func (n *Node) loadAndMigrate(ctx context.Context) error {
	if err := n.load(); err != nil {
		return err
	}
	if n.state.Format == format {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, migrationPatience)
	defer cancel()
	unlock, err := n.Lock(waiting)
	if err != nil {
		return fmt.Errorf("upgrade the node's tables: %w; stop the earlier Satchel that is syncing it, and try again", err)
	}
	defer unlock()
	for n.state.Format < format {
		if err := n.update(ctx, "node migrate", n.migrateOnce); err != nil {
			return err
		}
	}
	return nil
}

// migrateOnce takes the node to its next format, unless another process has.
func (n *Node) migrateOnce() error {
	if n.state.Format == format {
		return nil
	}
	n.state.Format++
	if err := n.db.Upgrade(n.state.Format, n.schema, n.state.Cycle.Number); err != nil {
		return fmt.Errorf("migrate the node to format %d: %w", n.state.Format, err)
	}
	return nil
}
