package node

import (
	"context"
	"fmt"
	"time"
)

// format is the version of a node's own tables.
const format = 2

// upgradeLockTimeout bounds the wait for a running sync, which may itself be waiting for
// this process, as its hook.
const upgradeLockTimeout = 2 * time.Minute

// loadAndUpgrade is load for a node that has just been connected to, and that an
// earlier release may have left. Each format is reached in one transaction.
func (n *Node) loadAndUpgrade(ctx context.Context) error {
	if err := n.load(); err != nil {
		return err
	}
	if n.state.Format == format {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, upgradeLockTimeout)
	defer cancel()
	unlock, err := n.Lock(waiting)
	if err != nil {
		return fmt.Errorf("upgrade the node's tables: %w; "+
			"stop the earlier Satchel that is syncing it, and try again", err)
	}
	defer unlock()
	for n.state.Format < format {
		if err := n.update(ctx, "node migrate", n.upgradeOnce); err != nil {
			return err
		}
	}
	return nil
}

// upgradeOnce takes the node to its next format, unless another process has.
func (n *Node) upgradeOnce() error {
	if n.state.Format == format {
		return nil
	}
	n.state.Format++
	if err := n.db.Upgrade(n.state.Format, n.schema, n.state.cycle()); err != nil {
		return fmt.Errorf("migrate the node to format %d: %w", n.state.Format, err)
	}
	return nil
}
