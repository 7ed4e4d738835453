package node

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/satchel/satchel/internal/steps"
)

// Uninstall takes Satchel out of the database, and leaves its tables and rows.
// Unless forced, it refuses while work is pending, or values of the node's own wait for a reject.
func (n *Node) Uninstall(ctx context.Context, force bool) error {
	err := n.db.Transact(ctx, "node uninstall", func() error {
		if err := n.load(); err != nil {
			return err
		}
		if force {
			return n.db.Uninstall()
		}
		return steps.Run(n.look, n.checkNonePending, n.checkNoneKept, n.db.Uninstall)
	})
	if err != nil {
		return err
	}
	_ = os.Remove(n.path + "-lock") // it is empty, and where it is still open it does no harm
	return errors.Join(os.RemoveAll(n.inbox()), os.RemoveAll(n.db.MarksFile()), os.RemoveAll(n.lastCallFile()))
}

func (n *Node) checkNonePending() error {
	pending, err := n.pending()
	if err != nil || len(pending) == 0 {
		return err
	}
	return fmt.Errorf("work is pending (transactions: %d), and would never reach the hub; "+
		"run `satchel sync --wait` first, or give them up with --force", len(pending))
}

func (n *Node) checkNoneKept() error {
	all, err := n.db.SavedRows()
	if err != nil {
		return err
	}
	for _, kept := range all {
		own, err := n.db.OwnDataOf(kept)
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
