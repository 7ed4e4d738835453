package office

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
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

// checkFence returns ErrFenced if the hub is.
func checkFence(state *ledger.State) error {
	if !state.Fenced() {
		return nil
	}
	return fmt.Errorf("%w: %s. %s", ErrFenced, fencedCause(state.Successor), fencedAdvice)
}

// fence records that there is a later epoch, and returns ErrFenced.
func (e *epochs) fence(ctx context.Context, successor protocol.Epoch) (fenced error) {
	err := e.lock.hold(ctx, func() error {
		return e.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			v.state.Successor = v.state.Successor.Later(successor)
			fenced = checkFence(v.state)
			return v.ledger.Meta().SaveState(v.state)
		})
	})
	return errors.Join(fenced, err)
}

// begin starts one. The caller holds the lock alone.
func (e *epochs) begin(v *view, used ledger.Used, branch ledger.Branch) error {
	p, err := v.plan()
	if err != nil {
		return err
	}
	if !branch.Unconfirmed {
		branch.Schema = p.Node.Version
	}
	if err := v.ledger.BeginEpoch(v.state, p, used, branch, e.options.Now(), e.options.Warn); err != nil {
		return err
	}
	_, err = distribute.RenewBlocks(v.ledger, p, e.options.Warn)
	return err
}

// testimony is what the witnesses say, set against the database.
type testimony struct {
	// Record is the local witness, with all that the shared one adds.
	witness.Record
	// swapped is set if a backup has been put in the database's place.
	swapped bool
	// unshared is set if the shared witness lacks something.
	unshared bool
}

// hear opens the witnesses, which were read before the view began and so cannot be ahead of it.
func (v *view) hear(local, shared []byte) (t testimony, err error) {
	t.Record = witness.Open(local, v.state)
	t.swapped = behind(v.state, t.Record)
	if t.Used.Epoch.After(v.state.Epoch()) && t.Origin != "" {
		// An old primary that is back at its successor's address is no backup.
		origin, err := v.origin()
		if err != nil {
			return t, err
		}
		t.swapped = origin != t.Origin
	}
	inMailbox := witness.Open(shared, v.state)
	// An epoch that began elsewhere is another hub's, whatever has happened here.
	t.swapped = t.swapped && !inMailbox.Used.Epoch.Later(t.Successor).After(t.Used.Epoch)
	t.Used.AddEpoch(t.Successor)
	t.Merge(inMailbox)
	t.unshared = t.Digest() != inMailbox.Digest()
	return t, nil
}

// replayWitness does again the revocations and decisions that the database lacks, and returns the
// nodes of the revocations.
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

// endKeys ends those that the database has not, and returns their nodes.
func (e *epochs) endKeys(v *view, keys []ledger.EndedKey) (nodes []string, err error) {
	if err := v.ledger.NodeKeys().RepeatReplacements(keys); err != nil {
		return nil, err
	}
	for _, ended := range keys {
		news, err := v.ledger.NodeKeys().End(ended, e.options.Now())
		if err != nil {
			return nil, err
		}
		if news {
			nodes = append(nodes, ended.Node)
		}
	}
	return nodes, nil
}

// checkWitnesses catches up with what the witnesses know and the database does not: that it
// was restored, that keys were ended, or that another hub has taken over. With shared, it
// asks the mailbox too. The caller does not hold the lock.
func (e *epochs) checkWitnesses(ctx context.Context, shared bool) error {
	var t testimony
	var state *ledger.State
	ask := func(mode engine.Mode, then func(*view) error) error {
		local, inMailbox := e.witnesses.readLocal(), []byte(nil)
		if shared {
			inMailbox = e.witnesses.readShared(ctx)
		}
		return e.store.transact(ctx, mode, func(v *view) (err error) {
			state = v.state
			t, err = v.hear(local, inMailbox)
			if err != nil || then == nil {
				return err
			}
			return then(v)
		})
	}
	if err := persist(ctx, func() error { return ask(engine.Read, nil) }); err != nil {
		return err
	}
	if shared && t.unshared {
		_ = e.witnesses.share(ctx, t.Record, state) // the cycle reports a mailbox that fails
	}
	if !t.swapped && (t.Digest() == "" || t.Digest() == state.Witnessed) {
		return nil
	}
	return e.lock.hold(ctx, func() error {
		return ask(engine.ReadWrite, func(v *view) error { return e.catchUp(v, t) })
	})
}

func (e *epochs) catchUp(v *view, t testimony) error {
	if _, err := e.replayWitness(v, t.Record); err != nil {
		return err
	}
	if !t.swapped {
		if t.Used.Epoch.After(v.state.Epoch()) {
			v.state.Successor = v.state.Successor.Later(t.Used.Epoch)
		}
		return v.ledger.Meta().SaveState(v.state)
	}
	if err := v.ledger.Nodes().PauseActive(t.Paused); err != nil {
		return err
	}
	e.options.Warn(errors.New("the hub was restored from a backup, and begins a new epoch; " +
		"nodes send their work again and are refreshed"))
	return e.begin(v, t.Used, ledger.Branch{Shared: v.state.Cycle, MaybeShared: v.state.Cycle})
}

// checkClaims begins an epoch if a node has shown that the hub was restored.
func (e *epochs) checkClaims(ctx context.Context) error {
	return e.lock.hold(ctx, func() error {
		return e.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			due, err := v.ledger.Incarnations().Due()
			if err != nil {
				return err
			}
			var claims []*ledger.Incarnation
			for _, i := range due {
				if !i.TakeClaim() {
					continue
				}
				if err := v.ledger.Incarnations().Save(i); err != nil {
					return err
				}
				if i.Epoch.Number() >= v.state.Epoch().Number() {
					claims = append(claims, i)
				}
			}
			return e.beginOnClaims(v, claims)
		})
	})
}

// endRememberedKeys ends the keys that nodes remember the hub to have ended.
func (e *epochs) endRememberedKeys(ctx context.Context, keys []uint32) error {
	return e.lock.hold(ctx, func() error {
		return e.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			inForce, err := v.ledger.NodeKeys().InForce(keys)
			if err != nil {
				return err
			}
			for _, key := range inForce {
				if _, err := v.ledger.NodeKeys().End(key, e.options.Now()); err != nil {
					return err
				}
				e.options.Warn(fmt.Errorf("a key of %s was ended before the hub was restored, and is ended again", key.Node))
			}
			return nil
		})
	})
}

// beginOnClaims begins one epoch for all the claims, unless no node that makes one has credit left.
func (e *epochs) beginOnClaims(v *view, claims []*ledger.Incarnation) error {
	p, err := v.plan()
	if err != nil {
		return err
	}
	used := witness.Open(e.witnesses.readLocal(), v.state).Used
	branch := ledger.Branch{MaybeShared: v.state.Cycle, Unconfirmed: true}
	for _, i := range claims {
		used.AddEpoch(i.Epoch)
	}
	for _, i := range claims {
		believed, err := v.chargeClaim(i.Name, p)
		if err != nil {
			return err
		}
		if believed {
			e.options.Warn(fmt.Errorf("%s has seen cycles that this hub has not, so the hub was restored from a backup, "+
				"and begins a new epoch; such nodes send their work again and are refreshed", i.Name))
			return e.begin(v, used, branch)
		}
	}
	return nil
}

// maxClaims is how many epochs one node's word can begin.
const maxClaims = 256

// chargeClaim counts against a node what an epoch costs, or reports that it cannot afford that.
// Its word may be false, and must not use up the hub's keys or epochs.
func (v *view) chargeClaim(name string, p *plan.Plan) (bool, error) {
	node, err := v.ledger.Nodes().ByName(name)
	if err != nil || node.Claims >= maxClaims {
		return false, err
	}
	node.Claims++
	if node.Skipped == nil {
		node.Skipped = ledger.KeyCounts{}
	}
	for _, t := range p.Tables {
		count, err := v.ledger.Leases().EpochGap(t)
		if err != nil {
			return false, err
		}
		if count == 0 {
			continue
		}
		node.Skipped[t.ID] += count
		if node.Skipped[t.ID] > ledger.LeaseSpace(t).Most() {
			return false, nil
		}
	}
	return true, v.ledger.Nodes().Save(node)
}

// describeEpoch adds to a status what restores have left for an operator to do. nodes are the status's.
func (v *view) describeEpoch(status *Status, nodes []*ledger.Node) {
	if v.state.Fenced() {
		status.Stalled = &Stall{
			Reason: "fenced", Cause: fencedCause(v.state.Successor), Advice: fencedAdvice, Since: v.state.Successor.Began(),
		}
	}
	for at, n := range nodes {
		if len(n.Applicants) == 0 {
			continue
		}
		described := &status.Nodes[at]
		if n.State == ledger.Revoked {
			described.State = "waiting"
		}
		described.Stalls = append(described.Stalls, unknownKeyStall(n))
	}
}
