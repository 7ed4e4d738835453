package ledger

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Branch is where an epoch began: the point at which the hub's history parts from the
// one that a restore took away.
type Branch struct {
	Epoch protocol.Epoch `json:"Epoch"`
	// Shared is the last cycle whose changes both histories certainly have.
	Shared txfile.Cycle `json:"Shared,omitempty"`
	// MaybeShared is the last cycle whose changes both histories may have.
	MaybeShared txfile.Cycle `json:"MaybeShared,omitempty"`
	// Schema is a version of the nodes' schema that both have.
	Schema uint32 `json:"Schema,omitempty"`
	// Unconfirmed is set if the hub has only a node's word that it was restored.
	Unconfirmed bool `json:"Hearsay,omitempty"`
	// Copy is how far the database had got from which the epoch went on.
	Copy CopyPoint `json:"Copy,omitzero"`
	// Rewound is set if the other history went on from an older copy, so that its nodes have
	// given up rows which they had from this one.
	Rewound bool `json:"Rewound,omitempty"`
}

// maxBranches is how many branches the state keeps.
const maxBranches = 32

// Epoch returns the hub's present epoch.
func (s *State) Epoch() protocol.Epoch {
	if len(s.Branches) == 0 {
		return protocol.Epoch{}
	}
	return s.Branches[len(s.Branches)-1].Epoch
}

// Fenced reports whether the hub has learned of a later epoch, and so must do no more work.
func (s *State) Fenced() bool { return s.Successor.After(s.Epoch()) }

// BranchFrom returns where the hub's history left that of an earlier epoch. For any other
// epoch it returns a branch that tells nothing.
func (s *State) BranchFrom(e protocol.Epoch) Branch {
	at := slices.IndexFunc(s.Branches, func(b Branch) bool { return b.Epoch.After(e) })
	if at < 0 {
		return Branch{MaybeShared: s.Cycle, Unconfirmed: true}
	}
	branch := s.Branches[at]
	if rewound := slices.IndexFunc(s.Rewound, func(r Rewound) bool { return r.Epoch == e }); rewound >= 0 {
		shared := s.Rewound[rewound].Shared
		return Branch{Epoch: branch.Epoch, Shared: shared, MaybeShared: shared, Unconfirmed: branch.Unconfirmed, Rewound: true}
	}
	var previous protocol.Epoch
	if at > 0 {
		previous = s.Branches[at-1].Epoch
	}
	if previous != e {
		branch.Shared, branch.Schema = 0, 0 // that epoch itself was lost, and may have branched off earlier
	}
	return branch
}

// SharedAt returns the ids that are older than a branch, if they are known.
func (s *State) SharedAt(b Branch) protocol.SharedIDs {
	if b.Epoch != s.Epoch() || b.Schema == 0 || b.Shared == 0 {
		return nil
	}
	return s.SharedIDs
}

func (s *State) proveEpoch(name []byte) []byte {
	proof := s.derive(fmt.Sprintf("satchel epoch %x", name))
	return proof[:]
}

// AuthenticEpoch returns e if this hub has made that epoch, and otherwise the first epoch.
func (s *State) AuthenticEpoch(e protocol.Epoch) protocol.Epoch {
	if e == s.Epoch() || e == (protocol.Epoch{}) {
		return e
	}
	made := protocol.NewEpoch(e.Number(), e.Began(), s.proveEpoch)
	if !hmac.Equal(made[:], e[:]) {
		return protocol.Epoch{}
	}
	return e
}

// WitnessKey returns the key that seals what the hub records outside its database.
func (s *State) WitnessKey() txfile.Key { return s.derive("satchel witness") }

// Used is what is known to have been given out in histories that the hub has lost.
type Used struct {
	// Epoch is the latest epoch.
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// Number is the highest number that any epoch has had.
	Number uint16 `json:"Number,omitempty"`
	// Table is the highest id of a table.
	Table txfile.TableID `json:"Table,omitempty"`
	// Columns has the highest id of a column, by table.
	Columns map[txfile.TableID]txfile.ColumnID `json:"Columns,omitempty"`
	// Keys has, by table, a key above all that were used.
	Keys map[string]int64 `json:"Keys,omitempty"`
	// Reject is the highest id of a reject.
	Reject int64 `json:"Reject,omitempty"`
	// Branches are the branches of the history that was replaced.
	Branches []Branch `json:"Branches,omitempty"`
}

// AddEpoch counts an epoch as used.
func (u *Used) AddEpoch(e protocol.Epoch) {
	u.Epoch = u.Epoch.Later(e)
	u.Number = max(u.Number, e.Number())
}

// AddPlan takes in the ids of a plan's tables and columns.
func (u *Used) AddPlan(p *plan.Plan) {
	columns := map[txfile.TableID]txfile.ColumnID{}
	for _, t := range p.Tables {
		columns[t.ID] = max(t.LastColumn, u.Columns[t.ID])
	}
	u.Table = max(u.Table, p.LastTable)
	u.Columns = columns
}

// AddCounters takes in the keys and the rejects of a hub that is about to be replaced.
// Finding a generator's next key uses one up.
func (u *Used) AddCounters(l Ledger, p *plan.Plan) (err error) {
	u.Reject, err = l.Counters().Get(rejectCounter)
	if err != nil {
		return err
	}
	u.Keys = map[string]int64{}
	for _, t := range p.Tables {
		if !givesKeys(t) {
			continue
		}
		u.Keys[t.Label], err = l.Leases().skip(t, 0, 1)
		if err != nil {
			return err
		}
	}
	return nil
}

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
	s.noteRewound(replaced)

	s.SharedIDs = nil
	if !branch.Unconfirmed {
		var own Used
		own.AddPlan(p)
		s.SharedIDs = own.Columns
	}
}

// inheritNodes ends the tickets that are unused, since the lost epoch may have seen them used.
// And it marks the keys in force, which that epoch may have replaced.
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
