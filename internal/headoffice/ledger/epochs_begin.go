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
func (l Ledger) BeginEpoch(s *State, p *plan.Plan, used Used, parting Parting, now time.Time, warn func(error)) error {
	used.AddEpoch(s.Epoch())
	used.AddEpoch(s.Successor)
	if used.Number == math.MaxUint16 {
		return errors.New("the hub has had as many epochs as it can; set it up anew")
	}
	if !now.After(used.Epoch.Began().Add(time.Millisecond)) {
		now = used.Epoch.Began().Add(time.Millisecond)
	}
	parting.Epoch = protocol.NewEpoch(used.Number+1, now, s.proveEpoch)
	steps := int64(parting.Epoch.Number() - s.Epoch().Number())
	offset := newEpochOffset(parting, steps-1)
	copied, err := l.copyPoint(s, p)
	if err != nil {
		return err
	}
	parting.Copy = copied
	s.addLostReuse(used)
	s.addParting(parting, used.Partings, p)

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
	if err := l.inheritNodes(parting); err != nil {
		return err
	}
	if err := l.Rejects().outdate(parting.Epoch); err != nil {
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

// addParting makes a parting's epoch the present one. replaced has the partings of the history that it replaces.
func (s *State) addParting(parting Parting, replaced []Parting, p *plan.Plan) {
	s.Partings = append(s.Partings, parting)
	s.Partings = s.Partings[max(len(s.Partings)-maxPartings, 0):]
	s.Successor = protocol.Epoch{}
	s.addReplaced(replaced)

	s.SharedIDs = nil
	if !parting.Unconfirmed {
		var own Used
		own.AddPlan(p)
		s.SharedIDs = own.Columns
	}
}

// inheritNodes ends the tickets that are unused, since the lost epoch may have seen them used.
// It also marks the keys in force, which that epoch may have replaced.
func (l Ledger) inheritNodes(parting Parting) error {
	nodes, err := l.Nodes().All()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Ticket != nil && n.Ticket.Joiner == nil {
			n.Ticket.Expires = time.Unix(0, 0)
		}
		n.InheritedKey = n.KeyID
		if parting.Unconfirmed {
			n.InheritedKey = 0 // the hub may have given the key since its restore
		}
		if err := l.Nodes().Save(n); err != nil {
			return err
		}
	}
	return nil
}
