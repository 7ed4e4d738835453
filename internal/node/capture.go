package node

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// look cuts the log, as Satchel does whenever it looks, and mends capture. If
// changes may have gone unlogged, it has the hub compare the node's rows.
func (n *Node) look() error {
	lapsed, err := n.db.Check(n.schema)
	if err == nil {
		err = n.db.Cut(n.schema, n.state.Cycle.Number)
	}
	if err == nil {
		err = n.db.Capture(n.schema)
	}
	if err != nil || !lapsed || n.schema.Version == 0 {
		return err
	}
	n.Warn(errors.New("capture had lapsed, and is mended; the next syncs compare the node's rows with the hub's, " +
		"and keep any that differ as a reject; what the hub replaces before then is kept in satchel_overwritten"))
	return steps.Run(n.passTakenKeys, n.askComparison)
}

func (n *Node) askComparison() error {
	n.state.Lapsed, n.state.Surveyed = true, false
	return n.report(protocol.Report{Lapsed: true})
}

// report queues a word to the hub, followed by any changes that go with it.
func (n *Node) report(r protocol.Report, changes ...txfile.Change) error {
	return n.db.Append(n.schema, n.state.Cycle.Number, func(add func(txfile.Change) error) error {
		err := add(r.Change())
		for i := 0; err == nil && i < len(changes); i++ {
			err = add(changes[i])
		}
		return err
	})
}

// Mark ends a transaction at the end of the log, and reports whether the
// application had written anything since the last.
func (n *Node) Mark(ctx context.Context) (bool, error) {
	if uncut, err := n.db.Uncut(); err != nil || !uncut {
		return false, err
	}
	return true, n.update(ctx, "node mark", n.look)
}
