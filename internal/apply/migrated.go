package apply

import (
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/spool"
)

// migrated judges what a node's application wrote after its own migration, logged or not, as
// one ordinary transaction. f, which may be nil, is why it must be a reject in any case.
func (in *intake) migrated(reported *Transaction, u *protocol.Unlogged, f *failure) error {
	tx := rest(reported)
	known := spool.NewChanges()
	defer known.Close()
	if err := in.findOldValues(tx, known); err != nil {
		return err
	}
	record := func(f *failure) error {
		if f != nil {
			if _, err := in.reject(tx, f, nil); err != nil {
				return err
			}
			in.count(ledger.Tally{Rejects: 1})
		}
		in.incarnation.Reload(in.scope(u.Scope, protocol.Overwrite))
		in.done(reported, false)
		return nil
	}
	if f != nil {
		return record(f)
	}
	if dealt, err := in.judgeAgain(tx); err != nil {
		return err
	} else if dealt {
		return record(nil)
	}
	return in.climb(tx, in.firstRung(tx), record)
}
