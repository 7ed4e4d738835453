package node

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// cutAndRepairCapture cuts the log, as Satchel does before it writes, and repairs capture. If changes
// may have gone unlogged, it finds and queues them. It only reads if there is nothing to do.
func (n *Node) cutAndRepairCapture() error {
	lapsed, err := n.checkCapture()
	if err != nil {
		return err
	}
	verified, err := n.db.Verified()
	if err != nil {
		return err
	}
	var rebuilt map[txfile.TableID]bool
	if lapsed {
		rebuilt, err = n.findLapsedTables(verified)
		if err != nil {
			return err
		}
	}
	if err := n.db.Cut(n.schema, n.state.cycle()); err != nil {
		return err
	}
	if lapsed {
		if err := n.restoreTypes(); err != nil {
			return err
		}
	}
	if err := n.db.InstallCapture(n.schema); err != nil {
		return err
	}
	switch {
	case !verified.Checksums && lapsed && n.schema.Version != 0:
		return n.recoverByComparison()
	case !verified.Checksums:
		return nil
	case lapsed || verified.SchemaChanged: // any change of the schema may have hidden a lapse
		return n.recoverByChecksums(rebuilt)
	}
	return n.db.SetVerified()
}

// cutUnlessAhead is cutAndRepairCapture for work that can stay in the log while the tables do not fit.
func (n *Node) cutUnlessAhead() error {
	if err := n.checkFit(); errors.Is(err, ErrSchema) {
		return nil
	}
	return n.cutAndRepairCapture()
}

// findLapsedTables finds which tables a lapse concerns, before capture is repaired. With checksums, it
// returns the tables that have lost their triggers. Without, it records the tables in the state;
// after a second lapse they may be any.
func (n *Node) findLapsedTables(verified store.Verification) (rebuilt map[txfile.TableID]bool, err error) {
	if verified.Checksums {
		return n.db.RebuiltTables(n.schema)
	}
	n.state.LapsedTables = nil
	if n.state.Lapsed {
		return nil, nil
	}
	n.state.LapsedTables, err = n.db.Uncaptured(n.schema)
	return nil, err
}

// restoreTypes gives the hub's types back to the tables that the application has rebuilt with others.
func (n *Node) restoreTypes() error {
	names, err := n.db.Retype(n.schema)
	for _, name := range names {
		n.warn(fmt.Errorf("table %s was rebuilt with a type that would alter the hub's values; "+
			"it has the hub's types and constraints again", name))
	}
	return err
}

// recoverByChecksums queues what was written during a lapse, which the checksums show.
func (n *Node) recoverByChecksums(rebuilt map[txfile.TableID]bool) error {
	if err := n.queueUnloggedWrites(rebuilt); err != nil {
		return err
	}
	if err := n.leases.skipTakenKeys(); err != nil {
		return err
	}
	return n.db.SetVerified()
}

// recoverByComparison follows a lapse at a node without checksums, where only the hub's rows can show
// what was written.
func (n *Node) recoverByComparison() error {
	n.warn(errors.New("capture had lapsed, and is mended; the next syncs compare the node's rows with the hub's, " +
		"and keep any that differ as a reject"))
	if err := n.leases.skipTakenKeys(); err != nil {
		return err
	}
	return n.requestComparison()
}

// requestComparison asks the hub to compare all the node's rows with its own.
func (n *Node) requestComparison() error {
	n.state.Lapsed = true
	n.state.DigestsCompared = false
	return n.queueReport(protocol.Report{Lapsed: true})
}

// checkFit returns an ErrSchema if the node is ahead, or its tables do not fit for another reason. It only reads.
func (n *Node) checkFit() error {
	_, err := n.checkCapture()
	return err
}

// checkCapture is checkFit, and reports whether capture has lapsed.
func (n *Node) checkCapture() (lapsed bool, err error) {
	if err := n.migrations.checkNotAhead(); err != nil {
		return false, err
	}
	lapsed, err = n.db.CheckCapture(n.schema)
	if err != nil {
		return false, err
	}
	if !lapsed {
		return false, nil
	}
	return true, n.migrations.checkRequiredColumns()
}
