package node

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// look cuts the log, as Satchel does before it writes, and mends capture. If changes may
// have gone unlogged, it finds and keeps them. It only reads if there is nothing to do.
func (n *Node) look() error {
	lapsed, err := n.checkCapture()
	if err != nil {
		return err
	}
	verified, err := n.db.Verified()
	if err != nil {
		return err
	}
	var dropped map[txfile.TableID]bool
	if lapsed {
		dropped, err = n.surveyLapse(verified)
		if err != nil {
			return err
		}
	}
	if err := n.db.Cut(n.schema, n.state.Cycle.Number); err != nil {
		return err
	}
	if lapsed {
		if err := n.retype(); err != nil {
			return err
		}
	}
	if err := n.db.InstallCapture(n.schema); err != nil {
		return err
	}
	switch {
	case !verified.Checksums && lapsed && n.schema.Version != 0:
		n.Warn(errors.New("capture had lapsed, and is mended; the next syncs compare the node's rows with the hub's, " +
			"and keep any that differ as a reject"))
		return steps.Run(n.passTakenKeys, n.askComparison)
	case !verified.Checksums:
		return nil
	case lapsed || verified.SchemaChanged: // any change of the schema may have hidden a lapse
		keep := func() error { return n.keepUnlogged(dropped) }
		return steps.Run(keep, n.passTakenKeys, n.db.SetVerified)
	}
	return n.db.SetVerified()
}

// surveyLapse finds which tables a lapse concerns, before it is mended. With checksums, it
// returns those that have lost their triggers. Without, it records the suspects, which
// after a second lapse may be any.
func (n *Node) surveyLapse(verified store.Verification) (dropped map[txfile.TableID]bool, err error) {
	if verified.Checksums {
		return n.db.RebuiltTables(n.schema)
	}
	n.state.Suspects = nil
	if !n.state.Lapsed {
		n.state.Suspects, err = n.db.Uncaptured(n.schema)
	}
	return nil, err
}

func (n *Node) retype() error {
	names, err := n.db.Retype(n.schema)
	for _, name := range names {
		n.Warn(fmt.Errorf("table %s was rebuilt with a type that would alter the hub's values; "+
			"it has the hub's types and constraints again", name))
	}
	return err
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

// queue makes a pending transaction of the changes that write adds, which must be
// one or more, and returns its number.
func (n *Node) queue(state store.TxState, write func(add func(txfile.Change) error) error) (uint64, error) {
	if err := n.db.Append(n.schema, n.state.Cycle.Number, write); err != nil {
		return 0, err
	}
	number, err := n.db.LastTx()
	if err != nil {
		return 0, err
	}
	return number, n.db.SetTxState(number, state)
}
