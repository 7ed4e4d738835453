package office

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/witness"
)

// This file has what the hub does when only its nodes know that it was restored.

// actOnFindings acts on what the files that were just applied say about the hub's past.
func (e *epochs) actOnFindings(ctx context.Context, found apply.Findings) error {
	if found.Claimed {
		if err := e.checkClaims(ctx); err != nil {
			return err
		}
	}
	if len(found.Ended) == 0 {
		return nil
	}
	return e.endRememberedKeys(ctx, found.Ended)
}

// checkClaims begins an epoch if a node claims to have seen cycles that the hub lacks.
func (e *epochs) checkClaims(ctx context.Context) error {
	return e.lock.transact(ctx, func(v *view) error {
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
}

// beginOnClaims begins one epoch for all the claims, unless no node that makes one has credit left.
func (e *epochs) beginOnClaims(v *view, claims []*ledger.Incarnation) error {
	p, err := v.plan()
	if err != nil {
		return err
	}
	used := witness.Open(e.witnesses.readLocal(), v.state).Used
	parting := ledger.Parting{MaybeShared: v.state.Cycle, Unconfirmed: true}
	for _, i := range claims {
		used.AddEpoch(i.Epoch)
	}
	accident := "restored from a backup"
	if p.Depth > 0 {
		accident = "rebuilt or " + accident
	}
	for _, i := range claims {
		affordable, err := v.chargeClaim(i.Name, p)
		if err != nil {
			return err
		}
		if affordable {
			e.options.Warn(fmt.Errorf("%s has seen cycles that this hub has not, "+
				"so the hub was %s, and begins a new epoch; "+
				"such nodes send their work again and are refreshed", i.Name, accident))
			return e.begin(v, used, parting)
		}
	}
	return nil
}

// maxClaims is how many epochs one node's claims can begin.
const maxClaims = 256

// chargeClaim counts against a node what an epoch costs, and reports whether the node can afford that.
// A claim may be false, and must not use up the hub's keys or epochs.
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

// endRememberedKeys ends the keys that nodes remember the hub to have ended.
func (e *epochs) endRememberedKeys(ctx context.Context, keys []uint32) error {
	return e.lock.transact(ctx, func(v *view) error {
		inForce, err := v.ledger.NodeKeys().InForce(keys)
		if err != nil {
			return err
		}
		for _, key := range inForce {
			if _, err := v.ledger.NodeKeys().End(key, e.options.Now()); err != nil {
				return err
			}
			e.options.Warn(fmt.Errorf("a key of %s was ended before the hub was restored, and is ended again",
				key.Node))
		}
		return nil
	})
}
