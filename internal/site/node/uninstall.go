package node

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// Uninstall takes Satchel out of the database, and leaves the application's tables and rows.
// Unless forced, it refuses while work is pending, or values of the node's own wait for a reject.
func (n *Node) Uninstall(ctx context.Context, force bool) error {
	unlock, err := n.Lock(ctx)
	if err != nil {
		return err
	}
	err = n.uninstall(ctx, force)
	unlock() // Windows removes no file that is open
	if err != nil {
		return err
	}
	_ = os.Remove(n.path + "-lock") // the file is empty, and does no harm where another process has it open
	return nil
}

// uninstall is Uninstall, with the lock held.
func (n *Node) uninstall(ctx context.Context, force bool) error {
	err := n.db.Transact(ctx, "node uninstall", func() error {
		if err := n.load(); err != nil {
			return err
		}
		if !force {
			if err := n.checkNothingLost(); err != nil {
				return err
			}
		}
		return n.db.Uninstall()
	})
	if err != nil {
		return err
	}
	var failures []error
	for _, path := range []string{n.inbox.folder(), n.thin.folder(), n.db.MarksFile(), n.lastCallFile()} {
		failures = append(failures, os.RemoveAll(path))
	}
	return errors.Join(failures...)
}

// checkNothingLost fails if Satchel's tables hold work or values that exist nowhere else.
func (n *Node) checkNothingLost() error {
	if err := n.cutAndRepairCapture(); err != nil {
		return err
	}
	pending, err := n.pendingTxs()
	if err != nil {
		return err
	}
	if len(pending) > 0 {
		return fmt.Errorf("work is pending (transactions: %d), and would never reach the hub; "+
			"run `satchel sync --wait` first, or give them up with --force", len(pending))
	}
	return n.checkNoSavedRows()
}

// checkNoSavedRows fails if a saved row has the only copy of a value.
func (n *Node) checkNoSavedRows() error {
	all, err := n.db.SavedRows()
	if err != nil {
		return err
	}
	for _, saved := range all {
		own, err := n.db.OwnDataOf(saved)
		if err != nil {
			return err
		}
		if own.HasOnlyCopy() {
			return errors.New("rows in this node's rejects have values of its own, which the hub lacks; " +
				"settle those rejects and sync first, or give the values up with --force")
		}
	}
	return nil
}
