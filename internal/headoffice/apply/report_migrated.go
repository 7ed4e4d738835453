package apply

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
)

// applyMigrated judges what a node's application wrote after its own migration, logged or not, as
// one ordinary transaction. doubt, if not nil, is why that must become a reject without being tried.
func (in *intake) applyMigrated(reported *Transaction, u *protocol.Unlogged, doubt *failure) error {
	tx := withoutReport(reported)
	completed := spool.NewChanges()
	defer completed.Close()
	if err := in.findOldValues(tx, completed); err != nil {
		return err
	}
	done := func() {
		in.incarnation.PlanReload(in.knownReloads(u.Scope, protocol.Overwrite))
		in.markDecided(reported)
	}
	if doubt != nil {
		return in.applyOrReject(tx, doubt, done)
	}
	rejected, err := in.rejectIfDecidedBefore(tx)
	if err != nil {
		return err
	}
	if rejected {
		done()
		return nil
	}
	return in.applyOrReject(tx, nil, done)
}
