package office

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/witness"
	"github.com/satchel/satchel/internal/model/protocol"
)

// epochs notices that the hub has been restored or replaced. It then begins an epoch, or fences the hub.
type epochs struct {
	options   Options
	store     *store
	witnesses *witnesses
	lock      *hubLock
}

// ErrFenced says that a restore or a promotion has put another hub in this one's place.
var ErrFenced = errors.New("this hub is fenced")

const fencedAdvice = "Stop its applications, and run `satchel hub salvage` on its database at the new hub. " +
	"If it is to be the hub after all, stop the other, and run `satchel hub promote --force` here."

func fencedCause(successor protocol.Epoch) string {
	return fmt.Sprintf("another hub took its place at %s, in epoch %d",
		successor.Began().Format(time.DateTime), successor.Number())
}

// checkFence returns ErrFenced if another hub has taken this hub's place.
func checkFence(state *ledger.State) error {
	if !state.Fenced() {
		return nil
	}
	return fmt.Errorf("%w: %s. %s", ErrFenced, fencedCause(state.Successor), fencedAdvice)
}

// fence records that there is a later epoch, and returns ErrFenced.
func (e *epochs) fence(ctx context.Context, successor protocol.Epoch) (fenced error) {
	err := e.lock.transact(ctx, func(v *view) error {
		v.state.Successor = v.state.Successor.Later(successor)
		fenced = checkFence(v.state)
		return v.ledger.Meta().SaveState(v.state)
	})
	return errors.Join(fenced, err)
}

// begin starts a new epoch. The caller holds the lock exclusively.
func (e *epochs) begin(v *view, used ledger.Used, parting ledger.Parting) error {
	p, err := v.plan()
	if err != nil {
		return err
	}
	if !parting.Unconfirmed {
		parting.Schema = p.Node.Version
	}
	if err := v.ledger.BeginEpoch(v.state, p, used, parting, e.options.Now(), e.options.Warn); err != nil {
		return err
	}
	_, err = distribute.RenewBlocks(v.ledger, p, e.options.Warn)
	return err
}

// witnessReport is what the witnesses say, compared with the database.
type witnessReport struct {
	// record is the local witness, with all that the shared witness adds.
	record witness.Record
	// restored is set if a backup has been put in the database's place.
	restored bool
	// sharedIsBehind is set if the shared witness lacks something of the record.
	sharedIsBehind bool
}

// compareWitnesses opens the contents of the two witnesses. They must have been read before the
// view began, so that they cannot be ahead of it.
func (v *view) compareWitnesses(local, shared []byte) (witnessReport, error) {
	record := witness.Open(local, v.state)
	restored := isBehindWitness(v.state, record)
	if record.Used.Epoch.After(v.state.Epoch()) && record.Origin != "" {
		// An old primary that is back at its successor's address is no backup.
		origin, err := v.ledger.Tx.Origin()
		if err != nil {
			return witnessReport{}, err
		}
		restored = origin != record.Origin
	}
	inMailbox := witness.Open(shared, v.state)
	// An epoch that began elsewhere is another hub's, whatever has happened here.
	if inMailbox.Used.Epoch.Later(record.Successor).After(record.Used.Epoch) {
		restored = false
	}
	record.Used.AddEpoch(record.Successor)
	record.Merge(inMailbox)
	return witnessReport{record: record, restored: restored, sharedIsBehind: record.Digest() != inMailbox.Digest()}, nil
}

// replayWitness repeats the revocations and decisions that a witness has and the database lacks.
// It returns the nodes of those revocations.
func (e *epochs) replayWitness(v *view, record witness.Record) (nodes []string, err error) {
	nodes, err = e.endKeys(v, record.Ended)
	if err != nil {
		return nil, err
	}
	if err := e.retireAgain(v, record.Retired); err != nil {
		return nil, err
	}
	if err := v.ledger.Incarnations().RecallDecisions(record.Decided); err != nil {
		return nil, err
	}
	v.state.Witnessed = record.Digest()
	return nodes, v.ledger.Meta().SaveState(v.state)
}

// endKeys ends the keys that the database has not ended yet, and returns their nodes.
func (e *epochs) endKeys(v *view, keys []ledger.EndedKey) (nodes []string, err error) {
	if err := v.ledger.NodeKeys().RepeatReplacements(keys); err != nil {
		return nil, err
	}
	for _, ended := range keys {
		wasInForce, err := v.ledger.NodeKeys().End(ended, e.options.Now())
		if err != nil {
			return nil, err
		}
		if wasInForce {
			nodes = append(nodes, ended.Node)
		}
	}
	return nodes, nil
}

// checkWitnesses catches up with what the witnesses know and the database does not: that it was
// restored, that keys were ended, or that another hub has taken over. With withShared, it reads the
// mailbox's witness too. The caller does not hold the lock.
func (e *epochs) checkWitnesses(ctx context.Context, withShared bool) error {
	var report witnessReport
	var state *ledger.State
	err := retryTransient(ctx, func() error {
		local, shared := e.witnesses.read(ctx, withShared)
		return e.store.transact(ctx, engine.Read, func(v *view) (err error) {
			state = v.state
			report, err = v.compareWitnesses(local, shared)
			return err
		})
	})
	if err != nil {
		return err
	}
	if withShared && report.sharedIsBehind {
		_ = e.witnesses.share(ctx, report.record, state) // the cycle reports a mailbox that fails
	}
	digest := report.record.Digest()
	if !report.restored && (digest == "" || digest == state.Witnessed) {
		return nil
	}
	// Another process may have caught up meanwhile, so the witnesses are read again under the lock.
	return e.lock.hold(ctx, func() error {
		local, shared := e.witnesses.read(ctx, withShared)
		return e.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			report, err := v.compareWitnesses(local, shared)
			if err != nil {
				return err
			}
			return e.catchUp(v, report)
		})
	})
}

// catchUp gives the database what the witnesses know. It begins an epoch if the database is a
// restored backup, and otherwise fences the hub if there is a later epoch.
func (e *epochs) catchUp(v *view, report witnessReport) error {
	record := report.record
	if _, err := e.replayWitness(v, record); err != nil {
		return err
	}
	if !report.restored {
		if record.Used.Epoch.After(v.state.Epoch()) {
			v.state.Successor = v.state.Successor.Later(record.Used.Epoch)
		}
		return v.ledger.Meta().SaveState(v.state)
	}
	if err := v.ledger.Nodes().PauseActive(record.Paused); err != nil {
		return err
	}
	e.options.Warn(errors.New("the hub was restored from a backup, and begins a new epoch; " +
		"nodes send their work again and are refreshed"))
	return e.begin(v, record.Used, ledger.Parting{Shared: v.state.Cycle, MaybeShared: v.state.Cycle})
}

// retireAgain removes the accounts that a restored database has, and that were retired since its backup.
func (e *epochs) retireAgain(v *view, ids []string) error {
	names, err := v.ledger.Accounts().Retire(ids...)
	if len(names) > 0 {
		e.options.Warn(fmt.Errorf("the accounts of %s were removed or changed after the backup, and so are removed; "+
			"`satchel operator add` gives one back", strings.Join(names, ", ")))
	}
	return err
}
