package node

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
)

// chooseJournal turns WAL on, without which a sync keeps the application from reading: a
// database restored from VACUUM INTO or a dump has lost it. On a network disk it instead turns
// off the WAL that a new node was made with elsewhere, and after that leaves the choice to the user.
func (n *Node) chooseJournal() error {
	if !n.LastSync().IsZero() || n.state.Joiner != nil { // a node that joins is made where it is
		return n.conn.PreferWAL()
	}
	err := n.conn.FitJournal()
	if errors.Is(err, engine.ErrTransient) {
		n.Warn(fmt.Errorf("%s is on a network disk, where WAL corrupts a database that two machines open; "+
			"close it everywhere, and run PRAGMA journal_mode = DELETE on it", n.path))
		return nil
	}
	if err != nil {
		return err
	}
	return n.conn.PreferWAL()
}
