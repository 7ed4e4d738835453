package apply

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
)

// applyMigrated judges what a node's application wrote after its own migration, logged or not, as
// one ordinary transaction. f, which may be nil, is why it must be a reject in any case.
func (in *intake) applyMigrated(reported *Transaction, u *protocol.Unlogged, f *failure) error {
	tx := withoutReport(reported)
	known := spool.NewChanges()
	defer known.Close()
	if err := in.findOldValues(tx, known); err != nil {
		return err
	}
	done := func() {
		in.incarnation.PlanReload(in.knownReloads(u.Scope, protocol.Overwrite))
		in.markDecided(reported, false)
	}
	if f != nil {
		return in.applyOrReject(tx, f, done)
	}
	dealt, err := in.rejectIfDecidedBefore(tx)
	if err != nil {
		return err
	}
	if dealt {
		done()
		return nil
	}
	return in.applyOrReject(tx, nil, done)
}
