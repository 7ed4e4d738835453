package ledger

import (
	"errors"
	"math"
	"time"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
)

// epochCounter holds the number of the present epoch.
const epochCounter = "epoch"

// BeginEpoch starts an epoch that is later than all in used, and moves every counter past what those epochs may
// have given out. It saves the state and the plan. The caller holds the hub's lock alone, and renews the hub's own
// blocks.
func (l Ledger) BeginEpoch(s *State, p *plan.Plan, used Used, branch Branch, now time.Time, warn func(error)) error {
	used.AddEpoch(s.Epoch())
	used.AddEpoch(s.Successor)
	if used.Number == math.MaxUint16 {
		return errors.New("the hub has had as many epochs as it can; set it up anew")
	}
	if !now.After(used.Epoch.Began().Add(time.Millisecond)) {
		now = used.Epoch.Began().Add(time.Millisecond)
	}
	branch.Epoch = protocol.NewEpoch(used.Number+1, now, s.proveEpoch)
	steps := int64(branch.Epoch.Number() - s.Epoch().Number())
	offset := newEpochOffset(branch, steps-1)
	copied, err := l.copyPoint(s, p)
	if err != nil {
		return err
	}
	branch.Copy = copied
	s.addLostReuse(used)
	s.addBranch(branch, used.Branches, p)

	used.AddPlan(p)
	p.LastTable = used.Table
	for _, t := range p.Tables {
		t.LastColumn = used.Columns[t.ID]
		if err := l.Leases().skipLostKeys(t, used.Keys[t.Label], offset, warn); err != nil {
			return err
		}
	}
	if err := l.Rejects().skipIDs(used.Reject, offset); err != nil {
		return err
	}
	if err := l.Requests().skipIDs(offset); err != nil {
		return err
	}
	if _, err := l.Counters().Add(epochCounter, steps); err != nil {
		return err
	}
	if err := l.inheritNodes(branch); err != nil {
		return err
	}
	if err := l.Rejects().outdate(branch.Epoch); err != nil {
		return err
	}
	if err := l.Incarnations().RequireFileForAll(); err != nil {
		return err
	}
	if err := l.Meta().SavePlan(p); err != nil {
		return err
	}
	return l.Meta().SaveState(s)
}

// addBranch makes a branch's epoch the present one. replaced has the branches of the history that it replaces.
func (s *State) addBranch(branch Branch, replaced []Branch, p *plan.Plan) {
	s.Branches = append(s.Branches, branch)
	s.Branches = s.Branches[max(len(s.Branches)-maxBranches, 0):]
	s.Successor = protocol.Epoch{}
	s.addReplaced(replaced)

	s.SharedIDs = nil
	if !branch.Unconfirmed {
		var own Used
		own.AddPlan(p)
		s.SharedIDs = own.Columns
	}
}

// inheritNodes ends the tickets that are unused, since the lost epoch may have seen them used.
// It also marks the keys in force, which that epoch may have replaced.
func (l Ledger) inheritNodes(branch Branch) error {
	nodes, err := l.Nodes().All()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Ticket != nil && n.Ticket.Joiner == nil {
			n.Ticket.Expires = time.Unix(0, 0)
		}
		n.InheritedKey = n.KeyID
		if branch.Unconfirmed {
			n.InheritedKey = 0 // the hub may have given the key since its restore
		}
		if err := l.Nodes().Save(n); err != nil {
			return err
		}
	}
	return nil
}
