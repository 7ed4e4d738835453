package office

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Status is the state of the fleet.
type Status struct {
	// Cycle is the number of the last cycle.
	Cycle txfile.Cycle `json:"cycle"`
	// CycleAt is the time of that cycle, if it is within `retain`.
	CycleAt time.Time `json:"cycle_at,omitzero"`
	// Epoch counts the hub's restores and promotions.
	Epoch int `json:"epoch"`
	// Schema is the version of the nodes' schema.
	Schema uint32 `json:"schema"`
	// Release is the version of this Satchel.
	Release string `json:"release"`
	// Format is the latest version of file that this Satchel reads.
	Format int `json:"format"`
	// Open and Held count the rejects in those states.
	Open int `json:"open_rejects"`
	Held int `json:"held_rejects"`
	// Drift says how the hub's schema has changed so that cycles must stop, if it has.
	Drift string `json:"drift,omitempty"`
	// BrokenRules describes the rules of a branch that no longer work after a change above.
	BrokenRules []string `json:"broken_rules,omitempty"`
	// Stalled is set while a cycle hangs, in any process, and once the hub is fenced.
	Stalled *Stall `json:"stalled,omitempty"`
	// RulesChanged is set if satchel.yaml has been edited since Setup.
	RulesChanged bool `json:"rules_changed"`
	// KeysLeft has, by table, how many keys have not been leased.
	KeysLeft map[string]int64 `json:"keys_left"`
	// Backup is nil if no backup is on record.
	Backup *LastBackup `json:"backup,omitempty"`
	// Upstream is nil unless the hub is a branch.
	Upstream *Upstream    `json:"upstream,omitempty"`
	Nodes    []NodeStatus `json:"nodes"`
}

// Status returns the state of the fleet, with its nodes in order of name. It waits for no cycle.
func (h *Hub) Status(ctx context.Context) (status Status, err error) {
	err = h.store.readStatus(ctx, func(v *view, limited bool) error {
		status, err = v.describeFleet(limited, h.options.Now())
		if err != nil {
			return err
		}
		status.RulesChanged = h.rulesFile.differsFromInstalled(v)
		return nil
	})
	if err != nil {
		return status, err
	}
	if status.Upstream != nil {
		status.Upstream.describeLine(h)
	}
	box, err := h.mailbox.open(ctx)
	if err != nil {
		return status, err
	}
	if err := describeUploads(ctx, box, status.Nodes); err != nil {
		return status, err
	}
	if status.Stalled == nil {
		status.Stalled, err = hangingCycle(ctx, box, h.options.Now())
	}
	return status, err
}

// describeFleet returns the part of a Status that the database knows. See readStatus for limited.
func (v *view) describeFleet(limited bool, now time.Time) (status Status, err error) {
	p, err := v.plan()
	if err != nil {
		return status, err
	}
	status = Status{
		Cycle:   v.state.Cycle,
		Epoch:   int(v.state.Epoch().Number()),
		Schema:  p.Node.Version,
		Release: protocol.Release(),
		Format:  txfile.Version,
	}
	if p.Branch != nil {
		status.BrokenRules = p.Branch.Broken
	}
	last, err := v.ledger.Cycles().ByNumber(v.state.Cycle)
	if err != nil {
		return status, err
	}
	if last != nil {
		status.CycleAt = last.At
	}
	status.Drift, err = v.describeDrift(p, limited)
	if err != nil {
		return status, err
	}
	status.Backup, err = lastBackup(v)
	if err != nil {
		return status, err
	}
	if err := v.describeKeys(&status, p); err != nil {
		return status, err
	}
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return status, err
	}
	status.Nodes, err = describeNodes(v, nodes, now)
	if err != nil {
		return status, err
	}
	if err := v.describeMirror(status.Nodes); err != nil {
		return status, err
	}
	v.describeEpoch(&status, nodes)
	for _, n := range status.Nodes {
		status.Open += n.Open
		status.Held += n.Held
	}
	return status, nil
}

// describeDrift says how the schema has changed so that cycles must stop, if it has.
func (v *view) describeDrift(p *plan.Plan, limited bool) (string, error) {
	if limited || p.Branch != nil { // a branch follows most changes by itself
		return v.recordedDrift()
	}
	fingerprint, err := v.ledger.Tx.Fingerprint()
	if err != nil || fingerprint == v.state.Fingerprint {
		return "", err
	}
	err = checkDrift(v, p)
	if errors.Is(err, ErrDrift) {
		return err.Error(), nil
	}
	return "", err
}

// describeKeys adds to a status how many keys the hub has left.
func (v *view) describeKeys(status *Status, p *plan.Plan) (err error) {
	status.KeysLeft, err = keysLeft(v, p)
	if err != nil || p.Depth == 0 {
		return err
	}
	status.Upstream = &Upstream{}
	status.Upstream.LowKeys, err = v.tablesLowAtBranch(p)
	return err
}

func keysLeft(v *view, p *plan.Plan) (map[string]int64, error) {
	left := map[string]int64{}
	for _, t := range p.Tables {
		if t.Bits != 0 {
			count, err := v.ledger.Leases().KeysLeft(t)
			if err != nil {
				return nil, err
			}
			left[t.Label] = count
		}
	}
	return left, nil
}

// describeEpoch adds to a status what restores have left for an operator to do.
// nodes are in the order of status.Nodes.
func (v *view) describeEpoch(status *Status, nodes []*ledger.Node) {
	if v.state.Fenced() {
		status.Stalled = &Stall{
			Reason: "fenced", Cause: fencedCause(v.state.Successor), Advice: fencedAdvice,
			Since: v.state.Successor.Began(),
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
